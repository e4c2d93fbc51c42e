"""One connection to a database, and the facts about its dialect that sources and targets share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any, Generic, TypeVar

from stagepost.contract.connection import Address
from stagepost.core.names import identifier, string
from stagepost.core.schema import Column, Reference


@dataclass(frozen=True)
class TableName:
    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


@dataclass(frozen=True)
class CatalogueTable:
    name: TableName
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    references: tuple[Reference, ...] = ()
    is_view: bool = False
    self_filled: frozenset[str] = frozenset()
    """Columns that an INSERT may leave out: they have a default, count up or are computed."""


class Database(ABC):
    """It connects on first use, commits each statement outside an explicit transaction, and serves one thread.

    Every driver error leaves it as a StagepostError of one plain sentence: TransientError where a retry may help,
    RefusedDataError where the server refused values.
    """

    def __init__(self, address: Address, *, writable: bool = False) -> None:
        self.address = address
        self.writable = writable

    @abstractmethod
    def rows(self, sql: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def execute(self, sql: str) -> int:
        """Runs one statement, and returns the number of rows that it matched."""

    @abstractmethod
    def tables(self) -> list[TableName]:
        """The user's tables, without views or the server's own."""

    @abstractmethod
    def describe(self, table: TableName) -> CatalogueTable | None:
        """A table or view with its logical types. An empty schema is the connection's default one."""

    @abstractmethod
    def close(self) -> None:
        """Ends the connection and any open transaction. The next use connects again."""

    def parse_name(self, text: str) -> TableName:
        """The table that `from` names."""
        schema, _, name = text.partition(".") if "." in text else ("", "", text)
        return TableName(schema, name)

    def quote(self, name: str) -> str:
        return identifier(name)

    def qualified(self, table: TableName) -> str:
        return ".".join(self.quote(part) for part in (table.schema, table.name) if part)

    def literal(self, value: object) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, bool):
            return str(int(value))
        if isinstance(value, str):
            return self.text_literal(value)
        if isinstance(value, bytes):
            return self.binary_literal(value)
        if isinstance(value, datetime | date | time):
            return self.text_literal(str(value))
        return str(value)

    def text_literal(self, text: str) -> str:
        return string(text)

    def binary_literal(self, value: bytes) -> str:
        return f"X'{value.hex()}'"


D = TypeVar("D", bound=Database)


class Pool(Generic[D]):
    """Lends connections to threads. One that saw an error is closed, so that it starts afresh."""

    def __init__(self, make: Callable[[], D]) -> None:
        self._make = make
        self._idle: list[D] = []

    @contextmanager
    def lend(self) -> Iterator[D]:
        try:
            # The one last used knows the newest tables, which another would have to read from the catalogue.
            database = self._idle.pop()
        except IndexError:
            database = self._make()
        try:
            yield database
        except BaseException:
            database.close()
            raise
        finally:
            self._idle.append(database)

    def close(self) -> None:
        """Closes those that are not lent."""
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
