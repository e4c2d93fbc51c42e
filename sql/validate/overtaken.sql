-- Where good rows of several files share a key, the row of the last file is taken.
SELECT _sp_row
FROM typed
SEMI JOIN repeated_keys USING ({{ key | names }})
ANTI JOIN failures USING (_sp_row)
QUALIFY _sp_row < max(_sp_row) OVER (PARTITION BY {{ key | names }})
