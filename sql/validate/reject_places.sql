-- The rejected rows, and the good ones that share a key with one: a replay has to judge those together again.
-- A row's place is the size of all up to it, by file and line, so that they can be sorted a few megabytes at a time.
WITH rejected AS MATERIALIZED (
    SELECT _sp_row, {{ key_text }} AS _sp_key, {{ key | names }} FROM typed SEMI JOIN failures USING (_sp_row)
), kept AS (
    SELECT _sp_row, _sp_key FROM rejected
    {% if keys_repeat %}
    UNION ALL
    SELECT _sp_row, {{ key_text }}
    FROM typed
    SEMI JOIN rejected USING ({{ key | names }})
    ANTI JOIN failures USING (_sp_row)
    {% endif %}
), sized AS (
    SELECT *
    FROM (
        SELECT _sp_row, _sp_file, _sp_line, {{ 200 + 16 * columns | length }} + coalesce(list_sum([
            strlen(_sp_text),
            {% for name, type in columns.items() if type in ("VARCHAR", "BLOB") %}
            {{ "strlen" if type == "VARCHAR" else "4 * octet_length" }}({{ name | name }}),
            {% endfor %}
        ])::BIGINT, 0) AS _sp_bytes
        FROM landed
    )
    JOIN kept USING (_sp_row)
), files AS (
    SELECT _sp_file, max(_sp_row) AS _sp_file_end FROM sized GROUP BY 1
)
SELECT _sp_row, _sp_key, CAST(sum(_sp_bytes) OVER in_order AS BIGINT) AS _sp_place
FROM sized
JOIN files ON files._sp_file IS NOT DISTINCT FROM sized._sp_file
WINDOW in_order AS (ORDER BY _sp_file_end, _sp_line, _sp_row ROWS UNBOUNDED PRECEDING)
