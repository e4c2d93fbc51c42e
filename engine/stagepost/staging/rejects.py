"""Stores an extract's rejected rows, in the order in which they were read."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import pyarrow as pa

from stagepost.core.names import FILE
from stagepost.core.threads import ahead
from stagepost.staging.merge import Counts, exactly
from stagepost.staging.relations import key_text
from stagepost.staging.state import State
from stagepost.staging.validate import Checked
from stagepost.staging.workspace import Workspace

SHARE_OF_MEMORY = 12
"""The size of a stretch. A sort can hold two, but one that has to spill runs out of memory on wide rows."""


def write_rejects(work: Workspace, state: State, checked: Checked, counts: Counts) -> State:
    """The state with this extract's rejects in place of the last one's. The same rejects again take no more room."""
    if not counts.rejected:
        return replace(state, files=state.files_with("rejects", None))
    file, rejected = work.new_file("rejects"), 0
    with (
        work.filling(file, [FILE, "_sp_reasons.list.element"]) as add,
        closing(ahead(_in_order(work, state, checked, counts.read))) as batches,
    ):
        for batch in batches:
            add(batch)
            rejected += batch.num_rows - batch["_sp_reasons"].null_count
    file = work.sealed(exactly(counts.rejected, replace(file, rows=rejected)))
    if any(earlier.sha256 == file.sha256 for earlier in state.stored("rejects")):
        (work.store.folder / file.path).unlink()
        return state
    return replace(state, files=state.files_with("rejects", file))


def _in_order(work: Workspace, state: State, checked: Checked, read: int) -> Iterator[pa.RecordBatch]:
    key, room = state.layout.key, work.store.memory // SHARE_OF_MEMORY
    values = {"key": key, "key_text": key_text(key), "keys_repeat": checked.keys_repeat}
    work.table("rejects_and_rivals", work.sql("validate/rejects_and_rivals.sql", **values))
    if read * state.row_bytes <= 2 * room:
        stretches = [work.row(f"SELECT min(_sp_row), max(_sp_row), {state.row_bytes} FROM rejects_and_rivals")]
    else:
        cut = work.sql("validate/reject_stretches.sql", columns=checked.landed, most_bytes=room)
        stretches = work.db.execute(cut).fetchall()
    select = work.sql("validate/rejects.sql", columns=checked.landed, ways=checked.ways)
    for first_row, last_row, row_bytes in stretches:
        work.set(first_row=first_row, last_row=last_row)
        yield from work.batches(select, row_bytes)
