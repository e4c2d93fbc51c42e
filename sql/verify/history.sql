-- The keys whose history is unsound: a version that ends before it starts, or that runs into the next one.
SELECT DISTINCT {{ key | names }}
FROM (
    SELECT {{ key | names }}, _sp_at, _sp_ended_at,
        lead(_sp_at) OVER (PARTITION BY {{ key | names }} ORDER BY _sp_at, _sp_ended_at NULLS LAST) AS _sp_next_at
    FROM all_versions
    {# A key with one version that has not ended is sound, and most are. #}
    SEMI JOIN (
        SELECT {{ key | names }} FROM all_versions GROUP BY ALL HAVING count(*) > 1 OR count(_sp_ended_at) > 0
    ) USING ({{ key | names }})
)
WHERE _sp_ended_at < _sp_at OR coalesce(_sp_ended_at, 'infinity') > _sp_next_at
