-- Orders, quantity and revenue for each month and category.
-- key: [month, category]
-- columns:
--   category: {type: varchar(255)}
SELECT
    date_trunc('month', order_date)::DATE AS month,
    category,
    count(DISTINCT order_id) AS orders,
    sum(quantity) AS quantity,
    sum(revenue) AS revenue
FROM order_lines
GROUP BY ALL
