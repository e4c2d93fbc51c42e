-- The number of orders on each day that had any.
SELECT order_date, count(DISTINCT order_id) AS orders
FROM orders
GROUP BY ALL
ORDER BY order_date
