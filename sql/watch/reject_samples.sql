-- The first few rows that each rule rejects, with long values cut short.
WITH broken AS (SELECT unnest(_sp_reasons) AS _sp_rule, * FROM ({{ rejects }}))
SELECT _sp_rule, min_by(
    [left(concat_ws(':', _sp_file, _sp_line), {{ width }}), left(_sp_text, {{ width }}),
    {% for name in columns %}
        left({{ name | name }}, {{ width }}),
    {% endfor %}
    ], (_sp_file, _sp_line), {{ most }}), count(*)
FROM broken
GROUP BY _sp_rule
