-- The keys that more than one row holds.
SELECT {{ key | names }}
FROM typed
WHERE _sp_reject IS NULL
GROUP BY ALL
HAVING count(*) > 1
