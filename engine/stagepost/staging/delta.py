"""The change set that takes a target from the batch it holds to the newest one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import pyarrow as pa

from stagepost.core.names import CURRENT, EXPIRED, FIRST_SEEN, INGESTED, LAST_SEEN, identifier, string
from stagepost.core.schema import Layout
from stagepost.staging.key_order import in_order, is_worth_sorting
from stagepost.staging.sqlfiles import column_list
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace

Action = Literal["insert", "update", "delete"]
STAMPS = {
    INGESTED: "_sp_at",
    EXPIRED: "_sp_ended_at",
    CURRENT: "_sp_current",
    FIRST_SEEN: "_sp_first_seen",
    LAST_SEEN: "_sp_last_seen",
}


@dataclass(frozen=True)
class Change:
    """Rows to insert, or rows to update or delete by `match`. In a table with history, only current rows match."""

    layout: Layout
    action: Action
    values: tuple[str, ...]
    match: tuple[str, ...]
    select: str
    affects: int
    """How many rows of the target it must touch. A delete may match several with one row of its own."""
    row_bytes: int | None = None
    """The size of its rows, where that is known to be less than the state says."""
    constant: tuple[str, ...] = ()
    """Stamps that are the same in all its rows."""


@dataclass(frozen=True)
class ChangeSet:
    work: Workspace
    state: State
    changes: tuple[Change, ...]
    replaces: bool
    """Whether the tables are emptied first."""
    changed_rows: int
    """How many of its rows are new, changed or deleted."""
    target_rows: int
    """How many rows the target holds of the table afterwards."""
    keeps_order: bool = field(default=False, kw_only=True)
    """Whether rows are inserted in the order that they were read in. Otherwise any order that is quick will do."""
    sorting_bytes: int = field(default=0, kw_only=True)
    """The memory for a sort. With none, as when the rows only go to the store, they come as they are."""

    def read(self, change: Change, expressions: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Streams a change's rows, as one column for each expression: c0, c1 and so on."""
        columns = ", ".join(map("{} AS {}".format, expressions, numbered(expressions)))
        width, parts = change.row_bytes or self.state.row_bytes, [change.select]
        if self.sorting_bytes and (order := self._order(change, width)):
            parts = in_order(self.work, change.select, order, change.affects, width, self.sorting_bytes)
        for rows in parts:
            yield from self.work.batches_in_order(f"SELECT {columns} FROM (\n{rows}\n)", width)

    def _order(self, change: Change, width: int) -> tuple[str, ...]:
        if self.keeps_order:
            return ("_sp_id",) if change.action == "insert" else ()
        key = change.match or change.layout.key
        return key if is_worth_sorting(self.work, change.select, key, change.affects, width) else ()


def numbered(expressions: Sequence[str]) -> list[str]:
    return [f"c{number}" for number in range(len(expressions))]


def change_set(work: Workspace, state: State, held: int, held_stamp: datetime | None) -> ChangeSet:
    """`held` is the batch that the target has; 0 sends everything."""
    layout = state.layout
    gone = 0
    work.set(first_unsent=held + 1)
    if held and state.stored("ends"):
        work.open(state)
        gone = work.table("gone", work.sql("publish/gone.sql", key=layout.key))
        if gone and not layout.key:
            return change_set(work, state, 0, None)
    elif layout.sightings:
        work.open(state)
    filled = [table for table in state.layouts if state.stored("versions", table.name)]
    changes = _child_deletes(work, state, filled[1:]) if gone and layout.load != "incremental" else []
    for number, table in enumerate(filled):
        history = f"history_{number}"
        work.view(history, work.store.relations(state).history(table))
        unsent = work.sql("publish/unsent.sql", layout=table, history=history, stamps=STAMPS)
        changes += _changes(work, table, unsent, gone=0 if table.parent else gone)
    own = [change for change in changes if change.layout is layout]
    changed = sum(change.affects for change in own)
    if gone and layout.load == "incremental":
        # A changed row is one version ended and one added.
        changed -= work.count(f"FROM gone SEMI JOIN ({own[-1].select}) USING ({column_list(layout.key)})")
    if layout.sightings and held:
        older = "SELECT * FROM current_rows WHERE _sp_id < (getvariable('first_unsent')::BIGINT << 40)"
        seen = (
            f"FROM sightings SEMI JOIN ({older}) USING ({column_list(layout.key)}) WHERE {LAST_SEEN} > "
            f"{string(held_stamp)}"
        )
        changes.append(Change(layout, "update", (LAST_SEEN,), layout.key, seen, work.count(seen)))
    due = tuple(change for change in changes if change.affects)
    return ChangeSet(work, state, due, not held, changed, state.target_rows)


def _changes(work: Workspace, layout: Layout, unsent: str, gone: int) -> list[Change]:
    def change(action: Action, values: Sequence[str], select: str) -> Change:
        return Change(
            layout, action, tuple(values), () if action == "insert" else layout.key, select, work.count(select)
        )

    every = layout.names + tuple(stamp.name for stamp in layout.stamps)
    if not gone:
        return [change("insert", every, unsent)]
    if layout.load == "incremental":
        expired = f"SELECT *, _sp_ended_at AS {EXPIRED}, false AS {CURRENT} FROM gone"
        return [change("update", (EXPIRED, CURRENT), expired), change("insert", every, unsent)]
    by_key = f"USING ({column_list(layout.key)})"
    others = [name for name in every if name not in layout.key]
    return [
        change("delete", (), f"FROM gone ANTI JOIN ({unsent}) {by_key}"),
        change("update", others or layout.key, f"FROM ({unsent}) SEMI JOIN gone {by_key}"),
        change("insert", every, f"FROM ({unsent}) ANTI JOIN gone {by_key}"),
    ]


def _child_deletes(work: Workspace, state: State, children: list[Layout]) -> list[Change]:
    """Deepest first, so that no foreign key is ever without its parent."""
    deletes = []
    for child in reversed(children):
        match = child.key[: len(state.layout.key)]
        rows = f"FROM ({work.store.relations(state).versions(child)}) SEMI JOIN gone USING (_sp_id)"
        select = f"SELECT DISTINCT {', '.join(map(identifier, match))} {rows}"
        deletes.append(Change(child, "delete", (), match, select, work.count(rows)))
    return deletes
