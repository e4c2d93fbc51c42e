-- Every version of every row. A version is current until a later batch ends it, by a change or a deletion.
SELECT
    versions.*,
    ends._sp_at AS _sp_ended_at,
    ends._sp_batch AS _sp_ended_batch,
    ends._sp_id IS NULL AS _sp_current
FROM {{ versions }} AS versions
LEFT JOIN {{ ends }} AS ends USING (_sp_id)
