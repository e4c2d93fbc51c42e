-- Different rows that share a value are all rejected, and so is a row whose value another row holds already.
-- `identity` is the key, or with no key the whole row; then the first of exact repeats loads.
WITH holders AS (
    SELECT _sp_row, {{ column | name }} AS _sp_value, row({{ identity | names }}) AS _sp_holder
    FROM typed
    {% if overtaken %}
    ANTI JOIN overtaken USING (_sp_row)
    {% endif %}
    WHERE _sp_reject IS NULL
    UNION ALL
    SELECT NULL, {{ column | name }}, row({{ identity | names }}) FROM staying
), shared AS (
    SELECT _sp_value FROM holders GROUP BY ALL HAVING count(*) > 1
)
SELECT _sp_row, {{ rule | text }} AS rule
FROM holders
SEMI JOIN shared USING (_sp_value)
QUALIFY _sp_row IS NOT NULL AND (
    count(*) OVER (PARTITION BY _sp_value, _sp_holder) < count(*) OVER (PARTITION BY _sp_value)
    {% if not keyed %}
    OR _sp_row > min(_sp_row) OVER (PARTITION BY _sp_value)
    {% endif %}
)
