-- What models and analyses written in T-SQL need, where DuckDB would give another answer than SQL Server.

-- A cast to a whole number drops the fraction; DuckDB would round it.
CREATE MACRO tsql_whole(value) AS CASE
    WHEN typeof(value) IN ('DOUBLE', 'FLOAT') THEN CAST(trunc(CAST(value AS DOUBLE)) AS HUGEINT)
    WHEN typeof(value) LIKE 'DECIMAL%' THEN CAST('0' || split_part(ltrim(CAST(value AS VARCHAR), '-'), '.', 1) AS HUGEINT)
        * CASE WHEN starts_with(CAST(value AS VARCHAR), '-') THEN -1 ELSE 1 END
    ELSE CAST(value AS HUGEINT)
END;

-- The average of whole numbers is a whole number.
CREATE MACRO tsql_average(average, total) AS CASE WHEN typeof(total) = 'HUGEINT' THEN trunc(average) ELSE average END;
