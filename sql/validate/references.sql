-- The rows whose value the referenced table does not hold.
SELECT _sp_row, {{ rule | text }} AS rule
FROM (
    SELECT _sp_row, {{ value }} AS _sp_value FROM typed WHERE {{ column | name }} IS NOT NULL AND _sp_reject IS NULL
)
ANTI JOIN (SELECT {{ to | name }} AS _sp_value FROM {{ rows }}) USING (_sp_value)
