-- Changes rows in place, or takes current_record from versions that have ended. The side table has each key once.
UPDATE held
SET {% for name, value in values.items() %}{{ name }} = {{ value }}{{ ", " if not loop.last }}{% endfor %}

FROM {{ table }} AS held
JOIN {{ side }} AS sent ON {{ match | join(" AND ") }};
SELECT ROWCOUNT_BIG();
