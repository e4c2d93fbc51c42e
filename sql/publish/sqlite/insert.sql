-- Adds one row for each row of parameters.
INSERT OR ABORT INTO {{ table }} ({{ values | join(", ") }})
VALUES ({{ values.values() | join(", ") }})
