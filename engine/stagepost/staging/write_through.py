"""A table's first batch, written to the store in the same pass that sends it to the target.

Staging still commits first: `commit` is called inside the target's transaction, when every row has gone by.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from stagepost.core.names import FILE, identifier
from stagepost.staging.delta import STAMPS, Change, ChangeSet, numbered
from stagepost.staging.landing import Landing
from stagepost.staging.merge import exactly, new_versions, note_batch, write_sightings
from stagepost.staging.relations import VERSION_COLUMNS
from stagepost.staging.state import State, StoredFile
from stagepost.staging.validate import Checked
from stagepost.staging.workspace import Workspace

# What the history of a table says about each row of its first batch.
_FIRST = "NULL::TIMESTAMP AS _sp_ended_at, true AS _sp_current, _sp_at AS _sp_first_seen, _sp_at AS _sp_last_seen"


@dataclass(frozen=True)
class WriteThrough(ChangeSet):
    """Its state lacks the files of its versions until `commit`."""

    stored: Mapping[str, tuple[str, ...]]
    """The columns of a version, by table."""
    written: dict[str, StoredFile] = field(default_factory=dict)

    def read(self, change: Change, expressions: Sequence[str]) -> Iterator[pa.RecordBatch]:
        if change.layout.name in self.written:
            yield from super().read(change, expressions)
            return
        names, file = self.stored[change.layout.name], self.work.new_file("versions", change.layout.name)
        places = {one: at for at, one in enumerate(dict.fromkeys([*map(identifier, names), *expressions]))}
        rows = 0
        with self.work.filling(file, ["_sp_run", "_sp_at", FILE], ["_sp_id", *change.layout.key]) as add:
            for batch in super().read(change, list(places)):
                yield batch.select([places[one] for one in expressions]).rename_columns(numbered(expressions))
                add(batch.select(range(len(names))).rename_columns(names))
                rows += batch.num_rows
        self.written[change.layout.name] = self.work.sealed(exactly(change.affects, replace(file, rows=rows)))

    def commit(self, run_id: int) -> State:
        """Whatever the target has not taken is written now. A second call does nothing more."""
        store = self.work.store
        if store.state(self.state.name).batch_id != self.state.batch_id:
            for change in (change for change in self.changes if change.layout.name not in self.written):
                for _ in self.read(change, ()):
                    pass
            store.commit(replace(self.state, files=(*self.state.files, *self.written.values())), run_id)
        return store.state(self.state.name)


def write_through(
    work: Workspace, state: State, checked: Checked, landing: Landing, rows: int, run_id: int
) -> WriteThrough:
    note_batch(work, state, run_id)
    changes, stored = [], {}
    for layout, versions in new_versions(work, state, checked):
        if affects := work.count(versions) if layout.parent else rows:
            stamps = tuple(stamp.name for stamp in layout.stamps)
            added = "".join(f", {STAMPS[name]} AS {name}" for name in stamps)
            select = f"SELECT *{added} FROM (SELECT *, {_FIRST} FROM (\n{versions}\n))"
            width = landing.spools[layout.name if layout.parent else None].row_bytes
            changes.append(Change(layout, "insert", layout.names + stamps, (), select, affects, width, stamps))
            stored[layout.name] = (*layout.names, *(() if layout.parent else checked.raw), *VERSION_COLUMNS)
    state = replace(write_sightings(work, state) if state.layout.sightings else state, current_rows=rows)
    return WriteThrough(work, state, tuple(changes), replaces=True, changed_rows=rows, target_rows=rows, stored=stored)
