-- The manifest: which Parquet files make up each table, and what each run did.
CREATE SCHEMA landing;
CREATE SCHEMA history;
CREATE SCHEMA "current";
CREATE SCHEMA rejects;
CREATE SCHEMA models;

CREATE TABLE meta.store (store_id VARCHAR NOT NULL, sample BOOLEAN NOT NULL);

CREATE TABLE meta.runs (
    run_id BIGINT NOT NULL,
    command VARCHAR NOT NULL,
    parent_id BIGINT,
    started TIMESTAMP NOT NULL,
    finished TIMESTAMP,
    status VARCHAR NOT NULL,
    error VARCHAR
);

-- One row commits a table and its child tables. The newest row that is not voided is the table as it stands.
CREATE TABLE meta.batches (
    table_name VARCHAR NOT NULL,
    batch INTEGER NOT NULL,
    batch_id VARCHAR NOT NULL,
    run_id BIGINT NOT NULL,
    published BOOLEAN NOT NULL,
    voided BOOLEAN NOT NULL,
    state JSON NOT NULL
);

CREATE TABLE meta.results (run_id BIGINT NOT NULL, table_name VARCHAR NOT NULL, result JSON NOT NULL, statements JSON);

-- Each distinct rendering of a SQL file, with the checksum of the file that it came from.
CREATE TABLE meta.statements (id VARCHAR NOT NULL, file VARCHAR NOT NULL, checksum VARCHAR NOT NULL, rendered VARCHAR);

CREATE VIEW meta.tables WITH (defer_binding) AS
SELECT table_name, batch, run_id, (state ->> 'stamp')::TIMESTAMP AS changed,
    coalesce(state ->> 'current_rows', '0')::BIGINT AS current_rows, state ->> 'cursor' AS "cursor", state
FROM meta.batches
WHERE NOT voided
QUALIFY batch = max(batch) OVER (PARTITION BY table_name);

CREATE VIEW meta.files WITH (defer_binding) AS
SELECT unnest(from_json(state -> 'files', '[{"table": "VARCHAR", "kind": "VARCHAR", "path": "VARCHAR",
    "rows": "BIGINT", "bytes": "BIGINT", "sha256": "VARCHAR"}]'), recursive := true)
FROM meta.tables;

CREATE VIEW meta.table_runs WITH (defer_binding) AS
SELECT run_id, table_name, unnest(from_json(result, '{"status": "VARCHAR", "read": "BIGINT", "rejected": "BIGINT",
    "inserted": "BIGINT", "updated": "BIGINT", "unchanged": "BIGINT", "deleted": "BIGINT", "seconds": "DOUBLE",
    "error": "VARCHAR", "notes": ["VARCHAR"], "failures": "MAP(VARCHAR, BIGINT)", "stages": "MAP(VARCHAR, DOUBLE)"}'))
FROM meta.results;

CREATE VIEW meta.schema_changes WITH (defer_binding) AS
SELECT run_id, table_name, unnest(from_json(state -> 'schema_changes', '["VARCHAR"]')) AS change
FROM meta.batches
WHERE NOT voided;

CREATE VIEW meta.run_sql WITH (defer_binding) AS
SELECT run_id, table_name, file, checksum, rendered
FROM (SELECT run_id, table_name, unnest(from_json(statements, '["VARCHAR"]')) AS id FROM meta.results)
JOIN meta.statements USING (id);

CREATE VIEW main.meta WITH (defer_binding) AS
SELECT started, command, table_runs.* FROM meta.table_runs JOIN meta.runs USING (run_id) ORDER BY run_id, table_name;
