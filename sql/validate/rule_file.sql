-- The rows that a project's rule file selects. There, the table's name stands for the rows being loaded, and each
-- other table's name for its current rows.
WITH {{ table | name }} AS (SELECT {{ columns | names }}, _sp_row FROM temp.main.typed WHERE _sp_reject IS NULL)
{% for name, rows in others.items() %}
, {{ name | name }} AS ({{ rows }})
{% endfor %}
FROM query({{ text | text }})
