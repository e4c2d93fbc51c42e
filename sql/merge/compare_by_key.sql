-- Sets each accepted row against the current version of its key. NULL equals NULL, and nothing else.
SELECT
    accepted._sp_row,
    held._sp_id,
    held._sp_id IS NULL
    {% for name in compared %}
        OR accepted.{{ name | name }} IS DISTINCT FROM held.{{ name | name }}
    {% endfor %}
    AS changed
FROM accepted
LEFT JOIN current_rows AS held USING ({{ key | names }})
