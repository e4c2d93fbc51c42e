-- How many employees each department has now. Written in T-SQL, as it would be on the source.
-- dialect: tsql
-- key: DepartmentID
-- optional: true
SELECT d.DepartmentID, d.[Name] AS Department, d.GroupName, COUNT(DISTINCT h.BusinessEntityID) AS Employees
FROM dbo.Department AS d
LEFT JOIN dbo.EmployeeDepartmentHistory AS h ON h.DepartmentID = d.DepartmentID AND h.EndDate IS NULL
GROUP BY d.DepartmentID, d.[Name], d.GroupName
