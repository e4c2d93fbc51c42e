"""What the pipeline asks of a source: describe a table, and hand over its rows as Arrow."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from operator import itemgetter
from threading import Event
from typing import Any, Protocol

import pyarrow as pa

from stagepost.contract.model import TableSpec
from stagepost.core.names import nearest
from stagepost.core.schema import Column, Layout, Load


@dataclass(frozen=True)
class SourceTable:
    origin: str
    """What the source calls it: a table, a glob or a path."""
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    default_load: Load = "incremental"
    """The load method where the contract names none and the table has a key."""
    keyless_load: Load = "truncate"
    children: tuple[Layout, ...] = ()
    """Tables unpacked from its items, each after its parent. Their `load` is set by the pipeline."""
    sightings: bool = False
    """Whether `upsert` adds first_seen and last_seen."""
    indexed: bool = True
    as_typed_by_people: bool = False
    """The cells are text from a file: trim them, take an empty one for NULL, and accept the usual spellings."""
    rejects_expected: bool = False
    """Whether a run with rejects still succeeds."""
    guarded: bool = True
    """Whether retiring most of its rows needs --force."""
    rereadable: bool = False
    """Whether `read` honours `columns`, `keys` and `before`, so that a cursor can be checked by a scan of the keys."""
    version: str | None = None
    """Where the source can tell cheaply: a text that changes whenever the rows may have. Equal text skips the read."""
    notes: tuple[str, ...] = ()
    detail: Any = None
    """The source's own, passed back to it."""


class Pace(Protocol):
    """A limit on how often a source may be asked."""

    def take_turn(self, stop: Event) -> None:
        """Returns when the next request may go, or raises StoppedError."""

    def pause(self, seconds: float) -> None: ...


@dataclass(frozen=True)
class Read:
    """Which rows are wanted. Names are the source's own."""

    columns: tuple[str, ...]
    chunksize: int
    stop: Event
    """Once it is set, raise StoppedError or end with a partial extract."""
    cursor: str | None = None
    since: object = None
    """Only rows whose cursor is at least this value, or NULL."""
    before: object = None
    """Only the rows that `since` with this value leaves out."""
    keys: Mapping[str, Sequence[object]] = field(default_factory=dict)
    """Only rows in which each of these columns holds one of its values, which may include None."""
    marked: tuple[str, ...] = ()
    """A source that has a `fingerprint` adds the column MARK: each row's checksum over these columns."""
    memory: Any = None
    """`Ending.memory` of the last committed read."""
    full: bool = False
    """Start from the beginning, whatever `memory` says about resuming."""
    has_rejects: bool = False
    """Whether rows stand rejected. They must be read again, so a shortcut kept in `memory` will not do."""
    share: Any = None
    """The source's own: which of the rows fall to a part of a Split."""
    pace: Pace | None = None
    """For a part of a Split: stands in for its `pace`."""


@dataclass(frozen=True)
class Ending:
    """How a read ended. A source that can keep nothing of a failed read raises instead."""

    complete: bool = True
    """Whether every wanted row was read. Only then may a row that is absent be retired."""
    error: str | None = None
    """Fails the table after the rows that were read have been published."""
    memory: Any = None
    """JSON data, committed with the rows: a token to resume from, or the files loaded so far."""
    is_reshaped: bool = False
    """Whether items may be held that were unpacked by another shape, and so lack child rows or values."""
    table: SourceTable | None = None
    """The table's shape, where the data has added to what was described."""
    notes: tuple[str, ...] = ()
    counters: Mapping[str, int] = field(default_factory=dict)
    """Further figures for the summary, such as pages."""


class Sink(Protocol):
    """Where a source puts its rows. Any thread may call it, and it blocks while it writes."""

    def land(self, rows: pa.Table, children: Mapping[str, pa.Table] | None = None) -> None:
        """Takes a batch of rows, and those of their child tables by name.

        A column may come in any Arrow type, which may differ between batches, and may be absent. Send a value that is
        in doubt as text: validation converts exactly, or rejects the row with that text.

        Optional columns, from core.names: FILE and LINE say where a row stands, and REJECT names a rule that it has
        already failed, with its whole text in TEXT_OF_ROW. Each child row has ROW, the position in `rows` of the item
        that it belongs to.
        """

    def expect(self, total: int | None, detail: str = "") -> None:
        """Tells the progress display roughly how many rows there are, and where the read stands."""


Part = Callable[[Read, Sink], Ending]


@dataclass(frozen=True)
class Split:
    """A read as parts for other processes. Each can be pickled and run twice, and each row is in exactly one."""

    parts: Sequence[Part]
    """In the order of their rows."""
    join: Callable[[Sequence[Ending]], Ending | None] = itemgetter(0)
    """How the whole read ended; None if the parts do not fit together, so that it must be read in one piece."""
    pace: Pace | None = None
    """The limit that all parts share with this process."""


def near_misses(unmatched: Iterable[str], read: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Notes for the tables that an `exclude` pattern was probably meant for. One whose table has gone is no error."""
    return {
        name: (f"`exclude` has '{pattern}', which matches nothing. If it means this table, write '{name}'.",)
        for pattern in unmatched
        if (name := nearest(pattern, read))
    }


class Source(ABC):
    """Several threads use one source at once, each for a table of its own."""

    identity: str
    """Where the rows come from, free of secrets and of the project's path. When it changes, all is read again."""

    side_by_side = 0
    """How many tables to read at once, where that should not follow the number of cores."""

    def find_tables(self, listed: Mapping[str, TableSpec]) -> dict[str, TableSpec]:
        """The tables to load: the listed ones, and any that the source's own settings find."""
        return dict(listed)

    @abstractmethod
    def describe(self, name: str, spec: TableSpec) -> SourceTable: ...

    @abstractmethod
    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending: ...

    def split(self, table: SourceTable, request: Read, most: int) -> AbstractContextManager[Split | None]:
        """The read in at most that many parts, open while they run; None if only this process has the rows."""
        return nullcontext()

    def fingerprint(self, table: SourceTable, columns: tuple[str, ...]) -> tuple[int, int] | None:
        """The table's row count and the sum of its MARKs over `columns`; None where a scan costs no more."""
        return None

    def close(self) -> None:
        return None
