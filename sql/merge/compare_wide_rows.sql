-- A join holds thousands of rows at a time, however wide they are. So the text and bytes of wide rows are compared by
-- one SHA-256. Each value follows its length, so no two rows read alike.
{% set narrowed %}
* EXCLUDE ({{ long | names }}), sha256(concat(
    {% for name, type in long.items() %}
    {% if type == "BLOB" %}
    sha256({{ name | name }}), ';'
    {% else %}
    strlen({{ name | name }}), ';', if(strlen({{ name | name }}) > 1000, sha256({{ name | name }}), {{ name | name }}), ';'
    {% endif %}
    {{ "," if not loop.last }}
    {% endfor %}
)) AS _sp_digest
{% endset %}
WITH accepted AS MATERIALIZED (SELECT {{ narrowed }} FROM temp.accepted),
    current_rows AS MATERIALIZED (SELECT {{ narrowed }} FROM temp.current_rows)
FROM (
{{ comparison }}
)
