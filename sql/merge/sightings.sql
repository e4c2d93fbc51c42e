-- When each key was first and last seen. A key that this run did not meet keeps both.
SELECT
    {{ key | names }},
    coalesce(earlier.first_seen, getvariable('stamp')::TIMESTAMP) AS first_seen,
    CASE WHEN met._sp_row IS NULL THEN earlier.last_seen ELSE getvariable('stamp')::TIMESTAMP END AS last_seen
FROM sightings AS earlier
FULL JOIN (
    SELECT {{ key | names }}, min(_sp_row) AS _sp_row FROM {{ met }} GROUP BY ALL
) AS met USING ({{ key | names }})
