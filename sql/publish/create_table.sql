-- A target table. Names and types arrive spelled for the target's dialect.
CREATE TABLE {{ table }} (
    {{ definitions | join(",\n    ") }}
){{ options }}
