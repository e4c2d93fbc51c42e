-- A join holds thousands of rows at a time, however wide they are. So very wide rows are compared by their values' SHA-256.
{% set digests %}{% for name in long %}sha256({{ name | name }}) AS {{ name | name }}{{ ", " if not loop.last }}{% endfor %}{% endset %}
WITH accepted AS MATERIALIZED (SELECT * REPLACE ({{ digests }}) FROM temp.accepted),
    current_rows AS MATERIALIZED (SELECT * REPLACE ({{ digests }}) FROM temp.current_rows)
FROM (
{{ comparison }}
)
