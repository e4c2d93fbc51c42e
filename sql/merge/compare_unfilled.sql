-- Rows that were appended without a column have NULL in it. Now that it comes, they pair by the other columns.
WITH unpaired AS (FROM temp.accepted SEMI JOIN (FROM compared WHERE changed) USING (_sp_row)),
    unfilled AS (
        FROM temp.current_rows
        ANTI JOIN (FROM compared WHERE NOT changed) USING (_sp_id)
        WHERE false {% for name in returned %} OR {{ name | name }} IS NULL{% endfor %}

    )
SELECT _sp_row, _sp_id
FROM (
    WITH accepted AS (FROM unpaired), current_rows AS (FROM unfilled)
    FROM (
{{ comparison }}
    )
)
JOIN unpaired USING (_sp_row)
JOIN unfilled USING (_sp_id)
WHERE NOT changed
{% for name in returned %}
    AND (unfilled.{{ name | name }} IS NULL OR unfilled.{{ name | name }} = unpaired.{{ name | name }})
{% endfor %}
