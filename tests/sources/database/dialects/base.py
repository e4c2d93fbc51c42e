"""What the suite needs from a kind of database. Every other module here has a subclass, which it names DIALECT."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from typing import ClassVar, Self

import pytest


class Dialect:
    """One empty database, which a test fills with a driver of its own and then reads through `url`."""

    types: ClassVar[Mapping[str, str | None]] = {}
    """The native spelling of each logical type that differs; None where there is none. Also `varchar`, `tinyint`."""
    cannot: ClassVar[Mapping[str, str]] = {}
    """The names of tests that this database can't serve, each with the reason."""
    url: str

    @classmethod
    @contextmanager
    def open(cls, request: pytest.FixtureRequest) -> Iterator[Self]:
        raise NotImplementedError

    def execute(self, sql: str) -> None:
        """Runs one statement and commits it."""
        raise NotImplementedError

    def origin(self, table: str) -> str:
        """What a contract writes after `from`."""
        return table

    def table(self, table: str) -> str:
        """The table's name in SQL."""
        return self.quote(table)

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def binary(self, value: bytes) -> str:
        return f"X'{value.hex()}'"

    def literal(self, value: object) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, bytes):
            return self.binary(value)
        if isinstance(value, bool):
            return f"'{int(value)}'"
        if isinstance(value, Decimal):
            return f"{value:f}"
        return self.text(str(value)) if isinstance(value, str | date | time) else repr(value)

    def native(self, logical: str) -> str:
        kind, bracket, size = logical.partition("(")
        native = self.types.get(kind, kind)
        if native is None:
            pytest.skip(f"This database has no {kind}.")
        return native + bracket + size

    def create(
        self, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[object]] = (), key: Sequence[str] = ()
    ) -> None:
        parts = [f"{self.quote(n)} {self.native(t)} {'NOT NULL' if n in key else 'NULL'}" for n, t in columns.items()]
        parts += [f"PRIMARY KEY ({', '.join(map(self.quote, key))})"] if key else []
        self.execute(f"CREATE TABLE {self.table(table)} ({', '.join(parts)})")
        self.insert(table, rows)

    def insert(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        values = [f"({', '.join(map(self.literal, row))})" for row in rows]
        for start in range(0, len(values), 1000):
            self.execute(f"INSERT INTO {self.table(table)} VALUES {', '.join(values[start : start + 1000])}")
