-- The products that no accepted order holds.
SELECT product_id, name, category, price
FROM products
ANTI JOIN orders USING (product_id)
ORDER BY product_id
