-- Cuts rejects_and_rivals into stretches that can each be sorted in memory: first row, last row, bytes for each row.
WITH sized AS (
    SELECT _sp_row, {{ 200 + 16 * columns | length }} + coalesce(list_sum([
        strlen(_sp_text),
        {% for name, type in columns.items() if type in ("VARCHAR", "BLOB") %}
        {{ "strlen" if type == "VARCHAR" else "4 * octet_length" }}({{ name | name }}),
        {% endfor %}
    ])::BIGINT, 0) AS bytes
    FROM landed
), runs AS (
    SELECT min(_sp_row) AS first_row, max(_sp_row) AS last_row, sum(bytes)::BIGINT AS bytes, count(*) AS size
    FROM sized
    SEMI JOIN rejects_and_rivals USING (_sp_row)
    GROUP BY _sp_row // 32
)
SELECT min(first_row), max(last_row), sum(bytes) // sum(size)
FROM (SELECT *, sum(bytes) OVER (ORDER BY first_row) // {{ most_bytes }} AS stretch FROM runs)
GROUP BY stretch
ORDER BY 1
