"""How much of a table is read or written in one piece."""

BATCH_BYTES = 16 << 20
BATCH_ROWS = 122_880
"""DuckDB's own row group."""
