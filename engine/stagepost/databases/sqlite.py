"""SQLite through ADBC alone: two copies of SQLite in one process would release each other's file locks."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import adbc_driver_manager as adbc
import adbc_driver_sqlite
import pyarrow as pa

from stagepost.contract.connection import Address
from stagepost.core import types
from stagepost.core.errors import RefusedDataError, StagepostError, TransientError
from stagepost.core.names import digest
from stagepost.core.schema import Column, Reference
from stagepost.core.types import Type
from stagepost.databases.base import CatalogueTable, Database, TableName

BUSY_SECONDS = 30
# A result's types are inferred from its first batch, so catalogue and bookkeeping queries get one batch.
_ONE_BATCH = 1 << 16
_KINDS = (
    (r"bool|^bit$", types.BOOL),
    (r"datetimeoffset|timestamptz|with time zone", types.TIMESTAMPTZ),
    (r"datetime|timestamp", types.TIMESTAMP),
    (r"^date$", types.DATE),
    (r"^time$", types.TIME),
    (r"^(tiny|small|medium|big|unsigned big )?int(eger|\d+)?\b", types.BIGINT),
    (r"real|floa|doub|^numeric$|^decimal$|^number$", types.FLOAT),
    (r"money", Type("decimal", 19, 4)),
    (r"blob|binary|image|bytea|hierarchyid|geography|geometry", types.BINARY),
)


def logical_type(declared: str) -> Type:
    """SQLite accepts any word as a type. One that is not known here is text, which loses nothing."""
    name, _, arguments = declared.lower().partition("(")
    name, sizes = name.strip(), [int(size) for size in re.findall(r"\d+", arguments)]
    if sizes and re.match("dec|num", name):
        precision, scale = [*sizes, 0][:2]
        return Type("decimal", precision, scale) if scale <= precision <= types.MAX_PRECISION else types.TEXT
    if sizes and sizes[0] and "char" in name:
        return Type("varchar", sizes[0])
    return next((logical for pattern, logical in _KINDS if re.search(pattern, name)), types.TEXT)


def affinity(declared: str) -> str:
    """How SQLite converts a value on its way into a column, by the rules of its manual."""
    rules = (("int", "integer"), ("char|clob|text", "text"), ("blob|^$", "blob"), ("real|floa|doub", "real"))
    return next((result for pattern, result in rules if re.search(pattern, declared.lower())), "numeric")


def file_mark(address: Address) -> str | None:
    """A text that differs after any later change to the file, or None where that is not certain."""
    path = Path(address.database).resolve()
    try:
        found, log = path.stat(), path.with_name(f"{path.name}-wal")
        # A change within one tick of the file system's clock would leave the same time behind, and so can any
        # change on Windows, which may put off setting the time while a writer has the file open.
        tick = 2.0 if found.st_mtime_ns % 10**9 == 0 else 0.1
        if sys.platform == "win32" or (log.exists() and log.stat().st_size) or time.time() - found.st_mtime < tick:
            return None
    except OSError:
        return None
    return digest(repr((found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino)), 32)


def _lean(values: pa.Array) -> pa.Array:
    """Without its map of nulls if it has none. DuckDB always sends one, and the driver would look each value up."""
    if values.null_count:
        return values
    return pa.Array.from_buffers(values.type, len(values), [None, *values.buffers()[1:]], 0, values.offset)


class SQLite(Database):
    _connection: adbc.AdbcConnection | None = None

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return list(zip(*(column.to_pylist() for column in self.arrow(sql, _ONE_BATCH).columns), strict=True))

    def arrow(self, sql: str, batch_rows: int) -> pa.Table:
        with self.stream(sql, batch_rows) as reader:
            return reader.read_all()

    @contextmanager
    def stream(self, sql: str, batch_rows: int) -> Iterator[pa.RecordBatchReader]:
        with self._statement(sql) as statement:
            statement.set_options(**{"adbc.sqlite.query.batch_rows": str(batch_rows)})
            handle, _ = statement.execute_query()
            with pa.RecordBatchReader._import_from_c(handle.address) as reader:
                yield reader

    def execute(self, sql: str) -> int:
        with self._statement(sql) as statement:
            return int(statement.execute_update())

    def execute_many(self, sql: str, parameters: pa.RecordBatch) -> int:
        """Runs the statement once for each row of parameters, and returns the number of rows that changed."""
        with self._statement(sql) as statement:
            lean = pa.RecordBatch.from_arrays([*map(_lean, parameters.columns)], schema=parameters.schema)
            statement.bind(*reversed(lean.__arrow_c_array__()))
            return int(statement.execute_update())

    def tables(self) -> list[TableName]:
        listed = self.rows(
            "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual') "
            "AND substr(name, 1, 7) <> 'sqlite_' ORDER BY name"
        )
        return [TableName("", name) for (name,) in listed]

    def describe(self, table: TableName) -> CatalogueTable | None:
        name = self.literal(table.name)
        # pragma_table_list would look at every table.
        found = self.rows(
            "SELECT name, type FROM (SELECT * FROM sqlite_temp_schema UNION ALL SELECT * FROM sqlite_schema) "
            f"WHERE name = {name} COLLATE NOCASE AND type IN ('table', 'view')"
        )
        if not found:
            return None
        listed = self.rows(
            f'SELECT name, type, "notnull", pk, dflt_value IS NOT NULL OR hidden > 1 FROM pragma_table_xinfo({name}) '
            "WHERE hidden <> 1 ORDER BY cid"
        )
        key = tuple(row[0] for row in sorted(listed, key=lambda row: row[3]) if row[3])
        links = self.rows(f'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list({name}) ORDER BY id, seq')
        references = [list(parts) for _, parts in groupby(links, key=lambda link: link[0])]
        return CatalogueTable(
            name=TableName("", found[0][0]),
            columns=tuple(Column(row[0], logical_type(row[1]), bool(row[2]), native=row[1]) for row in listed),
            key=key,
            references=tuple(
                Reference(tuple(part[2] for part in parts), parts[0][1], tuple(part[3] for part in parts if part[3]))
                for parts in references
            ),
            is_view=found[0][1] == "view",
            self_filled=frozenset(
                row[0] for row in listed if row[4] or (key == (row[0],) and row[1].upper() == "INTEGER")
            ),
        )

    def parse_name(self, text: str) -> TableName:
        return TableName("", text)

    def quote(self, name: str) -> str:
        # SQLite takes an unknown name in double quotes for a string; in backticks it is an error.
        return "`" + name.replace("`", "``") + "`"

    def text_literal(self, text: str) -> str:
        if "\0" in text:
            return f"CAST({self.binary_literal(text.encode('utf-8'))} AS TEXT)"
        return super().text_literal(text)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(adbc.Error):
                connection.close()
                self._database.close()

    def _connect(self) -> adbc.AdbcConnection:
        path = Path(self.address.database)
        if self.writable:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.is_file():
            raise StagepostError(f"There is no SQLite file at {path}. Check the URL.")
        self._database = adbc_driver_sqlite.connect(f"{path.as_uri()}?mode={'rwc' if self.writable else 'ro'}")
        self._connection = adbc.AdbcConnection(self._database)
        self.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")
        if self.writable and self.rows("PRAGMA journal_mode") == [("wal",)]:
            # A power cut may then lose the last commits but never damages the file, and the next run sends them again.
            self.execute("PRAGMA synchronous = NORMAL")
        return self._connection

    @contextmanager
    def _statement(self, sql: str) -> Iterator[adbc.AdbcStatement]:
        try:
            with adbc.AdbcStatement(self._connection or self._connect()) as statement:
                statement.set_sql_query(sql)
                yield statement
        except (adbc.Error, pa.ArrowException) as error:
            raise self._translate(error) from error

    def _translate(self, error: Exception) -> StagepostError:
        lines = str(error).strip().splitlines() or [""]
        reason = re.sub(r"^(\w+: )?(\[SQLite\] )?([Ff]ailed to [\w ]+: )?", "", lines[0]).rstrip(".")
        message = f"SQLite file {self.address.database}: {reason}."
        if re.search("locked|busy", reason):
            return TransientError(f"{message} Close the program that is using it.")
        if "disk I/O error" in reason:
            return StagepostError(f"{message} Most often the disk is full. Free some space and run it again.")
        if re.search("constraint failed|datatype mismatch|cannot store|too big", reason):
            return RefusedDataError(message)
        return StagepostError(message)
