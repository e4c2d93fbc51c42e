"""Reads MySQL and MariaDB: a large table by ranges of its key, and anything else in one streamed statement."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from sys import getsizeof
from typing import Any

import pyarrow as pa
import pyarrow.csv

from stagepost.core.batches import BATCH_BYTES, BATCH_ROWS
from stagepost.core.schema import Column
from stagepost.databases.base import CatalogueTable
from stagepost.databases.mysql import MySQL
from stagepost.databases.mysql_types import base_name
from stagepost.sources.base import Ending, Read, Sink, SourceTable
from stagepost.sources.database.mysql_ranges import KeyRanges, has_ordered_key
from stagepost.sources.database.server import Selection, ServerSource, is_single_precision, land

ROWS_WORTH_RANGES = 10_000
READERS = 2
_SHORT_TEXT = 1000
_CELLS = {"binary": pa.binary(), "float": pa.float64()}
_STRINGS = ("char", "varchar", "tinytext", "text", "mediumtext", "longtext")
_BLOBS = ("tinyblob", "blob", "mediumblob", "longblob")


class MySQLSource(ServerSource[MySQL]):
    def connect(self) -> MySQL:
        return MySQL(self.address)

    def describe_query(self, database: MySQL, query: str) -> tuple[Column, ...]:
        return database.result_columns(f"SELECT * FROM (\n{query}\n) AS source_query LIMIT 0")

    def comparable(self, database: MySQL, column: Column, value: object) -> str:
        literal = database.literal(value)
        if base_name(column.native) == "decimal" and isinstance(value, str):
            return f"CAST({literal} AS {column.native.split()[0]})"
        return f"CAST({literal} AS FLOAT)" if is_single_precision(column) else literal

    def expression(self, database: MySQL, column: Column) -> str:
        """connectorx cuts decimals at ten places, and panics on zero dates and long times, so those come as text."""
        name, native = database.quote(column.name), base_name(column.native)
        if native in ("bit", "year"):
            name = f"{name} + 0"
        if column.type.kind in ("bool", "smallint", "int", "bigint"):
            return f"CAST({name} AS SIGNED)" if native in ("bit", "year") else name
        if column.type.kind == "float":
            # As it stands, the server would print only six digits of a FLOAT.
            return f"CAST({name} AS DOUBLE)"
        if native in _STRINGS + _BLOBS:
            return name
        return f"CAST({name} AS {'BINARY' if column.type.kind == 'binary' else 'CHAR'})"

    def checksum(self, database: MySQL, columns: Sequence[Column]) -> str:
        parts = []
        for column in columns:
            value = self.expression(database, column)
            if _is_string(column):
                parts.append(f"IFNULL(HEX({value}), '-')")
            else:
                parts.append(value if column.required else f"ISNULL({value}), {value}")
        # CRC32 is linear, so like changes to two rows could cancel in the sum. One of its digits is not.
        return f"CRC32(CRC32(CONCAT_WS(',', {', '.join(parts)})))"

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        with self.pool.lend() as database:
            selection = self.selection(database, table, request)
            relation, condition = self.relation(database, table), self.condition(database, table, request)
            if not _is_worth_ranges(database, table, request, relation, condition):
                _stream(database, selection, f"{relation} WHERE {condition}", request, sink)
                return Ending()
            if condition == "1 = 1":
                where = database.in_catalogue(table.detail.name)
                sink.expect(database.rows(f"SELECT max(table_rows) FROM information_schema.tables WHERE {where}")[0][0])
            ranges = KeyRanges(database, table.detail, selection, condition, request, sink)
            with ThreadPoolExecutor(READERS) as threads:
                for reader in [threads.submit(ranges.read) for _ in range(READERS)]:
                    reader.result()
        return Ending()


def _is_worth_ranges(database: MySQL, table: SourceTable, request: Read, relation: str, condition: str) -> bool:
    """Each range costs a connection. A read by cursor or by keys is usually small, and may have an index of its own."""
    if not isinstance(table.detail, CatalogueTable) or not has_ordered_key(table.detail):
        return False
    if request.keys or request.since is not None:
        return False
    return bool(database.rows(f"SELECT 1 FROM {relation} WHERE {condition} LIMIT 1 OFFSET {ROWS_WORTH_RANGES}"))


def _is_string(column: Column) -> bool:
    return column.type.is_text or column.type.kind == "binary"


def _stream(database: MySQL, selection: Selection, where: str, request: Read, sink: Sink) -> None:
    """The server joins a row's short cells into a line of CSV, so that Arrow, not Python, takes them apart.

    Long ones come as they are: a line is limited by max_allowed_packet, and MariaDB's REPLACE takes quadratic time.
    So do floats, whose last digit MySQL may drop when it turns one into text.
    """
    short = {column: value for column, value in selection.items() if _is_short(column)}
    long = {column: value for column, value in selection.items() if column not in short}
    with database.stream(f"SELECT {', '.join([_as_csv_line(short), *long.values()])} FROM {where}") as rows:
        for batch in _batches(rows, min(request.chunksize, BATCH_ROWS)):
            lines, *long_cells = zip(*batch, strict=True)
            cells = dict(zip(short, _parse(b"".join(lines), len(short)).columns[1:], strict=True))
            for column, values in zip(long, long_cells, strict=True):
                cells[column] = pa.array(values, _CELLS.get(column.type.kind, pa.string()))
            land(pa.table({column.name: cells[column] for column in selection}), selection, request, sink)


def _is_short(column: Column) -> bool:
    if column.type.kind == "varchar":
        return (column.type.size or 0) <= _SHORT_TEXT
    return not _is_string(column) and column.type.kind != "float"


def _as_csv_line(selection: Selection) -> str:
    # The first cell keeps a line from being empty, or from starting with what looks like a byte-order mark.
    cells = ["'0'"]
    for column, value in selection.items():
        if _is_string(column):
            doubled = f"""REPLACE(CAST(CONVERT({value} USING utf8mb4) AS BINARY), '"', '""')"""
            value = f"""CONCAT('"', {doubled}, '"')"""
        cells.append(f"IFNULL(CAST({value} AS BINARY), '')")
    return "CAST(CONCAT(" + ", ',', ".join(cells) + ", X'0A') AS BINARY)"


def _batches(rows: Iterator[tuple[Any, ...]], most_rows: int) -> Iterator[list[tuple[Any, ...]]]:
    batch: list[tuple[Any, ...]] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += sum(map(getsizeof, row))
        if len(batch) == most_rows or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _parse(lines: bytes, width: int) -> pa.Table:
    names = [str(position) for position in range(width + 1)]
    return pyarrow.csv.read_csv(
        pa.py_buffer(lines),
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(lines) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.binary()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
