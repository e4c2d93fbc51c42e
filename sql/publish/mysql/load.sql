-- Adds rows where the server allows local_infile. They come from memory, written as they would be after VALUES.
LOAD DATA LOCAL INFILE 'rows' INTO TABLE {{ table }} CHARACTER SET utf8mb4
FIELDS TERMINATED BY ',' ENCLOSED BY '''' ESCAPED BY '\\'
LINES STARTING BY '(' TERMINATED BY '),'
({{ fields | join(", ") }})
{% if decoded %}
SET {{ decoded | join(", ") }}
{% endif %}
