-- The current versions whose row the source no longer has. A rejected row counts as present.
SELECT _sp_id
FROM current_rows
{% if key %}
ANTI JOIN {{ present }} USING ({{ key | names }})
{% else %}
ANTI JOIN compared USING (_sp_id)
{% if only_adds %}
WHERE NOT EXISTS (
    FROM (SELECT row({{ compared | names }}) AS _sp_content FROM typed SEMI JOIN failures USING (_sp_row))
    WHERE _sp_content = row({{ compared | names }})
)
{% endif %}
{% endif %}
