-- The rejected rows, and the good ones that share a key with one: a replay has to judge those together again.
SELECT _sp_row, {{ key_text }} AS _sp_key FROM typed SEMI JOIN failures USING (_sp_row)
{% if keys_repeat %}
UNION ALL
SELECT _sp_row, {{ key_text }}
FROM typed
SEMI JOIN (FROM typed SEMI JOIN failures USING (_sp_row)) USING ({{ key | names }})
ANTI JOIN failures USING (_sp_row)
{% endif %}
