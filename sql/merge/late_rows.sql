-- The rows that a scan of the source's keys found and the cursor missed: late, changed backwards, or rejected before.
-- Rows at or past the cursor were either just read or arrived since, and then the next run has them.
SELECT *
FROM (
    SELECT scanned.*
    FROM scanned
    ANTI JOIN cursor_index AS known ON known._sp_cursor = scanned._sp_cursor
        {% for name in key %}
        AND known.{{ name | name }} = scanned.{{ name | name }}
        {% endfor %}
    {% if may_repeat %}
    UNION ALL
    SELECT * FROM scanned SEMI JOIN (
        SELECT {{ key | names }} FROM scanned GROUP BY ALL HAVING count(*) > 1
    ) USING ({{ key | names }})
    {% endif %}
)
WHERE _sp_has_cursor AND coalesce(_sp_cursor < getvariable('since'), true)
