-- A version for each new or changed row, with its raw form. Its id is its batch and its place in the batch.
SELECT
    {{ columns | names }},
    (getvariable('batch')::BIGINT << 40) + _sp_row AS _sp_id,
    getvariable('run_id')::BIGINT AS _sp_run,
    getvariable('stamp')::TIMESTAMP AS _sp_at,
    _sp_file,
    _sp_line
FROM {{ rows }}
