-- Adds the rows that wait in a side table.
INSERT INTO {{ table }} ({{ values | join(", ") }})
SELECT {{ values.values() | join(", ") }}
FROM {{ side }} AS sent;
SELECT ROWCOUNT_BIG();
