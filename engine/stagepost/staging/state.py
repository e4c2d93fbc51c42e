"""What the manifest says about a table and its child tables after one batch."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any, Literal, TypeVar, cast
from uuid import uuid4

from pydantic import TypeAdapter

from stagepost.core.clock import now_after
from stagepost.core.schema import Column, Layout

Kind = Literal["versions", "ends", "rejects", "cursor", "sightings"]
T = TypeVar("T")


@dataclass(frozen=True)
class StoredFile:
    table: str
    kind: Kind
    path: str
    """Relative to the store's folder."""
    rows: int
    bytes: int
    sha256: str


@dataclass(frozen=True)
class Origin:
    """What the source last said about the table: enough to run the rules again without it."""

    name: str = ""
    columns: tuple[Column, ...] = ()
    inputs: tuple[tuple[str, str], ...] = ()
    """Each column of the table, and the source column that fills it."""
    as_typed_by_people: bool = False
    rejects_expected: bool = False
    carried: tuple[str, ...] = ()
    """After a replay, the columns that neither source nor contract has any more. It took them as they were held."""
    has_hints: bool = False
    """False for the batches of release 0.1.0, whose raw forms have no hints."""

    @property
    def is_json(self) -> bool:
        return any(column.name == "raw_json" and not column.compared for column in self.columns)

    @property
    def is_from_python(self) -> bool:
        return self.name.startswith("sources[")

    @property
    def telling(self) -> dict[str, str]:
        """The columns whose text tells one raw row from another, with that text's type."""
        names = (column.name for column in self.columns if column.name not in self.carried)
        return dict.fromkeys(["raw_json"] if self.is_json else names, "VARCHAR")


@dataclass(frozen=True)
class State:
    name: str
    layouts: tuple[Layout, ...] = ()
    """The table, then its child tables, each after its parent."""
    batch: int = 0
    batch_id: str = ""
    stamp: datetime | None = None
    files: tuple[StoredFile, ...] = ()
    current_rows: int = 0
    row_bytes: int = 0
    """The widest rows' size in memory, which decides how many are read at a time."""
    base: int = 0
    """A target that holds a batch before this one is filled again, since the versions were renumbered or pruned."""
    displaced: tuple[str, ...] = ()
    """The stores that owned the table before this one."""
    origin: Origin = Origin()
    signature: str = ""
    """A digest of the source's shape and the contract's rules. Shortcuts hold only while it stays the same."""
    identity: str = ""
    """A digest of the cleaning that decides which held row an incoming one is, where absent rows stay."""
    uncleaned: str = ""
    """Where rows that the rules rejected are held as an earlier cleaning left them: a digest of those rules."""
    unfilled: tuple[str, ...] = ()
    """The columns that the source has yet to fill: its last extract lacked them, or a replay has added them since."""
    sent_as: tuple[tuple[str, str], ...] = ()
    """The DuckDB types in which the source's columns arrived, where they are not those of the columns' own types."""
    version: str | None = None
    cursor: str | None = None
    memory: Any = None
    schema_changes: tuple[str, ...] = ()
    is_model: bool = False
    publish: bool = True
    after: tuple[str, ...] = ()
    """The tables that it reads or references."""
    pruned_before: datetime | None = None
    """Versions that ended before this time have been removed."""

    @property
    def layout(self) -> Layout:
        return self.layouts[0]

    @property
    def target_rows(self) -> int:
        """How many rows a target holds of the table."""
        return (
            sum(file.rows for file in self.stored("versions"))
            if self.layout.load == "incremental"
            else self.current_rows
        )

    @property
    def can_be_remade(self) -> bool:
        """Whether building it again from its raw rows would lose nothing that the target holds."""
        return len(self.layouts) == 1 and self.layout.load != "incremental" and not self.layout.sightings

    def next_batch(self) -> "State":
        return replace(self, batch=self.batch + 1, batch_id=uuid4().hex, stamp=now_after(self.stamp), schema_changes=())

    def stored(self, kind: Kind, table: str | None = None) -> tuple[StoredFile, ...]:
        return tuple(file for file in self.files if file.kind == kind and file.table == (table or self.name))

    def files_with(self, kind: Kind, file: StoredFile | None) -> tuple[StoredFile, ...]:
        """The files, with the one of a kind that each batch replaces swapped for `file`."""
        return tuple(kept for kept in self.files if kept.kind != kind) + ((file,) if file else ())


def to_json(value: Any) -> str:
    return _adapter(value.__class__).dump_json(value, exclude_defaults=True).decode("utf-8")


def from_json(kind: type[T], text: str) -> T:
    value: T = _adapter(cast(Any, kind)).validate_json(text)
    return value


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
