"""Stores an extract's rejected rows, in the order in which they stood."""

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
"""What one sort may hold. One that has to spill runs out of memory on wide rows."""


def write_rejects(work: Workspace, state: State, checked: Checked, counts: Counts) -> State:
    """The state with this extract's rejects in place of the last one's. The same rejects again take no more room."""
    if not counts.rejected:
        return replace(state, files=state.files_with("rejects", None))
    file, rejected = work.new_file("rejects"), 0
    with (
        work.filling(file, [FILE, "_sp_reasons.list.element"]) as add,
        closing(ahead(_in_order(work, state.layout.key, checked))) as batches,
    ):
        for batch in batches:
            add(batch)
            rejected += batch.num_rows - batch["_sp_reasons"].null_count
    file = work.sealed(exactly(counts.rejected, replace(file, rows=rejected)))
    if any(earlier.sha256 == file.sha256 for earlier in state.stored("rejects")):
        (work.store.folder / file.path).unlink()
        return state
    return replace(state, files=state.files_with("rejects", file))


def _in_order(work: Workspace, key: tuple[str, ...], checked: Checked) -> Iterator[pa.RecordBatch]:
    values = {"key": key, "key_text": key_text(key), "keys_repeat": checked.keys_repeat, "columns": checked.landed}
    work.table("reject_places", work.sql("validate/reject_places.sql", **values))
    stretches = work.db.execute(
        "SELECT min(_sp_row), max(_sp_row), min(_sp_place), max(_sp_place), count(*) FROM reject_places "
        f"GROUP BY _sp_place // {work.store.memory // SHARE_OF_MEMORY} ORDER BY 3"
    ).fetchall()
    select, done = work.sql("validate/rejects.sql", columns=checked.landed), 0
    for first_row, last_row, first_place, last_place, rows in stretches:
        work.set(first_row=first_row, last_row=last_row, first_place=first_place, last_place=last_place)
        yield from work.batches(select, (last_place - done) // rows)
        done = last_place
