"""MySQL and MariaDB through PyMySQL."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from decimal import Decimal
from itertools import groupby
from typing import Any

import pymysql
from pymysql.cursors import Cursor, SSCursor

from stagepost.core.errors import RefusedDataError
from stagepost.core.schema import Column, Reference
from stagepost.databases import network
from stagepost.databases.base import CatalogueTable, Database, TableName
from stagepost.databases.mysql_connection import UNKNOWN_DATABASE, Connection, connect, translate
from stagepost.databases.mysql_types import logical_type, native_type

_SESSION = (
    "SET NAMES utf8mb4, time_zone = '+00:00', sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, "
    "sql_safe_updates = 0, net_write_timeout = 3600"
)
# A user's query keeps the server's syntax. The modes that change values, or refuse to compare them, are left out.
_SYNTAX = ", ".join(
    f"IF(FIND_IN_SET('{mode}', @@sql_mode), '{mode}', NULL)"
    for mode in ("ANSI_QUOTES", "PIPES_AS_CONCAT", "NO_BACKSLASH_ESCAPES")
)
READING = (
    f"{_SESSION}, sql_mode = CONCAT_WS(',', 'ALLOW_INVALID_DATES', {_SYNTAX})",
    "SET SESSION TRANSACTION READ ONLY",
)
WRITING = (
    f"{_SESSION}, sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', sql_notes = 1, "
    "lock_wait_timeout = 60",
    # Without gap locks, tables that load side by side don't deadlock over the bookkeeping.
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
)
_SERVERS_OWN = "'mysql', 'sys', 'information_schema', 'performance_schema'"


class MySQL(Database):
    _connection: Connection | None = None

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def execute(self, sql: str) -> int:
        with self._cursor() as cursor:
            return int(cursor.execute(sql))

    def write(self, sql: str | bytes) -> int:
        """Runs a statement that stores values, and returns the number of rows that it matched."""
        with self._cursor() as cursor:
            return self._unwarned(cursor.execute(sql), cursor.warning_count)

    def load(self, sql: str, data: memoryview) -> int:
        """Runs LOAD DATA LOCAL with `data` for its file."""
        with self._cursor() as cursor:
            return self._unwarned(*cursor.connection.load(sql, data))

    @contextmanager
    def stream(self, sql: str) -> Iterator[Iterator[tuple[Any, ...]]]:
        """The server sends rows only as fast as they are taken."""
        with self._cursor(SSCursor) as cursor:
            cursor.execute(sql)
            try:
                yield iter(cursor.read_next, None)
            finally:
                if cursor._result.unbuffered_active:
                    # PyMySQL would read to the end of the result before it let go.
                    cursor._result.unbuffered_active = False
                    self.close()

    def result_columns(self, sql: str) -> tuple[Column, ...]:
        with self._cursor() as cursor:
            cursor.execute(sql)
            # The DB-API's description has neither the sign of a number nor the character set of a string.
            natives = [(field.name, native_type(field)) for field in cursor._result.fields]
        return tuple(Column(name, logical_type(native), native=native) for name, native in natives)

    @property
    def is_encrypted(self) -> bool:
        return bool(self.rows("SHOW SESSION STATUS LIKE 'Ssl_cipher'")[0][1])

    def tables(self) -> list[TableName]:
        """Those of the connection's database, or of every database where it names none."""
        where = "= DATABASE()" if self.address.database else f"NOT IN ({_SERVERS_OWN})"
        listed = self.rows(
            f"SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema {where} "
            "AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY 1, 2"
        )
        return [TableName("" if self.address.database else schema, name) for schema, name in listed]

    def describe(self, table: TableName) -> CatalogueTable | None:
        where = self.in_catalogue(table)
        found = self.rows(f"SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE {where}")
        if not found:
            return None
        schema, name, kind = next((row for row in found if row[1] == table.name), found[0])
        listed = self._about(
            name,
            "column_name, CONCAT_WS(' character set ', column_type, NULLIF(character_set_name, 'utf8mb4')), "
            "is_nullable = 'NO', NULLIF(column_default, 'NULL') IS NOT NULL "
            f"OR extra REGEXP 'auto_increment|GENERATED' FROM information_schema.columns WHERE {where} "
            "ORDER BY ordinal_position",
        )
        # Unlike the tables of constraints, these two show their rows to a login that may only SELECT.
        key = self._about(
            name,
            f"column_name FROM information_schema.statistics WHERE {where} AND index_name = 'PRIMARY' "
            "ORDER BY seq_in_index",
        )
        links = self._about(
            name,
            "constraint_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name "
            f"FROM information_schema.key_column_usage WHERE {where} AND referenced_table_name IS NOT NULL "
            "ORDER BY constraint_name, ordinal_position",
        )
        columns = tuple(Column(row[0], logical_type(row[1]), bool(row[2]), native=row[1]) for row in listed)
        # The key of a system-versioned table ends in a hidden column. Any other that is hidden from the login voids it.
        parts = tuple(part for (part,) in key if (kind, part) != ("SYSTEM VERSIONED", "row_end"))
        return CatalogueTable(
            name=TableName(schema, name),
            columns=columns,
            key=parts if {column.name for column in columns}.issuperset(parts) else (),
            references=tuple(self._reference(list(link)) for _, link in groupby(links, key=lambda row: row[0])),
            is_view="VIEW" in kind,
            self_filled=frozenset(row[0] for row in listed if row[3]),
        )

    def in_catalogue(self, table: TableName) -> str:
        """The condition that picks a table's rows in information_schema."""
        schema = self.literal(table.schema or self.address.database)
        return f"table_schema = {schema} AND table_name = {self.literal(table.name)}"

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def literal(self, value: object) -> str:
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        # With an exponent, the server would take it for a double.
        return f"{value:f}" if isinstance(value, Decimal) else super().literal(value)

    def text_literal(self, text: str) -> str:
        # What a backslash means depends on sql_mode.
        if "\\" in text or "\0" in text:
            return f"_utf8mb4 {self.binary_literal(text.encode('utf-8'))}"
        return super().text_literal(text)

    def roll_back(self) -> None:
        if self._connection and self._connection.open:
            self.execute("ROLLBACK")

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(pymysql.MySQLError):
                connection.close()

    def _unwarned(self, count: int, warnings: int) -> int:
        """The server cuts, rounds and skips with only a warning, so a warning is a failure."""
        if warnings:
            listed = self.rows("SHOW WARNINGS LIMIT 1")
            raise network.server_said(self.address, listed[0][2] if listed else "it gave a warning", RefusedDataError)
        return count

    def _about(self, table: str, selection: str) -> list[tuple[Any, ...]]:
        """The catalogue may ignore letter case where the server does not, and mix `Item` with `item`."""
        return [row[1:] for row in self.rows(f"SELECT table_name, {selection}") if row[0] == table]

    def _reference(self, parts: list[tuple[Any, ...]]) -> Reference:
        _, _, schema, name, _ = parts[0]
        table = TableName("" if schema == self.address.database else schema, name)
        return Reference(tuple(part[1] for part in parts), str(table), tuple(part[4] for part in parts))

    def _connect(self) -> Connection:
        try:
            self._connection = connect(self.address, self.address.database, writable=self.writable)
        except pymysql.OperationalError as error:
            if not self.writable or error.args[0] != UNKNOWN_DATABASE:
                raise
            # A target's database is created by the first statement that needs it.
            self._connection = connect(self.address, "", writable=True)
        try:
            for statement in WRITING if self.writable else READING:
                self._connection.query(statement)
        except BaseException:
            self.close()
            raise
        return self._connection

    @contextmanager
    def _cursor(self, kind: type[Cursor] = Cursor) -> Iterator[Any]:
        try:
            yield (self._connection or self._connect()).cursor(kind)
        except pymysql.MySQLError as error:
            raise translate(self.address, error) from error
