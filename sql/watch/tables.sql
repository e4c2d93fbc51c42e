-- Each table's last ingest, and when one last succeeded. Other commands read no source, so they refresh nothing.
WITH ingests AS (FROM meta.runs WHERE command IN ('ingest', 'ingest -t')),
per_table AS (
    SELECT table_name, max(run_id) AS run_id,
        max(finished) FILTER ((result ->> 'status') = 'succeeded') AS succeeded
    FROM meta.results JOIN ingests USING (run_id)
    GROUP BY table_name
)
SELECT table_name, result, succeeded,
    -- A whole run reports on every active table, so one that it leaves out is no longer loaded.
    run_id < (SELECT coalesce(max(run_id), 0) FROM ingests WHERE command = 'ingest' AND finished NOTNULL AND error ISNULL)
        AS left_out
FROM per_table JOIN meta.results USING (table_name, run_id)
ORDER BY lower(table_name)
