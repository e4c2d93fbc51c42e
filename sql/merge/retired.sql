-- The current versions whose row the source no longer has. A rejected row counts as present.
SELECT _sp_id
FROM current_rows
{% if key %}
ANTI JOIN {{ present }} USING ({{ key | names }})
{% else %}
ANTI JOIN compared USING (_sp_id)
{% endif %}
