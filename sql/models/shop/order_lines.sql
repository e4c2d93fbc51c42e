-- Each order line with its revenue, at the product's current price. The other models build on it.
-- key: [order_id, customer_id, product_id]
-- publish: false
SELECT order_id, customer_id, product_id, order_date, category, quantity, price, quantity * price AS revenue
FROM orders
JOIN products USING (product_id)
