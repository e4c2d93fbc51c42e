-- Orders and sales for each month and territory. Orders with no territory count under TerritoryID 0.
-- key: [Month, TerritoryID]
-- optional: true
SELECT
    date_trunc('month', OrderDate)::DATE AS Month,
    coalesce(orders.TerritoryID, 0) AS TerritoryID,
    territory.Name AS Territory,
    count(*) AS Orders,
    count(DISTINCT CustomerID) AS Customers,
    sum(SubTotal) AS SubTotal,
    sum(TotalDue) AS TotalDue
FROM SalesOrderHeader AS orders
LEFT JOIN SalesTerritory AS territory ON territory.TerritoryID = orders.TerritoryID
GROUP BY ALL
