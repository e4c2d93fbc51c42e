"""The shape of a table, in the terms that sources, the store and targets share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from stagepost.core.names import CURRENT, EXPIRED, FIRST_SEEN, INGESTED, LAST_SEEN
from stagepost.core.types import BOOL, TIMESTAMP, Type

Load = Literal["incremental", "truncate", "append", "upsert"]


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    required: bool = False
    native: str = ""
    """The type as a database's catalogue spells it."""
    compared: bool = True
    """False where a difference in this column alone makes no new version."""
    path: str = ""
    """Where in a JSON item the value is found."""


@dataclass(frozen=True)
class Reference:
    """A foreign key: `columns` hold the values of `to` in `table`."""

    columns: tuple[str, ...]
    table: str
    to: tuple[str, ...]


@dataclass(frozen=True)
class Rule:
    """A name, and the DuckDB condition that is true for a row that breaks the rule."""

    name: str
    broken: str


@dataclass(frozen=True)
class Layout:
    """A table as the store keeps it and a target receives it."""

    name: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    load: Load = "truncate"
    references: tuple[Reference, ...] = ()
    parent: str | None = None
    """Set for a child table. Its key starts with the key of its parent, and its rows come and go with the item."""
    sightings: bool = False
    """Whether the table says when each key was first and last seen."""
    indexed: bool = True
    """False leaves out every index that loading does not need."""
    path: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def stamps(self) -> tuple[Column, ...]:
        """The columns that the load method adds."""
        ingested, current = Column(INGESTED, TIMESTAMP, required=True), Column(CURRENT, BOOL, required=True)
        if self.parent:
            return (ingested,) if self.load == "incremental" else ()
        if self.load == "incremental":
            return ingested, Column(EXPIRED, TIMESTAMP), current
        if self.load == "truncate":
            return ingested, current
        return (Column(FIRST_SEEN, TIMESTAMP), Column(LAST_SEEN, TIMESTAMP)) if self.sightings else ()

    def column(self, name: str) -> Column:
        return next(column for column in self.columns + self.stamps if column.name == name)


def find_column(columns: Iterable[Column], name: str) -> Column | None:
    """The column of that name, in that letter case if there is one and otherwise in any."""
    matches = [column for column in columns if column.name.casefold() == name.casefold()]
    return next((column for column in matches if column.name == name), matches[0] if matches else None)
