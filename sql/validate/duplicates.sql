-- Rows that share a key and differ are all rejected. Of exact repeats, the first one loads.
-- An upsert judges each file by itself, since a later file may correct an earlier one. A replay does so for each run.
-- Rows are told apart by their SHA-256, because a window over whole rows runs out of memory.
SELECT _sp_row, {{ rule | text }} AS rule
FROM (
    SELECT _sp_row, {{ (key + scope) | names }}, unhex(
{{ digest }}
    ) AS _sp_digest
    FROM typed
    SEMI JOIN (FROM repeated_keys WHERE hash({{ key | names }}) % {{ parts }} = getvariable('part')) USING ({{ key | names }})
    WHERE _sp_reject IS NULL
)
WINDOW same_key AS (PARTITION BY {{ (key + scope) | names }})
QUALIFY min(_sp_digest) OVER same_key <> max(_sp_digest) OVER same_key
    OR row_number() OVER (same_key ORDER BY _sp_row) > 1
