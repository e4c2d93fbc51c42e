-- The revenue of each category that has sold, at current prices.
SELECT category, sum(quantity * price) AS revenue
FROM orders
JOIN products USING (product_id)
GROUP BY ALL
ORDER BY revenue DESC, category
