-- Adds rows. Any failure undoes the whole batch, and FAIL spares SQLite a journal for undoing this statement alone.
INSERT OR FAIL INTO {{ table }} ({{ values | join(", ") }})
VALUES
{% for row in rows %}
    ({{ row.values() | join(", ") }}){{ "," if not loop.last }}
{% endfor %}
