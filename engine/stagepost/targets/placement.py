"""A table as it lies in a target: its real names and types, and what those can't hold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from stagepost.core.schema import Column, Layout, Rule
from stagepost.databases.base import TableName
from stagepost.staging.delta import Action


@dataclass(frozen=True)
class Placed:
    column: Column
    """The column as the layout has it."""
    name: str
    held: Column
    """What the target's column holds. `native` is its type in the target's words."""
    value: str
    """DuckDB SQL over a staged row that gives the value in `held`'s logical type."""


@dataclass(frozen=True)
class Placement:
    layout: Layout
    table: TableName
    columns: tuple[Placed, ...]
    """The layout's columns and stamps that the target has."""
    ours: bool
    """Whether Stagepost created the table, and so may alter it."""
    has_children: bool = False
    limits: tuple[Rule, ...] = ()
    notes: tuple[str, ...] = ()

    def placed(self, name: str) -> Placed | None:
        return next((placed for placed in self.columns if placed.column.name == name), None)

    def pick(self, names: tuple[str, ...]) -> tuple[Placed, ...]:
        by_name = {placed.column.name: placed for placed in self.columns}
        return tuple(by_name[name] for name in names if name in by_name)


@dataclass(frozen=True)
class Step:
    """One change to one table. Where `current` is set, an update matches only rows in which that column is true."""

    placement: Placement
    action: Action
    values: tuple[Placed, ...]
    match: tuple[Placed, ...]
    current: Placed | None
    affects: int
    """How many rows of the target it must match."""
    read: Callable[[list[str]], Iterator[pa.RecordBatch]]
    """Streams the step's rows, as one column for each DuckDB expression given. Read one step at a time."""
    row_bytes: int = 0
    constant: tuple[Placed, ...] = ()
    """Those of `values` that are the same in every row."""

    @property
    def columns(self) -> tuple[Placed, ...]:
        return tuple(dict.fromkeys(self.values + self.match))


@dataclass(frozen=True)
class Delivery:
    """A batch for a table and its child tables, with the publisher's own parts of the transaction."""

    placements: tuple[Placement, ...]
    steps: tuple[Step, ...]
    replaces: bool
    """Whether the tables are emptied before the steps."""
    is_new: bool
    """Whether the tables are ours and hold nothing yet, so that they still lack their indexes."""
    claim: Callable[[], None]
    """Checks that the table still holds the batch we think, and sets the new one. First in the transaction."""
    record: Callable[[], None]
    """Writes the bookkeeping. Last in the transaction."""
    remakes: bool = False
    """Whether its one table has another shape now, and so is dropped and created in the same step."""
