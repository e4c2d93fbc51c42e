-- The keys that more than one row holds. Among many rows, hashes narrow them down first, in far less memory.
SELECT {{ key | names }}
FROM typed
WHERE _sp_reject IS NULL
{% if many %}
    AND hash({{ key | names }}) IN (SELECT hash({{ key | names }}) FROM typed GROUP BY 1 HAVING count(*) > 1)
{% endif %}
GROUP BY ALL
HAVING count(*) > 1
