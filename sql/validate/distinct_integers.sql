-- Whether no two rows share an integer key: each key sets one bit, which is far quicker than grouping by it.
SELECT bit_count(bitstring_agg({{ key | name }}, getvariable('least_key'), getvariable('greatest_key'))) = count(*)
FROM typed
