-- Each product with its category, and what it has sold.
-- key: ProductID
-- optional: true
WITH sold AS (
    SELECT ProductID, count(DISTINCT SalesOrderID) AS Orders, sum(OrderQty) AS Quantity, sum(LineTotal) AS Revenue
    FROM SalesOrderDetail
    GROUP BY ALL
)
SELECT
    ProductID,
    Product.Name AS Product,
    ProductSubcategory.Name AS Subcategory,
    ProductCategory.Name AS Category,
    coalesce(Orders, 0) AS Orders,
    coalesce(Quantity, 0) AS Quantity,
    coalesce(Revenue, 0) AS Revenue
FROM Product
LEFT JOIN ProductSubcategory USING (ProductSubcategoryID)
LEFT JOIN ProductCategory USING (ProductCategoryID)
LEFT JOIN sold USING (ProductID)
