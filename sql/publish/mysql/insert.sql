-- Adds rows. Up to a thousand of them follow VALUES in each statement.
INSERT INTO {{ table }} ({{ columns | join(", ") }}) VALUES
