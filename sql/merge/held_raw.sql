-- The raw row of each current version. Where the last extract had a reject for its key, that extract's rows stand for it.
SELECT {{ columns | names }}, _sp_file, _sp_line
FROM held_rows
WHERE _sp_line IS DISTINCT FROM 0
{% if keyed %}
    AND _sp_key NOT IN (SELECT _sp_key FROM all_rejects WHERE _sp_key IS NOT NULL)
    {% if digest %}
    -- A row that today's cleaning gives another key, and rejects, is still held under its old one.
    AND {{ digest }} NOT IN (SELECT {{ digest }} FROM all_rejects)
    {% endif %}
{% endif %}
