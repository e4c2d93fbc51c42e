-- A join holds thousands of rows at a time, however wide they are. So their text and bytes are compared by one digest.
{% set narrowed %}
* EXCLUDE ({{ long | names }}),
{{ digest }} AS _sp_digest
{% endset %}
WITH accepted AS MATERIALIZED (SELECT {{ narrowed }} FROM temp.accepted),
    current_rows AS MATERIALIZED (SELECT {{ narrowed }} FROM temp.current_rows)
FROM (
{{ comparison }}
)
