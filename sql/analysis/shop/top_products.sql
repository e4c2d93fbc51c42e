-- The ten most ordered products, by the number of orders that hold them.
SELECT product_id, name, count(DISTINCT order_id) AS orders, sum(quantity)::BIGINT AS quantity
FROM orders
JOIN products USING (product_id)
GROUP BY ALL
ORDER BY orders DESC, quantity DESC, product_id
LIMIT 10
