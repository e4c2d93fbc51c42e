-- Months, by the number of new customers.
SELECT strftime(created_at, '%Y-%m') AS month, count(*) AS new_customers
FROM customers
GROUP BY ALL
ORDER BY new_customers DESC, month
