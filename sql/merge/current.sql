-- The versions that no batch has ended: one for each key.
SELECT versions.*
FROM {{ versions }} AS versions
ANTI JOIN {{ ends }} AS ends USING (_sp_id)
