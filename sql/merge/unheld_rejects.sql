-- With no key, a stricter rule can reject a row that loaded before. It is one row, so its held copy stands for it.
-- A repeat was rejected beside the copy that loaded, and is another row.
WITH held AS (
    SELECT _sp_file, row({{ columns | names }}) AS _sp_content, count(*) AS _sp_copies
    FROM landed_versions
    WHERE _sp_current AND _sp_line IS DISTINCT FROM 0
    GROUP BY ALL
)
SELECT rejected.*
FROM all_rejects AS rejected
LEFT JOIN held
    ON held._sp_file IS NOT DISTINCT FROM rejected._sp_file AND held._sp_content = row({{ columns | names }})
QUALIFY contains(array_to_string(_sp_reasons, ';'), 'duplicate_')
    OR row_number() OVER (PARTITION BY rejected._sp_file, {{ columns | names }} ORDER BY _sp_line) > coalesce(_sp_copies, 0)
