"""A table's first batch, written to the store in the same pass that sends it to the target.

Staging still commits first: `commit` is called inside the target's transaction, when every row has gone by.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from stagepost.core.errors import StagepostError
from stagepost.core.names import CURRENT, EXPIRED, FILE, INGESTED, identifier, string
from stagepost.staging.delta import Change, ChangeSet
from stagepost.staging.state import State, StoredFile
from stagepost.staging.validate import Checked
from stagepost.staging.workspace import Workspace

_STAMPS = {INGESTED: "_sp_at", EXPIRED: "NULL::TIMESTAMP", CURRENT: "true"}


@dataclass(frozen=True)
class WriteThrough(ChangeSet):
    stored: tuple[str, ...]
    """The columns of a version."""
    written: list[StoredFile] = field(default_factory=list)

    def read(self, change: Change, expressions: Sequence[str]) -> Iterator[pa.RecordBatch]:
        if self.written:
            yield from super().read(change, expressions)
            return
        import pyarrow.parquet as pq

        (file,) = self.state.stored("versions")
        stored = [identifier(name) for name in self.stored]
        places = {expression: at for at, expression in enumerate(dict.fromkeys([*stored, *expressions]))}
        writer, rows = None, 0
        try:
            for batch in super().read(change, list(places)):
                versions = batch.select(range(len(stored))).rename_columns(self.stored)
                writer = writer or pq.ParquetWriter(
                    self.work.store.folder / file.path,
                    versions.schema,
                    compression="zstd",
                    use_dictionary=["_sp_run", "_sp_at", FILE],
                    write_statistics=["_sp_id", *self.state.layout.key],
                    store_decimal_as_integer=True,
                    store_schema=False,
                )
                writer.write_batch(versions)
                rows += batch.num_rows
                wanted = [batch.column(places[expression]) for expression in expressions]
                yield pa.record_batch(wanted, names=[f"c{number}" for number in range(len(wanted))])
        finally:
            if writer:
                writer.close()
        self.written.append(self.work.sealed(replace(file, rows=rows)))

    def commit(self, run_id: int) -> None:
        (due,) = self.state.stored("versions")
        if [file.rows for file in self.written] != [due.rows]:
            raise StagepostError(f"{due.rows:,} versions were due and not all were written, so nothing was committed.")
        self.work.store.commit(replace(self.state, files=self.state.files_with("versions", self.written[0])), run_id)


def write_through(work: Workspace, state: State, checked: Checked, rows: int, run_id: int) -> WriteThrough:
    layout = state.layout
    work.set(batch=state.batch, run_id=run_id, stamp=string(state.stamp))
    work.view("new_versions", work.sql("merge/new_versions.sql", columns=layout.names + checked.raw, rows="accepted"))
    stamps = tuple(stamp.name for stamp in layout.stamps)
    select = f"SELECT {', '.join(['*', *(f'{_STAMPS[name]} AS {name}' for name in stamps)])} FROM new_versions"
    change = Change(layout, "insert", layout.names + stamps, (), select, rows)
    state = replace(state, files=(*state.files, replace(work.new_file("versions"), rows=rows)), current_rows=rows)
    return WriteThrough(
        work, state, (change,), replaces=True, changed_rows=rows, stored=tuple(work.types("new_versions"))
    )
