-- The versions that stop being current: those that a changed row replaces, and tombstones for deleted rows.
SELECT
    _sp_id,
    getvariable('batch')::INTEGER AS _sp_batch,
    getvariable('run_id')::BIGINT AS _sp_run,
    getvariable('stamp')::TIMESTAMP AS _sp_at,
    _sp_deleted
FROM (
    SELECT _sp_id, false AS _sp_deleted FROM compared WHERE changed AND _sp_id IS NOT NULL
    UNION ALL
    SELECT _sp_id, true FROM retired
)
