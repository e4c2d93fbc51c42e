-- One row for each customer: orders, revenue, and the first and last order.
-- key: customer_id
SELECT
    customer_id,
    name,
    country,
    count(DISTINCT order_id) AS orders,
    coalesce(sum(revenue), 0) AS revenue,
    min(order_date) AS first_order,
    max(order_date) AS last_order
FROM customers
LEFT JOIN order_lines USING (customer_id)
GROUP BY ALL
