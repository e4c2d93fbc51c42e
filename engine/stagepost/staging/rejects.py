"""Stores an extract's rejected rows, in the order in which they stood."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from stagepost.core.names import FILE
from stagepost.staging.merge import Counts, exactly
from stagepost.staging.state import State
from stagepost.staging.validate import Checked
from stagepost.staging.workspace import Workspace

SHARE_OF_MEMORY = 12
"""What one sort may hold. One that has to spill runs out of memory on wide rows."""
ADDED_BYTES = 200
"""A rejected row's place and reasons."""


def write_rejects(work: Workspace, state: State, checked: Checked, counts: Counts) -> State:
    """The state with this extract's rejects in place of the last one's. The same rejects again take no more room."""
    if not counts.rejected:
        return replace(state, files=state.files_with("rejects", None))
    file, rows = work.new_file("rejects"), 0
    with work.filling(file, [FILE, "_sp_reasons.list.element"]) as add:
        for batch in _in_order(work, checked, state.row_bytes + ADDED_BYTES):
            add(batch)
            rows += batch.num_rows
    file = work.sealed(exactly(counts.rejected, replace(file, rows=rows)))
    if any(earlier.sha256 == file.sha256 for earlier in state.stored("rejects")):
        (work.store.folder / file.path).unlink()
        return state
    return replace(state, files=state.files_with("rejects", file))


def _in_order(work: Workspace, checked: Checked, row_bytes: int) -> Iterator[pa.RecordBatch]:
    work.set(stretch_rows=max(1, work.store.memory // SHARE_OF_MEMORY // row_bytes))
    work.table("reject_stretches", work.sql("validate/reject_stretches.sql"))
    ranges = "SELECT stretch, min(_sp_row), max(_sp_row) FROM reject_stretches GROUP BY 1 ORDER BY 1"
    select = work.sql("validate/rejects.sql", columns=checked.landed)
    for stretch, first, last in work.db.execute(ranges).fetchall():
        work.set(reject_stretch=stretch, first_row=first, last_row=last)
        yield from work.batches(select, row_bytes)
