-- One stretch of rejects_and_rivals: each row as the source sent it, with where it stood and all its reasons.
{% set in_stretch %}_sp_row BETWEEN getvariable('first_row') AND getvariable('last_row'){% endset %}
WITH reasons AS (
    SELECT _sp_row, CASE WHEN count(*) = 1 THEN list(rule) ELSE list_sort(list_distinct(list(rule))) END AS _sp_reasons
    FROM failures
    WHERE {{ in_stretch }}
    GROUP BY _sp_row
)
SELECT
    {% for name in columns if name not in ways %}
    CAST(landed.{{ name | name }} AS VARCHAR) AS {{ name | name }},
    {% endfor %}
    {% for name, way in ways.items() %}
    {{ way }} AS {{ name | name }},
    {% endfor %}
    _sp_file, _sp_line, _sp_reject, _sp_text, _sp_reasons, _sp_key
FROM landed
JOIN (FROM rejects_and_rivals LEFT JOIN reasons USING (_sp_row)) USING (_sp_row)
WHERE {{ in_stretch }}
ORDER BY _sp_file_end, _sp_line, _sp_row
