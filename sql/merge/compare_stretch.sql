-- Compares one stretch of the rows with the versions in its range of keys, so that the join fits in memory.
WITH accepted AS (
    FROM temp.accepted WHERE _sp_row BETWEEN getvariable('stretch').first_row AND getvariable('stretch').last_row
), current_rows AS (
    FROM temp.current_rows
    WHERE {{ key | name }} BETWEEN getvariable('stretch').least_key AND getvariable('stretch').greatest_key
)
FROM (
{{ comparison }}
)
