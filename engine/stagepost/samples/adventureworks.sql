-- A synthetic shop in the manner of AdventureWorks. Every value follows from a row's number, so it is the same everywhere.
CREATE TEMP TABLE numbers AS
WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 60000)
SELECT n, (n * n % 1000003 * 7919 + n * 104729) % 1000003 AS r FROM counted;

CREATE TABLE "HumanResources.Department" (
    DepartmentID SMALLINT PRIMARY KEY, Name NVARCHAR(50) NOT NULL, GroupName NVARCHAR(50) NOT NULL,
    ModifiedDate DATETIME NOT NULL);
INSERT INTO "HumanResources.Department"
SELECT key + 1, value ->> 0, value ->> 1, datetime('2024-01-02', key || ' hours') FROM json_each('[
    ["Frame Design", "Development"], ["Test Lab", "Development"], ["Tooling", "Development"], ["Welding", "Factory"],
    ["Paint Shop", "Factory"], ["Assembly", "Factory"], ["Inspection", "Factory"], ["Buying", "Supply"],
    ["Warehouse", "Supply"], ["Dispatch", "Supply"], ["Field Sales", "Commerce"], ["Web Shop", "Commerce"],
    ["Customer Care", "Commerce"], ["Accounts", "Office"], ["People", "Office"], ["Systems", "Office"]]');

CREATE TABLE "Person.Person" (
    BusinessEntityID INT PRIMARY KEY, FirstName NVARCHAR(50) NOT NULL, MiddleName NVARCHAR(50),
    LastName NVARCHAR(50) NOT NULL, EmailPromotion INT NOT NULL, ModifiedDate DATETIME NOT NULL);
INSERT INTO "Person.Person"
SELECT n, '["Ada", "Bjørn", "Chen", "Dara", "Émile", "Farah", "Gus", "Hana", "Iker", "José", "Kofi"]' ->> (r % 11),
    CASE WHEN r % 3 = 0 THEN char(65 + r % 26) END,
    '["Adeyemi", "Berg", "Costa", "Dvořák", "Evans", "Fujita", "Gupta", "Haddad", "Ito", "Jones", "Kim", "Łoś", "O''Neil"]'
        ->> (r % 13),
    r % 3, datetime('2024-01-01', (r * 30) || ' seconds')
FROM numbers WHERE n <= 10000;

CREATE TABLE "HumanResources.Employee" (
    BusinessEntityID INT PRIMARY KEY REFERENCES "Person.Person", JobTitle NVARCHAR(50) NOT NULL, HireDate DATE NOT NULL,
    SalariedFlag BIT NOT NULL, VacationHours SMALLINT NOT NULL, ModifiedDate DATETIME NOT NULL);
INSERT INTO "HumanResources.Employee"
SELECT n, '["Technician", "Buyer", "Engineer", "Clerk", "Supervisor", "Analyst", "Manager"]' ->> (r % 7),
    date('2015-01-01', (r % 3000) || ' days'), r % 2, r % 100, datetime('2024-01-01', (r * 30) || ' seconds')
FROM numbers WHERE n <= 300;

CREATE TABLE "HumanResources.EmployeeDepartmentHistory" (
    BusinessEntityID INT NOT NULL REFERENCES "HumanResources.Employee",
    DepartmentID SMALLINT NOT NULL REFERENCES "HumanResources.Department", StartDate DATE NOT NULL, EndDate DATE,
    ModifiedDate DATETIME NOT NULL, PRIMARY KEY (BusinessEntityID, StartDate, DepartmentID));
INSERT INTO "HumanResources.EmployeeDepartmentHistory"
SELECT BusinessEntityID, 1 + VacationHours % 16, HireDate, NULL, ModifiedDate FROM "HumanResources.Employee";

CREATE TABLE "Production.ProductCategory" (
    ProductCategoryID INT PRIMARY KEY, Name NVARCHAR(50) NOT NULL, ModifiedDate DATETIME NOT NULL);
INSERT INTO "Production.ProductCategory"
SELECT key + 1, value, datetime('2024-01-03', key || ' hours') FROM json_each('["Bicycles", "Parts", "Wear", "Extras"]');

CREATE TABLE "Production.ProductSubcategory" (
    ProductSubcategoryID INT PRIMARY KEY, ProductCategoryID INT NOT NULL REFERENCES "Production.ProductCategory",
    Name NVARCHAR(50) NOT NULL, ModifiedDate DATETIME NOT NULL);
