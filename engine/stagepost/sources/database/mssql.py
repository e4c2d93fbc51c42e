"""Reads SQL Server, with each column cast at the source where a driver would lose a part of it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from threading import Event

import pyarrow as pa

from stagepost.core import types
from stagepost.core.names import MARK
from stagepost.core.schema import Column
from stagepost.databases import mssql_types
from stagepost.databases.base import CatalogueTable
from stagepost.databases.mssql import MSSQL
from stagepost.databases.mssql_query import Query
from stagepost.sources.base import Ending, Read, Sink, SourceTable
from stagepost.sources.database.base import DatabaseSource
from stagepost.sources.database.odbc_batches import batches

KEYS_WORTH_TWO_READERS = 200_000
_ROWVERSION_FLOOR = "rowversion_floor"


class MSSQLSource(DatabaseSource[MSSQL]):
    def connect(self) -> MSSQL:
        return MSSQL(self.address)

    def describe_query(self, database: MSSQL, query: str) -> tuple[Column, ...]:
        return database.describe_result(Query.parse(query).around("*", "1 = 1"))

    def comparable(self, database: MSSQL, column: Column, value: object) -> str:
        return mssql_types.comparable(column, value, database.literal(value))

    def fingerprint(self, table: SourceTable, columns: tuple[str, ...]) -> tuple[int, int]:
        with self.pool.lend() as database, _one_moment(database, table):
            totals = f"COUNT_BIG(*), SUM(CAST({_mark(database, table, columns)} AS decimal(38, 0)))"
            count, total = database.rows(_select(database, table, totals, "1 = 1"))[0]
        return int(count), int(total or 0)

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        with self.pool.lend() as database:
            request, memory = _bounded_by_open_transactions(database, table, request)
            condition = self.condition(database, table, request)
            ranges = _key_ranges(database, table) if condition == "1 = 1" else [condition]
        request = replace(request, chunksize=max(1, request.chunksize // len(ranges)))
        failed = Event()
        with ThreadPoolExecutor(len(ranges)) as threads:
            list(threads.map(lambda where: self._read_range(table, request, where, sink, failed), ranges))
        return Ending(memory=memory)

    def _read_range(self, table: SourceTable, request: Read, condition: str, sink: Sink, failed: Event) -> None:
        by_name = {column.name: column for column in table.columns}
        columns = [by_name[name] for name in request.columns]
        try:
            with self.pool.lend() as database, _one_moment(database, table):
                selected = [mssql_types.selected(column, database.quote(column.name)) for column in columns]
                if request.marked:
                    selected.append(_mark(database, table, request.marked))
                    columns.append(Column(MARK, types.BIGINT))
                names = [column.name for column in columns]
                with database.stream(_select(database, table, ", ".join(selected), condition), names) as fetch:
                    for rows in batches(fetch, request):
                        sink.land(pa.table(list(map(mssql_types.received, rows.columns, columns)), names=names))
                        if failed.is_set():
                            break
        except BaseException:
            failed.set()
            raise


def _select(database: MSSQL, table: SourceTable, columns: str, condition: str) -> str:
    if isinstance(table.detail, CatalogueTable):
        return f"SELECT {columns} FROM {database.qualified(table.detail.name)} WHERE {condition}"
    return Query.parse(table.detail).around(columns, condition)


def _mark(database: MSSQL, table: SourceTable, names: tuple[str, ...]) -> str:
    """Each value follows its length, which keeps NULL from empty text, and one column's end from the next's start."""
    by_name = {column.name: column for column in table.columns}
    texts = [mssql_types.exact_text(by_name[name], database.quote(name)) for name in names]
    parts = ", ".join(f"DATALENGTH({text}), N':', {text}, N';'" for text in texts)
    return mssql_types.short_hash(f"CONCAT({parts})")


def _key_ranges(database: MSSQL, table: SourceTable) -> list[str]:
    """Conditions that share out a whole table. pyodbc gains nothing from a second reader: it holds Python's lock."""
    if not isinstance(table.detail, CatalogueTable) or not table.detail.key:
        return ["1 = 1"]
    first = next(column for column in table.detail.columns if column.name == table.detail.key[0])
    if not first.native.endswith("int"):
        return ["1 = 1"]
    name = database.quote(first.name)
    low, high = database.rows(_select(database, table, f"MIN({name}), MAX({name})", "1 = 1"))[0]
    if low is None or high - low < KEYS_WORTH_TWO_READERS or database.by_pyodbc:
        return ["1 = 1"]
    return [f"{name} {side} {(low + high) // 2}" for side in ("<=", ">")]


def _bounded_by_open_transactions(
    database: MSSQL, table: SourceTable, request: Read
) -> tuple[Read, dict[str, int] | None]:
    """An open transaction may yet commit a lower rowversion than any that this read sees, so the next starts there.

    Leaving out the rows above that bound would do as well for new rows, but would make changed ones look deleted.
    """
    if not any(c.name == request.cursor and c.native == mssql_types.ROWVERSION for c in table.columns):
        return request, None
    floor = (request.memory or {}).get(_ROWVERSION_FLOOR)
    if floor is not None:
        since, before = (min(end, floor) if isinstance(end, int) else end for end in (request.since, request.before))
        request = replace(request, since=since, before=before)
    return request, {_ROWVERSION_FLOOR: database.rows("SELECT CAST(MIN_ACTIVE_ROWVERSION() AS bigint)")[0][0]}


@contextmanager
def _one_moment(database: MSSQL, table: SourceTable) -> Iterator[None]:
    """Reads a snapshot where the database offers one. A view or a query may reach into a database that does not."""
    if not isinstance(table.detail, CatalogueTable) or not database.rows(
        "SELECT 1 FROM sys.databases AS d CROSS JOIN sys.tables AS t "
        "WHERE d.name = DB_NAME() AND d.snapshot_isolation_state = 1 AND t.is_memory_optimized = 0 "
        f"AND t.object_id = {database.object_id(table.detail.name)}"
    ):
        yield
        return
    database.execute("SET TRANSACTION ISOLATION LEVEL SNAPSHOT")
    yield
    database.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
