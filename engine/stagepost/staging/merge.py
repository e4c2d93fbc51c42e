"""Sets the accepted rows against the current ones, and writes the difference as a batch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from stagepost.core.batches import MANY_ROWS
from stagepost.core.errors import StagepostError
from stagepost.core.names import FILE, identifier, string
from stagepost.core.schema import Layout
from stagepost.staging.compact import compact
from stagepost.staging.raw import RawRows
from stagepost.staging.relations import stored_types
from stagepost.staging.sqlfiles import column_list
from stagepost.staging.state import State, StoredFile
from stagepost.staging.stretches import compare_in_stretches
from stagepost.staging.validate import Checked
from stagepost.staging.workspace import Workspace

ROWS_THAT_A_JOIN_NEEDS = 350_000
"""A join that spills has been seen to fail where the memory would not hold half as many rows."""
_CHANGED = "SEMI JOIN (SELECT _sp_row FROM compared WHERE changed) USING (_sp_row)"


@dataclass(frozen=True)
class Counts:
    read: int = 0
    rejected: int = 0
    inserted: int = 0
    updated: int = 0
    unchanged: int = 0
    deleted: int = 0


@dataclass(frozen=True)
class Policy:
    """What this extract may do to the rows that are held."""

    present: str | None
    """The relation that has every key in the source. None where absent rows are to stay."""
    only_adding: str | None = None
    """The condition for rows that may not change a held one."""
    added: tuple[str, ...] = ()
    """New columns. They can't tell which held row an incoming one is, and under any load method they get filled."""
    returned: tuple[str, ...] = ()
    """Columns that were left out for a time, so that some held rows lack them."""
    replayed: RawRows | None = None
    """Where the rows came from, in a replay. Only a row that takes its place then retires a held one."""
    is_replay: bool = False
    """The rows come from the store, so they say nothing new about the source."""
    compares_children: bool = False
    """The items are unpacked in a new way, so an equal item may have child rows or values that are not held."""
    not_read: int = 0
    """How many held rows are known to be in the source, although a cursor left them out."""
    read_by: str | None = None
    """The column of the cursor that chose these rows, in which most of them therefore differ."""


def compare(work: Workspace, state: State, checked: Checked, read: int, policy: Policy) -> Counts:
    """Leaves `accepted`, `compared` and `retired` in the workspace. `state` has the layouts that are to hold."""
    layout = state.layout
    work.view("accepted", f"FROM typed {_without_refused(checked)}")
    if not state.current_rows:
        work.view("compared", "SELECT _sp_row, NULL::BIGINT AS _sp_id, true AS changed FROM accepted")
        work.view("retired", "SELECT _sp_id FROM compared WHERE false")
        rejected = work.count("SELECT DISTINCT _sp_row FROM failures") if checked.failures else 0
        return _balanced(Counts(read, rejected, inserted=work.count("FROM accepted"), unchanged=checked.overtaken))

    work.open(state)
    compared = [
        column.name for column in layout.columns if column.compared and column.name not in layout.key + policy.added
    ]
    _fill_compared(work, state, compared, read, policy)
    if policy.only_adding and policy.returned:
        comparison = _comparison(work, layout, [name for name in compared if name not in policy.returned])
        work.table(
            "unfilled_rows", work.sql("merge/compare_unfilled.sql", returned=policy.returned, comparison=comparison)
        )
        work.db.execute("DELETE FROM compared WHERE _sp_row IN (SELECT _sp_row FROM unfilled_rows)")
    if policy.only_adding:
        rule = string(f"changed_{'_'.join(layout.key)}")
        refused = f"FROM compared WHERE changed AND _sp_id IS NOT NULL AND {policy.only_adding}"
        work.db.execute(f"INSERT INTO failures SELECT _sp_row, {rule} {refused}; DELETE {refused}")
        if policy.returned:
            work.db.execute("INSERT INTO compared SELECT _sp_row, _sp_id, true FROM unfilled_rows")
    if policy.added:
        filled = " OR ".join(f"{identifier(name)} IS NOT NULL" for name in policy.added)
        work.db.execute(
            f"UPDATE compared SET changed = true WHERE _sp_row IN (SELECT _sp_row FROM accepted WHERE {filled})"
        )
    for child in state.layouts[1:] if policy.compares_children else ():
        if rows := checked.children.get(child.name):
            names = [column.name for column in child.columns if column.compared]
            held = f"({work.store.relations(state).current(child)})"
            work.db.execute(work.sql("merge/unheld_children.sql", rows=rows, held=held, columns=names))
    rejected, inserted, updated, unchanged = work.row(
        "SELECT (SELECT count(DISTINCT _sp_row) FROM failures), count(*) FILTER (_sp_id IS NULL), "
        "count(_sp_id) FILTER (changed), count(*) FILTER (NOT changed) FROM compared"
    )
    deleted = 0
    raw = policy.replayed
    if (policy.present or raw) and updated + unchanged + policy.not_read < state.current_rows:
        values = {"present": policy.present or "typed", "unknown": raw.unknown() if raw else None}
        deleted = work.table("retired", work.sql("merge/retired.sql", key=layout.key, **values))
        if deleted and rejected and raw and (layout.key or layout.load == "append"):
            deleted -= _spare_the_rejected(work, layout, raw)
    else:
        work.view("retired", "SELECT _sp_id FROM compared WHERE false")
    return _balanced(Counts(read, rejected, inserted, updated, unchanged + checked.overtaken, deleted))


