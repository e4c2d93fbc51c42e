-- Rows that were appended while a column was left out have NULL in it. Now that it is back, they pair by the other columns.
WITH unpaired AS (FROM temp.accepted SEMI JOIN (FROM compared WHERE changed) USING (_sp_row)),
    unfilled AS (
        FROM temp.current_rows
        ANTI JOIN (FROM compared WHERE NOT changed) USING (_sp_id)
        WHERE {% for name in returned %}{{ name | name }} IS NULL {{ "AND " if not loop.last }}{% endfor %}

    )
SELECT _sp_row, _sp_id
FROM (
    WITH accepted AS (FROM unpaired), current_rows AS (FROM unfilled)
    FROM (
{{ comparison }}
    )
)
WHERE NOT changed
