-- Every customer, by number of orders.
SELECT customer_id, name, count(DISTINCT order_id) AS orders
FROM customers
LEFT JOIN orders USING (customer_id)
GROUP BY ALL
ORDER BY orders DESC, customer_id
