"""Reads a MySQL table through connectorx, one range of its primary key at a time.

connectorx's own partitions drop NULLs and its stream has no back-pressure, so neither is used. The ranges here meet
end to end and the outer two are open, so each key falls in exactly one, whatever is written meanwhile.
"""

import re
from threading import Lock
from typing import Any

import pyarrow as pa

from stagepost.core.errors import StoppedError
from stagepost.databases import network
from stagepost.databases.base import CatalogueTable
from stagepost.databases.mysql import READING, MySQL
from stagepost.databases.mysql_connection import connectorx_url, from_code
from stagepost.databases.mysql_types import INTEGER_BITS, base_name
from stagepost.sources.base import Read, Sink
from stagepost.sources.database.base import next_batch_rows
from stagepost.sources.database.server import Selection, land

FIRST_RANGE_ROWS = 128
# These sort as they compare with a literal. An ENUM, for one, does not.
_ORDERED = (*INTEGER_BITS, "decimal", "char", "varchar", "binary", "varbinary", "date", "datetime", "timestamp", "uuid")

Key = tuple[Any, ...]


def has_ordered_key(table: CatalogueTable) -> bool:
    natives = {column.name: base_name(column.native) for column in table.columns}
    return bool(table.key) and all(natives[name] in _ORDERED for name in table.key)


def fetch(database: MySQL, url: str, sql: str) -> pa.Table:
    import connectorx

    try:
        # The binary protocol would reuse a statement that was prepared before the session's time zone was set.
        return connectorx.read_sql(url, sql, return_type="arrow", protocol="text", pre_execution_query=list(READING))
    except BaseException as error:
        # A Rust panic, which is how a broken stream ends, is no Exception and has no class to import.
        if not isinstance(error, RuntimeError) and type(error).__name__ != "PanicException":
            raise
        if said := re.search(r"ERROR (\d+) \(\w+\): (.*?)(?: \}|$)", str(error)):
            raise from_code(database.address, int(said[1]), said[2]) from error
        if re.search("certificate|TlsError", str(error)):
            raise network.unverified_certificate(database.address) from error
        if re.search("IoError|CodecError|DriverError|timed out", str(error)):
            raise network.dropped(database.address, "in the middle of a read") from error
        raise network.server_said(database.address, str(error)) from error


class KeyRanges:
    """Several threads may call `read`. They share `database` under a lock, to find where each range ends."""

    def __init__(
        self, database: MySQL, table: CatalogueTable, selection: Selection, condition: str, request: Read, sink: Sink
    ) -> None:
        self.database, self.selection, self.condition = database, selection, condition
        self.request, self.sink = request, sink
        self.relation = database.qualified(table.name)
        self.key = [database.quote(name) for name in table.key]
        kinds = {column.name: column.type.kind for column in table.columns}
        self.dates = [place for place, name in enumerate(table.key) if kinds[name].startswith(("date", "timestamp"))]
        self.url = connectorx_url(database.address, encrypted=database.is_encrypted)
        self.size = min(FIRST_RANGE_ROWS, request.chunksize)
        self.start: Key | None = None
        self.is_dense = False
        self.is_finished = False
        self.lock = Lock()

    def read(self) -> None:
        columns = ", ".join(f"{value} AS c{position}" for position, value in enumerate(self.selection.values()))
        try:
            while claim := self._claim():
                bounds, size, span = claim
                sql = f"SELECT {columns} FROM {self.relation} WHERE {bounds} AND ({self.condition})"
                rows = fetch(self.database, self.url, sql)
                self.size = next_batch_rows(size, rows.nbytes * size // max(rows.num_rows, 1), self.request.chunksize)
                self.is_dense = span is not None and rows.num_rows * 2 > span
                land(rows, self.selection, self.request, self.sink)
        finally:
            with self.lock:
                self.is_finished = True

    def _claim(self) -> tuple[str, int, int | None] | None:
        """The next range's condition, the most rows in it and, for a key of one integer, how many values it spans."""
        if self.request.stop.is_set():
            raise StoppedError
        with self.lock:
            if self.is_finished:
                return None
            start, size = self.start, self.size
            lower = self._compare(start, ">", ">=") if start else "1 = 1"
            self.start = end = self._end(lower, start, size)
            if end is None:
                self.is_finished = True
                return lower, size, None
            span = end[0] - start[0] if start and len(start) == 1 and isinstance(start[0], int) else None
            return f"{lower} AND {self._compare(end, '<', '<')}", size, span

    def _end(self, lower: str, start: Key | None, size: int) -> Key | None:
        """The first key of the next range. Among dense integers, a sum spares the server a walk over the rows."""
        if start and self.is_dense:
            lower, size = self._compare((start[0] + size,), ">", ">="), 0
        key = ", ".join(self.key)
        share = f" AND {self.request.share.condition}" if self.request.share else ""
        found = self.database.rows(
            f"SELECT {key} FROM {self.relation} WHERE {lower}{share} ORDER BY {key} LIMIT 1 OFFSET {size}"
        )
        if found and (found[0] == start or any(isinstance(found[0][place], str) for place in self.dates)):
            # An empty range would never end, and a date such as 2025-00-00 is no valid literal. So it runs on.
            return self._end(lower, start, size * 2 + 1)
        return found[0] if found else None

    def _compare(self, values: Key, leading: str, last: str) -> str:
        """Spelled out column by column, because MySQL uses no index range for `(a, b) > (1, 2)`."""
        pairs = [(name, self.database.literal(value)) for name, value in zip(self.key, values, strict=True)]
        name, value = pairs.pop()
        test = f"{name} {last} {value}"
        for name, value in reversed(pairs):
            test = f"{name} {leading} {value} OR ({name} = {value} AND ({test}))"
        return f"({test})"
