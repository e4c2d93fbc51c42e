-- The current versions whose row the source no longer has. A rejected row counts as present.
SELECT _sp_id
FROM current_rows
{% if key %}
ANTI JOIN {{ present }} USING ({{ key | names }})
{% else %}
ANTI JOIN compared USING (_sp_id)
{% endif %}
{% if unknown %}
-- A replay says nothing about a row that has no raw form.
ANTI JOIN (
{{ unknown }}
) USING (_sp_id)
{% endif %}
