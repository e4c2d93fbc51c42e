-- Removes the rows that the source has lost, or the child rows of items that changed.
DELETE held
FROM {{ table }} AS held
JOIN {{ side }} AS sent ON {{ match | join(" AND ") }};
SELECT ROWCOUNT_BIG();
