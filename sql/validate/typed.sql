-- Each landed row with its values cleaned and in the table's types. Each step adds columns that later steps use.
-- A value that can't be read becomes NULL, and its _sp_given_ column tells it apart from an empty one.
-- The _sp_raw_ columns keep what the source sent.
{% for step, added in steps.items() %}
{{ "WITH" if loop.first else "," }} {{ step }} AS (
    SELECT *
        {% for name, expression in added.items() %}
        , {{ expression }} AS {{ name | name }}
        {% endfor %}
    FROM {{ rows if loop.first else loop.previtem[0] }}
)
{% endfor %}
{% if columns %}
SELECT
    _sp_row, _sp_file, _sp_line, _sp_reject
    {% for name, expression in columns.items() %}
    , {{ expression }} AS {{ name | name }}
    {% endfor %}
{% endif %}
FROM {{ steps | last if steps else rows }}