def _spare_the_rejected(work: Workspace, layout: Layout, raw: RawRows) -> int:
    columns, values = raw.origin.telling, {"held": f"({raw.held()})", "rejects": f"({raw.rejects()})"}
    digest = work.sql("merge/row_digest.sql", columns=columns)
    return int(work.row(work.sql("merge/spared.sql", key=layout.key, columns=columns, digest=digest, **values))[0])


def _fill_compared(work: Workspace, state: State, columns: list[str], read: int, policy: Policy) -> None:
    layout = state.layout
    long = {name: kind for name, kind in stored_types(layout, columns).items() if kind in ("VARCHAR", "BLOB")}
    if is_wide := long and state.row_bytes * ROWS_THAT_A_JOIN_NEEDS > work.store.memory:
        columns = [*(name for name in columns if name not in long), "_sp_digest"]
    comparison = _comparison(work, layout, columns)
    if is_wide:
        digest = work.sql("merge/row_digest.sql", columns=long)
        work.table("compared", work.sql("merge/compare_wide_rows.sql", long=long, digest=digest, comparison=comparison))
    elif compare_in_stretches(work, state, comparison, read):
        return
    elif policy.read_by in columns and state.current_rows >= MANY_ROWS:
        work.table("compared", work.sql("merge/compare_by_key.sql", key=layout.key, compared=[policy.read_by]))
        work.db.execute(work.sql("merge/compare_the_rest.sql", key=layout.key, comparison=comparison))
    else:
        work.table("compared", comparison)


def _comparison(work: Workspace, layout: Layout, columns: list[str]) -> str:
    if layout.key:
        return work.sql("merge/compare_by_key.sql", key=layout.key, compared=columns)
    file = FILE if layout.load == "append" else "NULL::VARCHAR"
    return work.sql("merge/compare_by_values.sql", compared=columns or layout.names, file=file)


def failures_by_rule(work: Workspace) -> dict[str, int]:
    return dict(work.db.execute("SELECT rule, count(DISTINCT _sp_row) FROM failures GROUP BY 1 ORDER BY 1").fetchall())


def write_batch(work: Workspace, state: State, checked: Checked, counts: Counts, policy: Policy, run_id: int) -> State:
    """Writes the files of what `compare` found. `state` already has the new batch's number and stamp."""
    note_batch(work, state, run_id)
    files: list[StoredFile] = []
    if counts.inserted or counts.updated:
        own, *children = (work.write("versions", rows, one.name) for one, rows in new_versions(work, state, checked))
        files += [exactly(counts.inserted + counts.updated, own), *(file for file in children if file.rows)]
    if counts.updated or counts.deleted:
        files.append(exactly(counts.updated + counts.deleted, work.write("ends", work.sql("merge/ended_versions.sql"))))
    state = replace(state, files=state.files + tuple(files))
    if state.layout.sightings and counts.read and (counts.inserted or not policy.is_replay):
        state = write_sightings(work, state, only_new=policy.is_replay)
    return compact(work, replace(state, current_rows=state.current_rows + counts.inserted - counts.deleted))


def note_batch(work: Workspace, state: State, run_id: int) -> None:
    work.set(batch=state.batch, run_id=run_id, stamp=string(state.stamp))


def new_versions(work: Workspace, state: State, checked: Checked) -> Iterator[tuple[Layout, str]]:
    """A SELECT of the batch's versions for the table, and then for each child table in which rows have landed."""
    rows = f"accepted {_CHANGED}" if state.current_rows else "accepted"
    yield state.layout, work.sql("merge/new_versions.sql", columns=state.layout.names + checked.raw, rows=rows)
    chosen = _CHANGED if state.current_rows else _without_refused(checked)
    for child in (child for child in state.layouts[1:] if child.name in checked.children):
        rows = f"{checked.children[child.name]} {chosen}"
        yield child, work.sql("merge/new_versions.sql", columns=child.names, rows=rows)


def _without_refused(checked: Checked) -> str:
    left_out = ["failures"] * bool(checked.failures) + ["overtaken"] * bool(checked.overtaken)
    return " ".join(f"ANTI JOIN {rows} USING (_sp_row)" for rows in left_out)


def write_sightings(work: Workspace, state: State, *, only_new: bool = False) -> State:
    key = column_list(state.layout.key)
    work.view("sightings", work.store.relations(state).sightings())
    # A key that is held and now rejected was still seen.
    seen_again = f"SELECT {key}, _sp_row FROM typed SEMI JOIN sightings USING ({key})"
    new = f"SELECT {key}, _sp_row FROM accepted ANTI JOIN sightings USING ({key})"
    met = f"({new})" if only_new else f"({seen_again} UNION ALL {new})"
    file = work.write("sightings", work.sql("merge/sightings.sql", key=state.layout.key, met=met))
    return replace(state, files=state.files_with("sightings", file))


def _balanced(counts: Counts) -> Counts:
    if counts.read != counts.rejected + counts.inserted + counts.updated + counts.unchanged:
        raise StagepostError(f"The rows do not add up, so nothing was committed: {counts}. Run `stagepost verify`.")
    return counts


def exactly(rows: int, file: StoredFile) -> StoredFile:
    if file.rows != rows:
        raise StagepostError(f"{rows:,} {file.kind} were due and {file.rows:,} were written, so nothing was committed.")
    return file
