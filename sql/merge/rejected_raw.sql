-- The rejected rows, and the good ones of their keys. Under `append`, those that never loaded are marked.
SELECT {{ columns | names }}, _sp_file, _sp_line, _sp_reject, _sp_text
{% if appends and keyed %}
    , (NOT EXISTS (
        FROM landed_versions AS held
        WHERE _sp_current AND held._sp_key = standing_rejects._sp_key
            {% for name in columns %}
            AND held.{{ name | name }} IS NOT DISTINCT FROM standing_rejects.{{ name | name }}
            {% endfor %}
    ))::BIGINT AS _sp_mark
{% endif %}
FROM standing_rejects
{% if appends %}
ORDER BY _sp_place
{% endif %}
