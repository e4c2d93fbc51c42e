-- The newest runs, each with its totals over all tables.
-- Readers get the manifest as it is between runs, so a run that it shows as running has died.
WITH newest AS (SELECT rowid AS position, * FROM meta.runs ORDER BY rowid DESC LIMIT {{ most }})
SELECT
    nullif(run_id, 0) AS run_id, command, started, finished,
    if(newest.status = 'running', 'failed', newest.status) AS status,
    if(newest.status = 'running', 'The process died.', newest.error) AS error,
    count(*) FILTER (tables.status <> 'succeeded') AS failed_tables,
    {% for count in counts %}
    coalesce(sum({{ count | name }}), 0) AS {{ count | name }},
    {% endfor %}
FROM newest
LEFT JOIN (FROM meta.table_runs WHERE run_id >= (SELECT min(nullif(run_id, 0)) FROM newest)) AS tables USING (run_id)
GROUP BY position, run_id, command, started, finished, newest.status, newest.error
ORDER BY position DESC
