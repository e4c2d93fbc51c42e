"""What SQL Server's drivers and every other ODBC driver share: statements and batches of rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import pyarrow as pa

from stagepost.databases import network
from stagepost.databases.base import Database
from stagepost.databases.odbc_errors import missing_library, translate
from stagepost.databases.odbc_settings import connection_string, is_freetds

Fetch = Callable[[int], pa.Table]
"""Returns up to that many further rows of a result, and none at its end."""


class ODBCConnection(Database):
    _connection: Any = None

    def connect(self) -> Any:
        """A new DB-API connection that commits each statement."""
        try:
            import pyodbc
        except ImportError as error:
            raise missing_library(error) from error
        # A pooled connection would keep its transaction and its locks after it was closed.
        pyodbc.pooling = False
        connect = partial(pyodbc.connect, autocommit=True, timeout=network.CONNECT_SECONDS)
        if is_freetds(self.address) and "}" in self.address.pwd and "};" not in self.address.pwd:
            # Before 1.4 it takes a doubled brace for two, and it tells its version only after the login.
            with suppress(pyodbc.Error):
                return connect(connection_string(self.address, doubled=False))
        return connect(connection_string(self.address))

    def set_up(self) -> None:
        """Runs once on each new connection."""

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        found: list[tuple[Any, ...]] = []
        with self.cursor() as cursor:
            for _ in self.results(cursor, sql):
                if cursor.description:
                    found = list(map(tuple, cursor.fetchall()))
        return found

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> int:
        with self.cursor() as cursor:
            counts = [cursor.rowcount for _ in self.results(cursor, sql, parameters)]
        # A trigger's counts come before that of the statement that fired it.
        return max(int(counts[-1]), 0)

    def results(self, cursor: Any, sql: str, parameters: Sequence[object] = ()) -> Iterator[None]:
        """Steps through every result: an error in a later one stays hidden until it is reached."""
        self.send(cursor, sql, parameters)
        yield
        while cursor.nextset():
            yield

    def send(self, cursor: Any, sql: str, parameters: Sequence[object] = ()) -> None:
        cursor.execute(sql, *([parameters] if parameters else []))

    @contextmanager
    def stream(self, sql: str, names: Sequence[str], parameters: Sequence[object] = ()) -> Iterator[Fetch]:
        """The server sends rows only as fast as they are fetched, so memory follows the size of a batch."""

        def fetch(size: int) -> pa.Table:
            with self.translated():
                return pa.table(self.fetch_columns(cursor, size) or [pa.nulls(0)] * len(names), names=list(names))

        with self.translated():
            cursor = self._open().cursor()
        try:
            with self.translated():
                self.send(cursor, sql, parameters)
            yield fetch
        finally:
            with suppress(Exception):
                cursor.close()

    def fetch_columns(self, cursor: Any, size: int) -> list[pa.Array]:
        return [_array(values) for values in zip(*cursor.fetchmany(size), strict=True)]

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        with self.translated():
            cursor = self._open().cursor()
            try:
                yield cursor
            finally:
                with suppress(Exception):
                    cursor.close()

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if plain := translate(error, self.address, connecting=self._connection is None):
                raise plain from error
            raise

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(Exception):
                connection.close()

    def _open(self) -> Any:
        if self._connection is None:
            self._connection = self.connect()
            self.set_up()
        return self._connection


def _array(values: tuple[Any, ...]) -> pa.Array:
    """Values that no one Arrow type holds go on as text, for validation to convert exactly or to reject."""
    try:
        array = pa.array(values)
        if not pa.types.is_decimal256(array.type):
            return array
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    return pa.array([None if value is None else str(value) for value in values], pa.large_string())
