-- Holds the rows of one update or delete, in the types of the table that they are for. It ends with the session.
CREATE TEMPORARY TABLE {{ changes }}{% if index %} (INDEX by_key ({{ index | join(", ") }})){% endif %} ENGINE = InnoDB
SELECT {{ columns | join(", ") }} FROM {{ table }} LIMIT 0
