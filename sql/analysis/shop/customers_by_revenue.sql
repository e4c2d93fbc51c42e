-- Every customer, by revenue at current prices.
SELECT customer_id, customers.name, coalesce(sum(quantity * price), 0) AS revenue
FROM customers
LEFT JOIN orders USING (customer_id)
LEFT JOIN products USING (product_id)
GROUP BY ALL
ORDER BY revenue DESC, customer_id
