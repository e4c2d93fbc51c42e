-- With no key, a row is its values, and repeats count: the third copy of a row pairs with the third that is held.
-- A row pairs first with one from its own file, then with one whose file is not known.
-- Copies with no raw form, whose line is 0, pair last, since a replay brings only the others.
WITH incoming AS (
    SELECT _sp_row, {{ file }} AS _sp_file, row({{ compared | names }}) AS content FROM accepted
), held AS (
    SELECT _sp_id, {{ file }} AS _sp_file, row({{ compared | names }}) AS content,
        row_number() OVER (PARTITION BY {{ file }}, {{ compared | names }} ORDER BY _sp_line IS NOT DISTINCT FROM 0, _sp_id) AS copy
    FROM current_rows
), by_file AS (
    SELECT _sp_row, content, _sp_id
    FROM (SELECT *, row_number() OVER (PARTITION BY _sp_file, content ORDER BY _sp_row) AS copy FROM incoming)
    LEFT JOIN held USING (_sp_file, content, copy)
    WHERE _sp_file IS NOT NULL
), unpaired AS (
    SELECT _sp_row, content FROM by_file WHERE _sp_id IS NULL
    UNION ALL
    SELECT _sp_row, content FROM incoming WHERE _sp_file IS NULL
)
SELECT _sp_row, _sp_id, false AS changed FROM by_file WHERE _sp_id IS NOT NULL
UNION ALL
SELECT _sp_row, _sp_id, _sp_id IS NULL AS changed
FROM (SELECT *, row_number() OVER (PARTITION BY content ORDER BY _sp_row) AS copy FROM unpaired)
LEFT JOIN (SELECT * FROM held WHERE _sp_file IS NULL) USING (content, copy)
