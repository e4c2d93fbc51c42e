-- Rows that share a key and differ are all rejected. Of exact repeats, the first one loads.
-- An upsert judges each file by itself, since a later file may correct an earlier one.
SELECT _sp_row, {{ rule | text }} AS rule
FROM typed
SEMI JOIN repeated_keys USING ({{ key | names }})
WHERE _sp_reject IS NULL
WINDOW same_key AS (PARTITION BY {{ (key + scope) | names }}),
    same_row AS (PARTITION BY {{ (compared + scope | list) | names }})
QUALIFY count(*) OVER same_row < count(*) OVER same_key
    OR row_number() OVER (same_row ORDER BY _sp_file, _sp_line, _sp_row) > 1
