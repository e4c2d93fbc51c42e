"""SQL Server, through mssql-python or, where the address names an ODBC driver, through pyodbc."""

import re
from datetime import date, time
from decimal import Decimal
from itertools import groupby
from typing import Any

import pyarrow as pa

from stagepost.core.schema import Column, Reference, find_column
from stagepost.databases import mssql_types, network
from stagepost.databases.base import CatalogueTable, TableName
from stagepost.databases.odbc_connection import ODBCConnection
from stagepost.databases.odbc_errors import missing_library
from stagepost.databases.odbc_settings import connection_string

LOCK_SECONDS = 300
# Filtered indexes need the ANSI settings, and without ANSI_WARNINGS an INSERT cuts text silently.
SESSION = (
    "SET ANSI_NULLS, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER ON; "
    "SET NUMERIC_ROUNDABORT OFF; SET NOCOUNT OFF; SET XACT_ABORT ON; SET TEXTSIZE 2147483647"
)
_NAME_PART = r"\[(?:[^\]]|\]\])+\]|[^.\[]+"
_TABLES = """SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM INFORMATION_SCHEMA.TABLES
WHERE {condition} ORDER BY TABLE_SCHEMA, TABLE_NAME"""
_COLUMNS = """SELECT COLUMN_NAME, DATA_TYPE, COALESCE(CHARACTER_MAXIMUM_LENGTH, 0), COALESCE(NUMERIC_PRECISION, 0),
    COALESCE(DATETIME_PRECISION, NUMERIC_SCALE, 0), IS_NULLABLE
FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME = {name} ORDER BY ORDINAL_POSITION"""
_TRAITS = """SELECT name, is_hidden, CASE WHEN is_identity = 1 OR is_computed = 1 OR generated_always_type > 0
    OR default_object_id <> 0 OR TYPE_NAME(system_type_id) = 'timestamp' THEN 1 ELSE 0 END
FROM sys.columns WHERE object_id = {id}"""
_KEY = """SELECT COL_NAME(i.object_id, c.column_id) FROM sys.indexes AS i
JOIN sys.index_columns AS c ON c.object_id = i.object_id AND c.index_id = i.index_id
WHERE i.object_id = {id} AND i.is_primary_key = 1 AND c.key_ordinal > 0 ORDER BY c.key_ordinal"""
_REFERENCES = """SELECT constraint_object_id, COL_NAME(parent_object_id, parent_column_id),
    OBJECT_SCHEMA_NAME(referenced_object_id) + '.' + OBJECT_NAME(referenced_object_id),
    COL_NAME(referenced_object_id, referenced_column_id)
FROM sys.foreign_key_columns WHERE parent_object_id = {id} ORDER BY constraint_object_id, constraint_column_id"""


