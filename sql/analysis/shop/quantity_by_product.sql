-- The quantity sold of each product.
SELECT product_id, name, coalesce(sum(quantity), 0)::BIGINT AS quantity
FROM products
LEFT JOIN orders USING (product_id)
GROUP BY ALL
ORDER BY quantity DESC, product_id
