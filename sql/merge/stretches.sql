-- The accepted rows in stretches, as they were read, with the range of keys that each covers.
SELECT
    _sp_row // {{ rows }} AS stretch,
    min(_sp_row) AS first_row,
    max(_sp_row) AS last_row,
    min({{ key | name }}) AS least_key,
    max({{ key | name }}) AS greatest_key
FROM accepted
GROUP BY 1
