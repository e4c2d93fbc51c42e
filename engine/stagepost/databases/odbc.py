"""Any database that has an ODBC driver, known only through ODBC's catalogue functions."""

from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from typing import Any
from uuid import UUID

from stagepost.core import types
from stagepost.core.schema import Column, Reference
from stagepost.core.types import Type
from stagepost.databases.base import CatalogueTable, TableName
from stagepost.databases.odbc_connection import ODBCConnection

SQL_SERVER = "Microsoft SQL Server"
SQLITE = "SQLite"
_DBMS_NAME, _QUOTE_CHARACTER = 17, 29
_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog", "sys", "syscat", "sysibm")
_WHOLE_NUMBERS = {-6: types.SMALLINT, 5: types.SMALLINT, 4: types.INT, -5: types.BIGINT}
_WIDER = {types.SMALLINT: types.INT, types.INT: types.BIGINT, types.BIGINT: Type("decimal", 20)}
_DECIMALS = (2, 3)
_BY_SQL_TYPE = {
    -7: types.BOOL,
    **dict.fromkeys((6, 7, 8), types.FLOAT),
    **dict.fromkeys((9, 91), types.DATE),
    **dict.fromkeys((10, 92), types.TIME),
    **dict.fromkeys((11, 93), types.TIMESTAMP),
    **dict.fromkeys((-2, -3, -4), types.BINARY),
    -11: types.UUID,
}
_BY_PYTHON_TYPE = {
    bool: types.BOOL,
    int: types.BIGINT,
    float: types.FLOAT,
    date: types.DATE,
    time: types.TIME,
    datetime: types.TIMESTAMP,
    bytes: types.BINARY,
    bytearray: types.BINARY,
    UUID: types.UUID,
}


def logical_type(sql_type: int, type_name: str, size: int | None, digits: int | None) -> Type:
    """Text has no length here, since drivers invent one for a column that has none."""
    if sql_type in _WHOLE_NUMBERS:
        return _WIDER[_WHOLE_NUMBERS[sql_type]] if "unsigned" in type_name.lower() else _WHOLE_NUMBERS[sql_type]
    return _decimal(size, digits) if sql_type in _DECIMALS else _BY_SQL_TYPE.get(sql_type, types.TEXT)


def _decimal(precision: int | None, scale: int | None) -> Type:
    if precision and scale is not None and 0 <= scale <= precision <= types.MAX_PRECISION:
        return Type("decimal", precision, scale)
    return types.TEXT


class ODBC(ODBCConnection):
    @cached_property
    def product(self) -> str:
        return self._info(_DBMS_NAME)

    @cached_property
    def _quote_character(self) -> str:
        return self._info(_QUOTE_CHARACTER).strip()

    def tables(self) -> list[TableName]:
        return [name for name, kind in self._listed() if kind == "TABLE" and name.schema.lower() not in _SYSTEM_SCHEMAS]

    def describe(self, table: TableName) -> CatalogueTable | None:
        found = self._find(table)
        if found is None:
            return None
        name, kind = found
        schema = name.schema or None
        # To the driver these names are patterns, in which _ stands for any character.
        listed = self._catalogue("columns", table=name.name.replace("\\", "_"), schema=schema)
        listed = [row for row in listed if TableName(row[1] or "", row[2]) == name]
        links = self._catalogue("foreignKeys", foreignTable=name.name, foreignSchema=schema)
        return CatalogueTable(
            name=name,
            columns=tuple(Column(row[3], self._type(row), row[10] == 0, native=row[5] or "") for row in listed),
            key=self._key(name),
            references=_references(links),
            is_view=kind == "VIEW",
        )

    def describe_result(self, sql: str) -> tuple[Column, ...]:
        with self.cursor() as cursor:
            self.send(cursor, sql)
            return tuple(
                Column(name, _decimal(size, scale) if kind is Decimal else _BY_PYTHON_TYPE.get(kind, types.TEXT))
                for name, kind, _, _, size, scale, _ in cursor.description
            )

    def quote(self, name: str) -> str:
        mark = self._quote_character or '"'
        return mark + name.replace(mark, mark * 2) + mark

    def _key(self, table: TableName) -> tuple[str, ...]:
        if self.product == SQLITE:
            # Its driver numbers a key's columns in the table's order.
            listed = self.rows(f"SELECT name FROM pragma_table_info({self.literal(table.name)}) WHERE pk ORDER BY pk")
            return tuple(name for (name,) in listed)
        listed = self._catalogue("primaryKeys", table=table.name, schema=table.schema or None)
        return tuple(row[3] for row in sorted(listed, key=lambda row: row[4]))

    def _type(self, row: tuple[Any, ...]) -> Type:
        if self.product == SQLITE:
            from stagepost.databases import sqlite

            return sqlite.logical_type(row[5] or "")
        return logical_type(row[4], row[5] or "", row[6], row[8])

    def _find(self, table: TableName) -> tuple[TableName, str] | None:
        """The table of that name in any letter case, unless several fit equally well."""
        alike = [
            (name, kind)
            for name, kind in self._listed()
            if name.name.casefold() == table.name.casefold() and table.schema.casefold() in ("", name.schema.casefold())
        ]
        best = [entry for entry in alike if entry[0].name == table.name] or alike
        return best[0] if len(best) == 1 else None

    def _listed(self) -> list[tuple[TableName, str]]:
        listed = [(TableName(row[1] or "", row[2]), row[3].removeprefix("BASE ")) for row in self._catalogue("tables")]
        return [entry for entry in listed if not (self.product == SQLITE and entry[0].name.startswith("sqlite_"))]

    def _catalogue(self, function: str, **arguments: str | None) -> list[tuple[Any, ...]]:
        with self.cursor() as cursor:
            try:
                return list(map(tuple, getattr(cursor, function)(**arguments).fetchall()))
            except Exception as error:
                not_supported = error.args[:1] in (("IM001",), ("HYC00",))
                if not_supported and function.endswith("Keys"):
                    return []
                raise

    def _info(self, item: int) -> str:
        with self.cursor() as cursor:
            return str(cursor.connection.getinfo(item))


def _references(links: list[tuple[Any, ...]]) -> tuple[Reference, ...]:
    def constraint(row: tuple[Any, ...]) -> tuple[str, str]:
        # A driver that gives no names lists each constraint's columns together, counting from 1.
        return str(TableName(row[1] or "", row[2])), row[11] or str(links.index(row) - row[8])

    groups = groupby(sorted(links, key=lambda row: (constraint(row), row[8])), constraint)
    return tuple(
        Reference(tuple(row[7] for row in rows), table, tuple(row[3] for row in rows if row[3]))
        for (table, _), group in groups
        for rows in [list(group)]
    )
