"""Reads SQLite, in which any cell can hold any kind of value whatever its column declares."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from threading import Lock

import pyarrow as pa

from stagepost.contract.connection import Address
from stagepost.contract.model import TableSpec
from stagepost.core.errors import StoppedError
from stagepost.core.schema import Column, find_column
from stagepost.databases.base import CatalogueTable, TableName
from stagepost.databases.sqlite import SQLite, affinity, file_mark
from stagepost.sources.base import Ending, Read, Sink, SourceTable, Split
from stagepost.sources.database.base import DatabaseSource, ends_of, next_batch_rows

FIRST_BATCH_ROWS = 128
MOST_BATCH_ROWS = 32_768
"""A batch is then still in the processor's cache when it is checked, and two readers end close together."""
ROWS_WORTH_TWO_READERS = 100_000
MOST_LISTED = 250_000
_EXACT_IN_A_DOUBLE = 2**53
# These casts are exact or they fail, and then validation looks at the batch value by value.
_CAST_BY_ARROW = {
    ("string", "timestamp"): pa.timestamp("us"),
    ("string", "date"): pa.date32(),
    ("int64", "decimal"): pa.float64(),
    ("int64", "float"): pa.float64(),
}


class SQLiteSource(DatabaseSource[SQLite]):
    def __init__(self, address: Address, project: Path, include: tuple[str, ...], exclude: tuple[str, ...]) -> None:
        super().__init__(address, project, include, exclude)
        self._file_mark = file_mark(address)

    def connect(self) -> SQLite:
        return SQLite(self.address)

    def describe(self, name: str, spec: TableSpec) -> SourceTable:
        """Remembering the file costs a batch whenever it changes, which pays only where it saves a long scan."""
        table = super().describe(name, spec)
        if not (self._file_mark and (spec.key or table.key) and find_column(table.columns, spec.cursor or "")):
            return table
        with self.pool.lend() as database:
            rowid = _rowid(database, table)
            low, high = ends_of(database, self.relation(database, table), rowid) if rowid else (None, None)
        is_large = low is not None and high - low + 1 >= ROWS_WORTH_TWO_READERS
        return replace(table, version=self._file_mark) if is_large else table

    def describe_query(self, database: SQLite, query: str) -> tuple[Column, ...]:
        # A temporary view lives in the connection, so this works on a file that is open for reading only.
        database.execute(f"CREATE TEMP VIEW stagepost_query AS\n{query}\n")
        view = database.describe(TableName("", "stagepost_query"))
        database.execute("DROP VIEW temp.stagepost_query")
        assert view
        return view.columns

    def at_or_after(self, database: SQLite, cursor: Column, value: object) -> str:
        if not isinstance(value, date) or value.year == 1:
            return super().at_or_after(database, cursor, value)
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        # Stamps are text in several spellings, so they compare as times. The test on the day lets an index help.
        name, day = database.quote(cursor.name), str(value - timedelta(days=1))[:10]
        return f"({name} >= '{day}' AND coalesce(julianday({name}) >= julianday('{value}'), 1)) OR {name} IS NULL"

    def cut_by(self, database: SQLite, table: SourceTable) -> tuple[str, bool] | None:
        """A key may hold NULL or text whatever it declares, and a rowid can't."""
        return (rowid, False) if (rowid := _rowid(database, table)) else None

    @contextmanager
    def split(self, table: SourceTable, request: Read, most: int) -> Iterator[Split]:
        """A write can give a row another rowid, so the parts count only if none came between them."""
        with self.pool.lend() as database:
            version = database.rows("PRAGMA data_version")

            def join(endings: Sequence[Ending]) -> Ending | None:
                return endings[0] if len(endings) == 1 or database.rows("PRAGMA data_version") == version else None

            yield replace(self.in_shares(table, self.shares(database, table, request, most)), join=join)

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        by_name = {column.name: column for column in table.columns}
        columns = [by_name[name] for name in request.columns]
        with self.pool.lend() as first, self.pool.lend() as second:
            # Given two ranges of rowid, SQLite may search by the wider one. So _Ranges keeps to the share itself.
            relation, condition = (
                self.relation(first, table),
                self.condition(first, table, replace(request, share=None)),
            )
            rowid = _rowid(first, table)
            if rowid is None:
                _read_as_text(first, columns, f"{relation} WHERE {condition}", request, sink)
                return Ending()
            version = second.rows("PRAGMA data_version")
            first.execute("BEGIN")
            ranges = _Ranges(first, relation, rowid, condition, columns, request, sink)
            if not ranges.is_large or ranges.listed is not None:
                ranges.read(first)
            else:
                second.execute("BEGIN")
                # With no commit since `first` began, both connections see the same moment.
                readers = [first, second] if second.rows("PRAGMA data_version") == version else [first]
                with ThreadPoolExecutor(len(readers)) as threads:
                    list(threads.map(ranges.read, readers))
                second.execute("COMMIT")
            first.execute("COMMIT")
        return Ending()