INSERT INTO "Production.ProductSubcategory"
SELECT key + 1, key / 3 + 1, value, datetime('2024-01-04', key || ' hours') FROM json_each('[
    "Racer", "Tourer", "Cargo Bike", "Wheel", "Saddle", "Brake", "Jacket", "Glove", "Helmet", "Lamp", "Lock", "Pump"]');

CREATE TABLE "Production.Product" (
    ProductID INT PRIMARY KEY, Name NVARCHAR(50) NOT NULL, ProductNumber NVARCHAR(25) NOT NULL, Color NVARCHAR(15),
    ListPrice MONEY NOT NULL, Weight DECIMAL(8,2), ProductSubcategoryID INT REFERENCES "Production.ProductSubcategory",
    ModifiedDate DATETIME NOT NULL);
INSERT INTO "Production.Product"
SELECT n, Name || ' ' || (100 + n), printf('PR-%04d', n), '["Black", "Red", "Blue", "Silver", null]' ->> (r % 5),
    (999 + r % (240000 / ProductCategoryID / ProductCategoryID)) / 100.0, CASE WHEN r % 4 THEN (r % 1500) / 100.0 END,
    ProductSubcategoryID, datetime('2024-01-01', (r * 30) || ' seconds')
FROM numbers JOIN "Production.ProductSubcategory" ON ProductSubcategoryID = 1 + r % 12 WHERE n <= 500;

CREATE TABLE "Sales.SalesTerritory" (
    TerritoryID INT PRIMARY KEY, Name NVARCHAR(50) NOT NULL, CountryRegionCode NVARCHAR(3) NOT NULL,
    ModifiedDate DATETIME NOT NULL);
INSERT INTO "Sales.SalesTerritory"
SELECT key + 1, value ->> 0, value ->> 1, datetime('2024-01-05', key || ' hours') FROM json_each('[
    ["Norway", "NO"], ["Namibia", "NA"], ["Japan", "JP"], ["Brazil", "BR"], ["Poland", "PL"], ["Ireland", "IE"]]');

CREATE TABLE "Sales.Customer" (
    CustomerID INT PRIMARY KEY, PersonID INT REFERENCES "Person.Person", TerritoryID INT REFERENCES "Sales.SalesTerritory",
    AccountNumber VARCHAR(10) NOT NULL, ModifiedDate DATETIME NOT NULL);
INSERT INTO "Sales.Customer"
SELECT n, 300 + n, 1 + r % 6, printf('AC%08d', n), datetime('2024-01-01', (r * 30) || ' seconds')
FROM numbers WHERE n <= 9000;

CREATE TABLE "Sales.SalesOrderDetail" (
    SalesOrderID INT NOT NULL REFERENCES "Sales.SalesOrderHeader", SalesOrderDetailID INT NOT NULL,
    OrderQty SMALLINT NOT NULL, ProductID INT NOT NULL REFERENCES "Production.Product", UnitPrice MONEY NOT NULL,
    LineTotal NUMERIC(38,6) NOT NULL, ModifiedDate DATETIME NOT NULL, PRIMARY KEY (SalesOrderID, SalesOrderDetailID));
INSERT INTO "Sales.SalesOrderDetail"
SELECT (n + 2) / 3, n, 1 + r % 3, ProductID, ListPrice, round(ListPrice * (1 + r % 3), 2),
    datetime('2024-01-01', ((n + 2) / 3 * 1500) || ' seconds')
FROM numbers JOIN "Production.Product" ON ProductID = 1 + r % 480 ORDER BY n;

CREATE TABLE "Sales.SalesOrderHeader" (
    SalesOrderID INT PRIMARY KEY, OrderDate DATETIME NOT NULL, ShipDate DATETIME, Status TINYINT NOT NULL,
    CustomerID INT NOT NULL REFERENCES "Sales.Customer", TerritoryID INT REFERENCES "Sales.SalesTerritory",
    SubTotal MONEY NOT NULL, TotalDue MONEY NOT NULL, ModifiedDate DATETIME NOT NULL);
INSERT INTO "Sales.SalesOrderHeader"
SELECT n, placed, CASE WHEN n <= 19900 THEN datetime(placed, '1 day') END, CASE WHEN n <= 19900 THEN 5 ELSE 1 END,
    CustomerID, TerritoryID, total, round(total * 1.2, 2), placed
FROM (SELECT SalesOrderID, min(ModifiedDate) AS placed, round(sum(LineTotal), 2) AS total
      FROM "Sales.SalesOrderDetail" GROUP BY 1)
JOIN numbers ON n = SalesOrderID JOIN "Sales.Customer" ON CustomerID = 1 + r % 9000 ORDER BY n
