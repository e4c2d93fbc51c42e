"""Undoes runs, or rebuilds the staging area from the target."""

from dataclasses import asdict, replace

from stagepost.contract.model import Contract
from stagepost.core.errors import StagepostError
from stagepost.pipeline.publish import publish_stored
from stagepost.pipeline.rebuild import rebuild
from stagepost.pipeline.run import Options, Run, execute
from stagepost.pipeline.stored import for_each_table, standing_of, stored_tables
from stagepost.report.results import RunResult, TableResult
from stagepost.staging.access import write_store
from stagepost.staging.as_of import moment
from stagepost.staging.restore import restore_table
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace


def restore(contract: Contract, options: Options, *, run_id: int) -> RunResult:
    """Returns the tables and cursors to how that run left them."""

    def job(run: Run) -> None:
        stored = stored_tables(run)
        left = [state.name for state in stored if _was_remade_since(run, state, run_id)]
        states = [state for state in stored if state.name not in left]
        for state in states:
            moment(run.store, state, run_id)
        # A foreign key needs its parent's rows to come first and to go last, so parents are restored in two steps.
        links = [
            (state.name, link.table) for state in states for link in state.layout.references if link.table != state.name
        ]
        parents = [state for state in states if any(parent == state.name for _, parent in links)]
        for_each_table(run, parents, "restore", lambda work, _: _restore(run, work, run_id, retire=False))
        first = dict(run.results)
        if not all(result.loaded for result in first.values()):
            return
        children_first = [
            replace(one, after=tuple(child for child, parent in links if parent == one.name)) for one in states
        ]
        run.results.clear()
        for_each_table(
            run, children_first, "restore", lambda work, one: _added(_restore(run, work, run_id), first.get(one.name))
        )
        note = "It has no rows of that run any more. `stagepost replay` makes it from the restored tables."
        for name in left:
            run.report(name, TableResult("succeeded", notes=(note,), loaded=True))

    return execute(contract, options, "restore", job)


def restore_from_target(contract: Contract, options: Options) -> RunResult:
    """Makes the target's contents the store's, and this project their owner."""

    def job(run: Run) -> None:
        publisher = run.publisher
        with publisher.target.pool.lend() as database:
            owned = [marker.table for marker in publisher.ledger.markers(database, contract=contract.name)]
            listed = [
                name for name in options.tables or contract.spec.tables if publisher.ledger.marker(database, name)
            ]
        names = dict.fromkeys(listed if options.tables else sorted(owned) + listed)
        if not names:
            raise StagepostError(
                f"The target has no table of '{contract.name}'. `stagepost deploy --adopt` takes over another tool's."
            )
        for_each_table(run, [State(name) for name in names], "rebuild", lambda work, _: _from_target(run, work))

    return execute(contract, options, "restore", job, write_store(contract, from_source=True))


def _was_remade_since(run: Run, state: State, run_id: int) -> bool:
    """A model whose shape is edited starts afresh, which must not stand in the way of restoring the tables."""
    if not (state.is_model and state.pruned_before):
        return False
    then = run.store.state_after_run(state.name, run_id).stamp
    return then is not None and then < state.pruned_before


def _restore(run: Run, work: Workspace, to_run: int, *, retire: bool = True) -> TableResult:
    standing = standing_of(run, work)
    state, counts = restore_table(work, standing.state, to_run, run.id, retire=retire)
    publish_stored(run, work, standing, state)
    return TableResult("succeeded", **asdict(counts), notes=standing.notes, loaded=True)


def _added(result: TableResult, first: TableResult | None) -> TableResult:
    if first is None:
        return result
    inserted, updated = result.inserted + first.inserted, result.updated + first.updated
    return replace(result, inserted=inserted, updated=updated, unchanged=result.read - inserted - updated)


def _from_target(run: Run, work: Workspace) -> TableResult:
    found, before = run.publisher.look(work.name), run.store.state(work.name)
    marker = found.marker
    if not (marker and found.table):
        raise StagepostError("The target no longer has the table. `stagepost publish` sends it again.")
    if marker.sample != run.store.sample:
        raise StagepostError(
            "Of the source and the target's table, one is the sample and one is real. Set the source's variable."
        )
    if not marker.batch_id:
        run.publisher.take_over(marker)
        return TableResult("succeeded", loaded=True)
    sound = State(before.name, batch=before.batch) if run.store.damaged(before, thorough=True) else before
    state = rebuild(run, work, sound, found)
    run.publisher.take_over(replace(marker, rows=state.target_rows))
    run.store.note_published(state, before)
    return TableResult("succeeded", read=state.target_rows, unchanged=state.target_rows, loaded=True)