class _Ranges:
    """Reads a table in ranges of rowid. Each range is one batch, so its Arrow types tell what it really held."""

    def __init__(
        self, database: SQLite, table: str, rowid: str, condition: str, columns: list[Column], request: Read, sink: Sink
    ) -> None:
        self.table, self.rowid, self.condition = table, rowid, condition
        self.columns, self.request, self.sink = columns, request, sink
        share = f" WHERE {request.share.condition}" if request.share else ""
        self.start, self.last = ends_of(database, table + share, rowid)
        self.span = 0 if self.start is None else self.last - self.start + 1
        self.is_large = self.span >= ROWS_WORTH_TWO_READERS
        self.listed: list[int] | None = None
        """The rowids that are still to be read, where a cursor has found few."""
        if self.is_large and request.since is not None:
            most = min(self.span // 8 + 1, MOST_LISTED)
            found = database.arrow(f"SELECT {rowid} FROM {table} WHERE {condition} LIMIT {most}", most)[0]
            self.listed = sorted(found.to_pylist()) if len(found) < most else None
        self.size = min(FIRST_BATCH_ROWS, request.chunksize)
        self.as_text = {column.name for column in columns if not _shows_what_it_held(column)}
        self.has_gaps = False
        self.lock = Lock()
        if condition == "1 = 1" and self.span < 1 << 32:
            sink.expect(self.span)

    def read(self, database: SQLite) -> None:
        try:
            while bounds := self._claim(database):
                test, size = bounds
                rows = self._fetch(database, f"{self.table} WHERE {test}", size)
                scaled_bytes = rows.nbytes * size // max(rows.num_rows, 1)
                self.size = min(next_batch_rows(size, scaled_bytes, self.request.chunksize), MOST_BATCH_ROWS)
                self.has_gaps = self.has_gaps or rows.num_rows * 2 < size
                self.sink.land(rows)
        finally:
            with self.lock:
                self.start = None

    def _claim(self, database: SQLite) -> tuple[str, int] | None:
        """The next batch's condition, and the most rows in it."""
        if self.request.stop.is_set():
            raise StoppedError
        with self.lock:
            low, size = self.start, self.size
            if low is None:
                return None
            if self.listed is not None:
                taken, self.listed[:size] = self.listed[:size], []
                return (f"{self.rowid} IN (SELECT value FROM json_each('{taken}'))", size) if taken else None
            # Counting rows off reads their pages once more, which pays only where most rowids are not in use.
            first, skipped = (low, size) if self.has_gaps else (low + size, 0)
            following = f"SELECT {self.rowid} FROM {self.table} WHERE {self.rowid} >= {first} ORDER BY 1"
            beyond = database.rows(f"{following} LIMIT 1 OFFSET {skipped}") if self.last - low >= size else []
            self.start = beyond[0][0] if beyond and beyond[0][0] <= self.last else None
            high = self.last if self.start is None else self.start - 1
            return f"{self.rowid} BETWEEN {low} AND {high} AND ({self.condition})", size

    def _fetch(self, database: SQLite, where: str, size: int) -> pa.Table:
        as_text = set(self.as_text)
        rows = database.arrow(f"SELECT {_select(database, self.columns, as_text)} FROM {where}", size + 1)
        typed = _typed(rows, self.columns)
        doubtful = {
            column.name
            for column, sent, values in zip(self.columns, rows, typed, strict=True)
            if column.name not in as_text and not _is_exact(column, sent, values)
        }
        if not doubtful:
            return typed
        self.as_text = self.as_text | doubtful
        return self._fetch(database, where, size)


def _rowid(database: SQLite, table: SourceTable) -> str | None:
    """A name for the table's rowid that no column hides."""
    if not isinstance(table.detail, CatalogueTable):
        return None
    name = database.literal(table.detail.name.name)
    if not database.rows(f"SELECT 1 FROM pragma_table_list({name}) WHERE type = 'table' AND NOT wr"):
        return None
    taken = {column.name.lower() for column in table.columns}
    return next((alias for alias in ("rowid", "_rowid_", "oid") if alias not in taken), None)


def _read_as_text(database: SQLite, columns: list[Column], where: str, request: Read, sink: Sink) -> None:
    """Reads in one pass what has no rowid. A first row of the wanted types stops the driver from guessing them."""
    names = [column.name for column in columns]
    select = f"SELECT {_select(database, columns, names)} FROM {where}"
    typed_row = ", ".join("X''" if column.type.kind == "binary" else "''" for column in columns)
    skip = 1
    with database.stream(f"SELECT {typed_row} UNION ALL {select}", min(FIRST_BATCH_ROWS, request.chunksize)) as reader:
        pending: list[pa.RecordBatch] = []
        held, size = 0, FIRST_BATCH_ROWS
        for batch in reader:
            if request.stop.is_set():
                raise StoppedError
            pending.append(batch.slice(skip))
            held, skip = held + batch.num_rows, 0
            if held >= size:
                rows = pa.Table.from_batches(pending).combine_chunks()
                sink.land(_typed(rows, columns))
                pending, held, size = [], 0, next_batch_rows(held, rows.nbytes, request.chunksize)
        sink.land(_typed(pa.Table.from_batches(pending, reader.schema).combine_chunks(), columns))


def _select(database: SQLite, columns: list[Column], as_text: Iterable[str]) -> str:
    casts = set(as_text)
    return ", ".join(
        f"CAST({name} AS {'BLOB' if column.type.kind == 'binary' else 'TEXT'}) AS {name}"
        if column.name in casts
        else f"{name} AS {name}"
        for column in columns
        for name in [database.quote(column.name)]
    )


def _shows_what_it_held(column: Column) -> bool:
    """Whether `_is_exact` can judge the column. One with text affinity never holds a number."""
    is_text = column.type.is_text and affinity(column.native) == "text"
    return is_text or column.type.is_number or column.type.kind in ("bool", "date", "timestamp")


def _is_exact(column: Column, sent: pa.ChunkedArray, typed: pa.ChunkedArray) -> bool:
    """The driver widens a mixed column to double, text or bytes, which drops digits of large or fractional numbers."""
    import pyarrow.compute as pc

    if sent.null_count == len(sent):
        return True
    if column.type.kind in ("date", "timestamp"):
        return bool(pa.types.is_temporal(typed.type))
    if column.type.is_text:
        return bool(pa.types.is_string(sent.type))
    if pa.types.is_floating(sent.type):
        return bool(pc.max(pc.abs(sent)).as_py() < _EXACT_IN_A_DOUBLE)
    return bool(pa.types.is_integer(sent.type))


def _typed(rows: pa.Table, columns: list[Column]) -> pa.Table:
    return pa.table({column.name: _typed_values(values, column) for values, column in zip(rows, columns, strict=True)})


def _typed_values(values: pa.ChunkedArray, column: Column) -> pa.ChunkedArray:
    if values.null_count == len(values):
        return pa.nulls(len(values))
    try:
        values.validate(full=True)
    except pa.ArrowInvalid:
        return values.cast(pa.binary())
    try:
        return values.cast(_CAST_BY_ARROW.get((str(values.type), column.type.kind), values.type))
    except pa.ArrowInvalid:
        return values
