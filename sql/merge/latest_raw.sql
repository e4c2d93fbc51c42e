-- The latest raw row of each key that the source still has: a reject where there is one, or else the current version's.
-- An exact repeat was rejected beside the row that loaded, so that row stays.
WITH held AS (
    SELECT *, [{{ key | join(", ") }}]::VARCHAR[] AS _sp_key, row({{ columns | names }}) AS _sp_content
    FROM landed_versions
    WHERE _sp_current AND _sp_line IS DISTINCT FROM 0
), rejected AS (
    SELECT *, [{{ key | join(", ") }}]::VARCHAR[] AS _sp_key, row({{ columns | names }}) AS _sp_content,
        contains(array_to_string(_sp_reasons, ';'), 'duplicate_') AS _sp_repeats
    FROM standing_rejects
)
SELECT {{ columns | names }}, _sp_file, _sp_line, NULL::VARCHAR AS _sp_reject, NULL::VARCHAR AS _sp_text
FROM held
{% if key %}
ANTI JOIN rejected
    ON held._sp_key = rejected._sp_key AND NOT (rejected._sp_repeats AND held._sp_content = rejected._sp_content)
{% endif %}
UNION ALL
SELECT {{ columns | names }}, _sp_file, _sp_line, _sp_reject, _sp_text
FROM rejected
