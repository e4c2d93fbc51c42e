-- The keys under which staging and the target hold different rows. Equal rows cancel out, by a hash of all their cells.
WITH unmatched AS (
    SELECT {{ key | names }}, sum(_sp_side) AS _sp_surplus
    FROM (
        SELECT {{ key | names }}, _sp_hash, 1 AS _sp_side FROM expected_rows
        UNION ALL
        SELECT {{ key | names }}, _sp_hash, -1 FROM actual_rows
    )
    GROUP BY {{ key | names }}{{ ", _sp_hash" if key != ("_sp_hash",) }}
    HAVING sum(_sp_side) <> 0
)
SELECT {{ key | names }},
    CASE WHEN min(_sp_surplus) > 0 THEN 'missing' WHEN max(_sp_surplus) < 0 THEN 'extra' ELSE 'altered' END AS _sp_difference,
    greatest(sum(_sp_surplus) FILTER (_sp_surplus > 0), -sum(_sp_surplus) FILTER (_sp_surplus < 0)) AS _sp_rows
FROM unmatched
GROUP BY {{ key | names }}
