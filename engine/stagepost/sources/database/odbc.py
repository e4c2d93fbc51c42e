"""Reads any database that has an ODBC driver."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from stagepost.contract.model import TableSpec
from stagepost.core.errors import StagepostError
from stagepost.core.schema import Column
from stagepost.databases.odbc import ODBC, SQL_SERVER, SQLITE
from stagepost.sources.base import Ending, Read, Sink, SourceTable
from stagepost.sources.database.base import DatabaseSource
from stagepost.sources.database.mssql import MSSQLSource
from stagepost.sources.database.odbc_batches import batches

MOST_PARAMETERS = 900
# SQLite's driver cuts integers to 32 bits, floats to 15 digits and text at a NUL, and turns odd values into NULL.
_SQLITE_AS_HEX = "CASE typeof({0}) WHEN 'null' THEN NULL WHEN 'real' THEN hex(quote({0})) ELSE hex({0}) END"


class ODBCSource(DatabaseSource[ODBC]):
    """A data source that turns out to be SQL Server is read as one, since ODBC alone cannot read all of its types."""

    def connect(self) -> ODBC:
        return ODBC(self.address)

    @cached_property
    def _sql_server(self) -> MSSQLSource | None:
        with self.pool.lend() as database:
            if database.product == SQLITE and database.rows("PRAGMA encoding") != [("UTF-8",)]:
                raise StagepostError(f"{self.address} is a SQLite file in UTF-16: read it with a sqlite:/// URL.")
            if database.product != SQL_SERVER:
                return None
            database.close()
        return MSSQLSource(self.address, Path(), self.include, self.exclude)

    def find_tables(self, listed: Mapping[str, TableSpec]) -> dict[str, TableSpec]:
        return self._sql_server.find_tables(listed) if self._sql_server else super().find_tables(listed)

    def describe(self, name: str, spec: TableSpec) -> SourceTable:
        return self._sql_server.describe(name, spec) if self._sql_server else super().describe(name, spec)

    def fingerprint(self, table: SourceTable, columns: tuple[str, ...]) -> tuple[int, int] | None:
        return self._sql_server.fingerprint(table, columns) if self._sql_server else None

    def close(self) -> None:
        if delegate := vars(self).get("_sql_server"):
            delegate.close()
        super().close()

    def describe_query(self, database: ODBC, query: str) -> tuple[Column, ...]:
        return database.describe_result(f"SELECT * FROM (\n{query}\n) source_query WHERE 1 = 0")

    def relation(self, database: ODBC, table: SourceTable) -> str:
        # Oracle allows no AS before a table's alias.
        return (
            f"(\n{table.detail}\n) source_query" if isinstance(table.detail, str) else super().relation(database, table)
        )

    def comparable(self, database: ODBC, column: Column, value: object) -> str:
        """Each dialect has its own literals, and its own ways out of one, so all but whole numbers are parameters."""
        return str(value) if type(value) is int else "?"

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        if self._sql_server:
            return self._sql_server.read(table, request, sink)
        by_name = {column.name: column for column in table.columns}
        columns = [by_name[name] for name in request.columns]
        if sum(map(len, request.keys.values())) > MOST_PARAMETERS:
            request = replace(request, keys={})
        with self.pool.lend() as database:
            as_hex = database.product == SQLITE
            selected = ", ".join((_SQLITE_AS_HEX if as_hex else "{}").format(database.quote(c.name)) for c in columns)
            relation, condition = self.relation(database, table), self.condition(database, table, request)
            sql = f"SELECT {selected} FROM {relation} WHERE {condition}"
            parameters = [str(value) if as_hex else value for value in _parameters(request)]
            with database.stream(sql, request.columns, parameters) as fetch:
                for rows in batches(fetch, request):
                    values = map(_from_hex if as_hex else _received, rows.columns, columns)
                    sink.land(pa.table(list(values), names=rows.column_names))
        return Ending()


def _parameters(request: Read) -> list[object]:
    """The values that `comparable` left out, in the order in which `condition` names them."""
    values = [value for values in request.keys.values() for value in values]
    values += [request.since, request.before] if request.cursor else []
    return [value for value in values if value is not None and type(value) is not int]


def _received(values: pa.ChunkedArray, column: Column) -> pa.ChunkedArray:
    return pc.ascii_lower(values) if column.type.kind == "uuid" and pa.types.is_string(values.type) else values


def _from_hex(values: pa.ChunkedArray, column: Column) -> pa.Array:
    import polars as pl

    content = pl.Series(values.cast(pa.string())).str.decode("hex").to_arrow().cast(pa.large_binary())
    try:
        return content if column.type.kind == "binary" else content.cast(pa.large_string())
    except pa.ArrowInvalid:
        return content
