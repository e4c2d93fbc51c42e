-- One day in the synthetic shop. The temporary table `today` has the day's number and its stamp.
UPDATE "Sales.SalesOrderHeader" SET Status = 5, ShipDate = stamp, ModifiedDate = stamp FROM today WHERE Status = 1;

UPDATE "Production.Product" SET ListPrice = round(ListPrice * 1.05, 2), ModifiedDate = stamp
FROM today WHERE ProductID % 25 = day % 25;

UPDATE "Person.Person" SET EmailPromotion = (EmailPromotion + 1) % 3, ModifiedDate = stamp
FROM today WHERE BusinessEntityID % 200 = day % 200;

UPDATE "HumanResources.Department" SET GroupName = 'Project ' || day, ModifiedDate = stamp
FROM today WHERE DepartmentID = 1 + (day - 1) % 16;

INSERT INTO "Sales.SalesOrderDetail"
SELECT 19900 + day * 100 + (n + 2) / 3, 59700 + day * 300 + n, 1 + n % 3, ProductID, ListPrice,
    round(ListPrice * (1 + n % 3), 2), stamp
FROM today, (SELECT BusinessEntityID AS n FROM "HumanResources.Employee")
JOIN "Production.Product" ON ProductID = 1 + (n * 37 + day * 11) % 480;

INSERT INTO "Sales.SalesOrderHeader"
SELECT SalesOrderID, stamp, NULL, 1, CustomerID, TerritoryID, round(sum(LineTotal), 2), round(sum(LineTotal) * 1.2, 2), stamp
FROM today, "Sales.SalesOrderDetail" AS line JOIN "Sales.Customer" ON CustomerID = 1 + SalesOrderID * 7919 % 9000
WHERE line.ModifiedDate = stamp GROUP BY SalesOrderID;

DELETE FROM "Sales.SalesOrderDetail"
WHERE SalesOrderID IN (SELECT SalesOrderID FROM "Sales.SalesOrderHeader" ORDER BY 1 LIMIT 10);

DELETE FROM "Sales.SalesOrderHeader"
WHERE SalesOrderID IN (SELECT SalesOrderID FROM "Sales.SalesOrderHeader" ORDER BY 1 LIMIT 10)
