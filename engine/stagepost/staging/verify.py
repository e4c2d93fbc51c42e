"""Checks a table's history, and finds where a target's rows differ from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stagepost.core.names import identifier
from stagepost.core.schema import Layout
from stagepost.staging.delta import STAMPS, Change
from stagepost.staging.samples import cells
from stagepost.staging.sqlfiles import column_list
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace

KINDS = ("missing", "extra", "altered")
NAMED_KEYS = 20


@dataclass(frozen=True)
class Differences:
    counts: Mapping[str, int]
    samples: tuple[dict[str, Any], ...]


def unsound_history(work: Workspace, state: State) -> list[str]:
    layout, problems = state.layout, []
    work.view("all_versions", work.store.relations(state).history(layout))
    current = work.count("FROM all_versions WHERE _sp_current")
    if current != state.current_rows:
        problems.append(f"Staging has {current:,} current rows where its manifest says {state.current_rows:,}.")
    if layout.key and (keys := work.table("unsound", work.sql("verify/history.sql", key=layout.key))):
        problems.append(f"The versions of {keys:,} keys overlap, such as {cells(work, layout.key, 'unsound', 1)[0]}.")
    return problems


def find_differences(work: Workspace, state: State, layout: Layout, values: Mapping[str, str]) -> Differences:
    """Compares `target_rows` with what the target should hold. `values` turn a staged row into the target's columns.

    Leaves `staged_rows`, `expected_rows`, `actual_rows` and `differences` in the workspace.
    """
    work.open(state)
    work.set(first_unsent=0)
    work.view("all_versions", work.store.relations(state).history(layout))
    work.view("staged_rows", work.sql("publish/unsent.sql", layout=layout, history="all_versions", stamps=STAMPS))
    held = ", ".join(f"{value} AS {identifier(name)}" for name, value in values.items())
    work.view(
        "expected_rows",
        f"SELECT *, hash({column_list(values)}, false) AS _sp_hash FROM (SELECT {held} FROM staged_rows)",
    )
    work.view("actual_rows", f"SELECT *, hash({column_list(values)}, _sp_unreadable) AS _sp_hash FROM target_rows")
    key = layout.key or ("_sp_hash",)
    work.table("differences", work.sql("verify/differences.sql", key=key))
    counts = dict(
        work.db.execute("SELECT _sp_difference, sum(_sp_rows)::BIGINT FROM differences GROUP BY 1").fetchall()
    )
    samples: list[dict[str, Any]] = []
    where = {"table": layout.name} if layout.parent else {}
    for kind in (kind for kind in KINDS if kind in counts):
        rows = f"(FROM differences WHERE _sp_difference = '{kind}')"
        if layout.key:
            found = cells(
                work,
                key,
                f"{rows} AS found ORDER BY {', '.join(f'found.{identifier(name)}' for name in key)}",
                NAMED_KEYS,
            )
        else:
            side = "expected_rows" if kind == "missing" else "actual_rows"
            found = cells(work, tuple(values), f"{side} SEMI JOIN {rows} USING (_sp_hash)", NAMED_KEYS)
        samples += [{"change": kind, **where, "key" if layout.key else "row": row} for row in found]
    return Differences({kind: counts.get(kind, 0) for kind in KINDS}, tuple(samples))


def mending_changes(work: Workspace, layout: Layout, *, remove_extra: bool) -> tuple[Change, ...] | None:
    """The changes that undo `differences` key by key. None where some row has no key to be found by."""
    key = column_list(layout.key)
    if not layout.key or work.count(
        f"FROM differences WHERE {' OR '.join(f'{identifier(name)} IS NULL' for name in layout.key)}"
    ):
        return None
    every = layout.names + tuple(stamp.name for stamp in layout.stamps)
    others = tuple(name for name in every if name not in layout.key)
    work.table("mended", work.sql("verify/mended_keys.sql", layout=layout, remove_extra=remove_extra))
    removed, updated, inserted = work.row(
        "SELECT sum(_sp_held) FILTER (NOT _sp_in_place), count_if(_sp_in_place), "
        "sum(_sp_staged) FILTER (NOT _sp_in_place) FROM mended"
    )
    in_place, again = (
        f"FROM staged_rows SEMI JOIN (FROM mended WHERE {test}) USING ({key})"
        for test in ("_sp_in_place", "NOT _sp_in_place")
    )
    changes = (
        Change(layout, "delete", (), layout.key, "FROM mended WHERE _sp_held > 0 AND NOT _sp_in_place", removed),
        Change(layout, "update", others, layout.key, in_place, updated),
        Change(layout, "insert", every, (), again, inserted),
    )
    return tuple(change for change in changes if change.affects)
