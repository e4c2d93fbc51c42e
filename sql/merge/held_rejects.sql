-- Under `append`, the places of the rejected rows that loaded before, and that a stricter rule has rejected since.
-- Rows are compared by digest, as a join would hold too many wide ones.
{% set scope = "_sp_key" if keyed else "_sp_file" %}
{% set content %}
{{ scope }} AS _sp_scope,
{{ digest }} AS _sp_digest
{% endset %}
WITH held AS MATERIALIZED (
    SELECT {{ content }}, count(*) AS _sp_copies
    FROM held_rows
    {{ "WHERE _sp_line IS DISTINCT FROM 0" if not keyed }}
    GROUP BY ALL
),
rejected AS MATERIALIZED (
    SELECT {{ content }}, _sp_place
    FROM all_rejects
    {% if not keyed %}
    -- A repeat was rejected beside the copy that loaded, and is another row.
    WHERE contains(array_to_string(_sp_reasons, ';'), 'duplicate_') IS NOT TRUE
    {% endif %}
)
SELECT _sp_place
FROM rejected
JOIN held ON held._sp_scope IS NOT DISTINCT FROM rejected._sp_scope AND held._sp_digest = rejected._sp_digest
{% if not keyed %}
QUALIFY row_number() OVER (PARTITION BY rejected._sp_scope, rejected._sp_digest ORDER BY _sp_place) <= _sp_copies
{% endif %}
