-- Rows read by a cursor are first compared by that column alone, which shows most of them to have changed. This compares
-- the rest in full, and so reads the other columns of only those versions.
UPDATE compared SET changed = true
WHERE _sp_row IN (
    WITH accepted AS MATERIALIZED (
        FROM temp.accepted SEMI JOIN (FROM compared WHERE NOT changed) USING (_sp_row)
    ), current_rows AS (
        FROM temp.current_rows SEMI JOIN accepted USING ({{ key | names }})
    )
    SELECT _sp_row FROM (
{{ comparison }}
    )
    WHERE changed
)
