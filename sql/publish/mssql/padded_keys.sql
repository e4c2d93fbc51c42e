-- Finds new keys that differ from another only in trailing spaces or zero bytes, which no index can tell apart.
SELECT TOP 1 {{ key | join(", ") }}
FROM (
    SELECT {% for name, value in key.items() %}{{ value }} AS {{ name }}{{ ", " if not loop.last }}{% endfor %}

    FROM {{ side }} AS sent
    UNION ALL
    SELECT {% for name in key %}held.{{ name }}{{ ", " if not loop.last }}{% endfor %}

    FROM {{ table }} AS held
    JOIN {{ side }} AS sent ON {% for name, value in key.items() %}held.{{ name }} = {{ value }}{{ " AND " if not loop.last }}{% endfor %}

) AS both_sides
GROUP BY {{ key | join(", ") }}
HAVING {% for name in padded %}MIN(DATALENGTH({{ name }})) <> MAX(DATALENGTH({{ name }})){{ " OR " if not loop.last }}{% endfor %}