class MSSQL(ODBCConnection):
    @property
    def by_pyodbc(self) -> bool:
        return bool(self.address.driver) or self.address.kind == "odbc"

    def connect(self) -> Any:
        if self.by_pyodbc:
            return super().connect()
        settings = connection_string(self.address)
        try:
            import mssql_python

            # A pooled connection would keep its locks after it was closed.
            mssql_python.pooling(enabled=False)
            return mssql_python.connect(settings, autocommit=True, timeout=network.CONNECT_SECONDS)
        except (ImportError, RuntimeError) as error:
            # Its own copy of the ODBC driver is loaded on the first connection.
            if isinstance(error, ImportError) or re.search("load|shared object", str(error)):
                raise missing_library(error) from error
            raise network.server_said(self.address, str(error)) from error

    def set_up(self) -> None:
        self.execute(f"{SESSION}; SET LOCK_TIMEOUT {LOCK_SECONDS * 1000}")

    def fetch_columns(self, cursor: Any, size: int) -> list[pa.Array]:
        # Not arrow_reader: its batch size is fixed, and it ends without an error if it is collected early.
        return super().fetch_columns(cursor, size) if self.by_pyodbc else list(cursor.arrow_batch(size).columns)

    def tables(self) -> list[TableName]:
        users = (
            "TABLE_TYPE = 'BASE TABLE' AND TABLE_NAME <> 'sysdiagrams' "
            "AND COALESCE(OBJECTPROPERTY("
            "OBJECT_ID(QUOTENAME(TABLE_SCHEMA) + '.' + QUOTENAME(TABLE_NAME)), 'IsMSShipped'), 0) = 0"
        )
        return [TableName(row[0], row[1]) for row in self.rows(_TABLES.format(condition=users))]

    def describe(self, table: TableName) -> CatalogueTable | None:
        wanted = self.object_id(table)
        condition = f"TABLE_SCHEMA = OBJECT_SCHEMA_NAME({wanted}) AND TABLE_NAME = OBJECT_NAME({wanted})"
        found = self.rows(_TABLES.format(condition=condition))
        if not found and "." in table.name and not self.writable:
            # A listed table whose schema has a dot in its name.
            found = self.rows(_TABLES.format(condition=f"TABLE_SCHEMA + '.' + TABLE_NAME = {self.literal(str(table))}"))
        if not found:
            return None
        schema, name, kind = found[0]
        object_id = self.object_id(TableName(schema, name))
        traits = self.rows(_TRAITS.format(id=object_id))
        hidden = {row[0] for row in traits if row[1]}
        listed = self.rows(_COLUMNS.format(schema=self.literal(schema), name=self.literal(name)))
        columns = tuple(mssql_types.column(*row[:5], required=row[5] == "NO") for row in listed if row[0] not in hidden)

        def spelt(name: str) -> str:
            return column.name if (column := find_column(columns, name)) else name

        links = [list(rows) for _, rows in groupby(self.rows(_REFERENCES.format(id=object_id)), lambda row: row[0])]
        return CatalogueTable(
            name=TableName(schema, name),
            columns=columns,
            key=tuple(spelt(row[0]) for row in self.rows(_KEY.format(id=object_id))),
            references=tuple(
                Reference(tuple(spelt(row[1]) for row in rows), rows[0][2] or "", tuple(row[3] for row in rows))
                for rows in links
            ),
            is_view=kind == "VIEW",
            self_filled=frozenset(spelt(row[0]) for row in traits if row[2]),
        )

    def describe_result(self, sql: str) -> tuple[Column, ...]:
        """The columns that a SELECT would give. It is not run."""
        columns = []
        for row in self.rows(f"EXEC sp_describe_first_result_set {self._quoted_text(sql)}"):
            name, (type_name, size, precision, scale) = row[2], row[5:9]
            base = (type_name or "").partition("(")[0]
            length = size // 2 if base in ("nchar", "nvarchar") else size
            columns.append(mssql_types.column(name, base, length, precision, scale))
        return tuple(columns)

    def object_id(self, table: TableName) -> str:
        """SQL that gives the table's id, or NULL."""
        return f"OBJECT_ID({self.literal(self.qualified(table))})"

    def parse_name(self, text: str) -> TableName:
        match = re.fullmatch(rf"(?:({_NAME_PART})\.)?({_NAME_PART})", text)
        if not match:
            return super().parse_name(text)
        parts = [part[1:-1].replace("]]", "]") if part.startswith("[") else part for part in match.groups("")]
        return TableName(*parts)

    def literal(self, value: object) -> str:
        if isinstance(value, date | time):
            return mssql_types.clock_literal(value)
        if isinstance(value, float):
            return f"CAST('{value!r}' AS float)"
        return f"{value:f}" if isinstance(value, Decimal) else super().literal(value)

    def text_literal(self, text: str) -> str:
        # Inside one literal, a backslash before a line end joins the lines, and a NUL ends the statement.
        parts = [part for part in re.split(r"(\0)|(?<=\\)(?=[\r\n])", text) if part]
        if len(parts) <= 1 and text != "\0":
            return self._quoted_text(text)
        joined = " + ".join("NCHAR(0)" if part == "\0" else self._quoted_text(part) for part in parts)
        return f"(CAST(N'' AS nvarchar(max)) + {joined})"

    def binary_literal(self, value: bytes) -> str:
        return f"0x{value.hex()}"

    def _quoted_text(self, text: str) -> str:
        return "N" + super().text_literal(text)
