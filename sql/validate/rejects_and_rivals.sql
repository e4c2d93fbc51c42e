-- The rejected rows, and the good ones that share a key with one: a replay has to judge those together again.
-- _sp_file_end puts files in the order in which they were read.
WITH kept AS MATERIALIZED (
    SELECT _sp_row, _sp_file, {{ key_text }} AS _sp_key FROM typed SEMI JOIN failures USING (_sp_row)
    {% if keys_repeat %}
    UNION ALL
    SELECT _sp_row, _sp_file, {{ key_text }}
    FROM typed
    SEMI JOIN (FROM typed SEMI JOIN failures USING (_sp_row)) USING ({{ key | names }})
    ANTI JOIN failures USING (_sp_row)
    {% endif %}
)
SELECT _sp_row, _sp_key, _sp_file_end
FROM kept
LEFT JOIN (SELECT _sp_file, max(_sp_row) AS _sp_file_end FROM kept GROUP BY 1) USING (_sp_file)
