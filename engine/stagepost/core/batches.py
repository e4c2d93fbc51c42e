"""How much of a table is read or written in one piece."""

BATCH_BYTES = 16 << 20
BATCH_ROWS = 122_880
"""DuckDB's own row group."""
MANY_ROWS = 100_000
"""From here on, a table is worth a second connection or a further query."""
