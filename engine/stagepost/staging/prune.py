"""Rewrites a table's files as few, without what is older than a cut-off and no longer needed."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from stagepost.core.names import LINE, identifier, string
from stagepost.staging.adopt import NO_RAW_FORM
from stagepost.staging.raw import raw_columns
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace


def prune_table(work: Workspace, state: State, cut_off: datetime, *, history: bool) -> tuple[State, int]:
    """The next state, not yet committed, and how many versions it lacks. Without `history` that is none."""
    relations = work.store.relations(state)
    work.set(cut_off=string(cut_off))
    old = work.count(f"FROM ({relations.ends()}) WHERE _sp_at < {string(cut_off)}")
    removed = old if history else 0
    if not old and len(state.stored("versions")) <= 1 and len(state.stored("ends")) <= 1:
        return state, 0
    files = [file for file in state.files if file.kind not in ("versions", "ends")]
    for layout in (layout for layout in state.layouts if state.stored("versions", layout.name)):
        raw = () if layout.parent else raw_columns(work.store, state)
        work.view("all_versions", _marked(relations.history(layout, raw=raw), raw, cut_off))
        kept = work.sql("merge/pruned_versions.sql", columns=layout.names, raw=raw, history=history)
        files.append(work.write("versions", kept, layout.name))
    files.append(work.write("ends", f"FROM ({relations.ends()}) WHERE NOT ({history} AND _sp_at < {string(cut_off)})"))
    pruned = replace(state.next_batch(), files=tuple(file for file in files if file.rows))
    if removed:
        # A target with history is filled again without those versions. Any other only has to be up to date.
        base = pruned.batch if state.layout.load == "incremental" else state.batch
        pruned = replace(pruned, base=base, pruned_before=cut_off)
    return pruned, removed


def _marked(history: str, raw: Sequence[str], cut_off: datetime) -> str:
    """A version that loses its raw form says so, or a replay after a restore would clean its values a second time."""
    has_raw = " OR ".join(f"{identifier(name)} IS NOT NULL" for name in raw) or "false"
    line = f"CASE WHEN _sp_ended_at < {string(cut_off)} AND ({has_raw}) THEN {NO_RAW_FORM} ELSE {LINE} END"
    return f"SELECT * REPLACE ({line} AS {LINE}) FROM ({history})"
