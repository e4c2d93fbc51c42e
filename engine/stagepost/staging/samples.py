"""A few rows of each kind of change, for people to look at before it is made."""

from typing import Any

from stagepost.core.names import identifier
from stagepost.staging.merge import Counts
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace

SAMPLES = 5


def cells(work: Workspace, names: tuple[str, ...], rows: str, limit: int = SAMPLES) -> list[dict[str, str | None]]:
    """The first rows, with each value as text."""
    texts = ", ".join(f"CAST({identifier(name)} AS VARCHAR)" for name in names)
    return [
        dict(zip(names, row, strict=True))
        for row in work.db.execute(f"SELECT {texts} FROM {rows} LIMIT {limit}").fetchall()
    ]


def sample_changes(work: Workspace, state: State, counts: Counts) -> tuple[dict[str, Any], ...]:
    """Reads what `merge.compare` left in the workspace."""
    layout = state.layout
    names = tuple(column.name for column in layout.columns if column.compared)

    def described(change: str, row: dict[str, str | None]) -> dict[str, Any]:
        return {"change": change, "key": {name: row.pop(name) for name in layout.key}, "row": row}

    samples = []
    if counts.inserted:
        new = f"(FROM compared WHERE _sp_id IS NULL ORDER BY _sp_row LIMIT {SAMPLES})"
        samples += [
            described("insert", row)
            for row in cells(work, names, f"accepted SEMI JOIN {new} USING (_sp_row) ORDER BY _sp_row")
        ]
    if counts.updated:
        work.table("sampled", f"FROM compared WHERE changed AND _sp_id IS NOT NULL ORDER BY _sp_row LIMIT {SAMPLES}")
        after = cells(work, names, "accepted JOIN sampled USING (_sp_row) ORDER BY _sp_row")
        before = cells(work, names, "current_rows JOIN sampled USING (_sp_id) ORDER BY _sp_row")
        samples += [
            {
                "change": "update",
                "key": {name: now[name] for name in layout.key},
                "cells": {name: {"from": was[name], "to": now[name]} for name in names if was[name] != now[name]},
            }
            for was, now in zip(before, after, strict=True)
        ]
    if counts.deleted:
        samples += [
            described("delete", row)
            for row in cells(work, names, "current_rows SEMI JOIN retired USING (_sp_id) ORDER BY _sp_id")
        ]
    if counts.rejected:
        sent = tuple(column.name for column in state.origin.columns)
        rejects = (
            f"(SELECT *, array_to_string(_sp_reasons, '; ') AS _sp_why FROM ({work.store.relations(state).rejects()}))"
        )
        samples += [
            {"change": "reject", "reasons": [row.pop("_sp_why")], "row": row}
            for row in cells(work, (*sent, "_sp_why"), rejects)
        ]
    return tuple(samples)
