-- The rejected rows, and the good ones of their keys. Under `append`, those that never loaded are marked.
SELECT {{ columns | names }}, _sp_file, _sp_line, _sp_reject, _sp_text
{% if appends %}
    , (_sp_place NOT IN (FROM held_rejects))::BIGINT AS _sp_mark
{% endif %}
FROM all_rejects
