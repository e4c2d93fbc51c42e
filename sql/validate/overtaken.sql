-- Where good rows of several files share a key, the row of the last file is taken.
SELECT _sp_row
FROM typed
SEMI JOIN repeated_keys USING ({{ key | names }})
ANTI JOIN failures USING (_sp_row)
{% if read_in %}
-- In a replay, that is the last run's. Rows that stood rejected have no batch, and came last.
QUALIFY row_number() OVER (
    PARTITION BY {{ key | names }} ORDER BY CAST({{ read_in | names }} AS BIGINT) DESC NULLS FIRST, _sp_row DESC
) > 1
{% else %}
QUALIFY _sp_row < max(_sp_row) OVER (PARTITION BY {{ key | names }})
{% endif %}
