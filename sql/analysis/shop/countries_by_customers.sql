-- Countries, by the number of customers.
SELECT country, count(*) AS customers
FROM customers
GROUP BY ALL
ORDER BY customers DESC, country
