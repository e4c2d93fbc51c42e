"""Settles who owns a target table and which batch it holds, before anything is read."""

from dataclasses import dataclass, replace

from stagepost.core.errors import StagepostError
from stagepost.pipeline.rebuild import rebuild
from stagepost.pipeline.run import Run
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace
from stagepost.targets.ledger import Marker
from stagepost.targets.publisher import Found


@dataclass(frozen=True)
class Standing:
    state: State
    found: Found
    held: int
    """The store's batch that the target holds; 0 where it must be sent everything."""
    notes: tuple[str, ...] = ()

    @property
    def is_published(self) -> bool:
        return self.held == self.state.batch


def settle(run: Run, work: Workspace) -> Standing:
    found, state = run.publisher.look(work.name), run.store.state(work.name)
    marker = found.marker
    if marker is None:
        return Standing(state, found, 0)
    _refuse_others(run, marker, state, found)
    lineage = {batch.id: batch.number for batch in run.store.batches(state.name)}
    is_known = marker.batch_id in lineage or not marker.batch_id
    notes: tuple[str, ...] = ()
    if found.has_rows and not is_known and not _is_older(run, marker, state):
        if state.batch and marker.store_id != run.store.id:
            raise _displaced(run, marker)
        state = rebuild(run, work, state, found)
        lineage = {state.batch_id: state.batch}
        notes = (f"Staging lacked what the target holds, so it was rebuilt from the target's {marker.rows:,} rows.",)
    if marker.store_id != run.store.id and run.id:
        run.runs.fail_runs_of(marker.store_id)
        found = replace(found, marker=run.publisher.take_over(marker))
    held = lineage.get(marker.batch_id, 0)
    if not found.table or (marker.rows and not found.has_rows) or held < state.base:
        held = 0
    return Standing(state, found, held, notes)


def _refuse_others(run: Run, marker: Marker, state: State, found: Found) -> None:
    if marker.contract != run.contract.name and found.table:
        raise StagepostError(
            f"The target's {marker.table} belongs to the contract '{marker.contract}'. Give this table another name "
            "or schema. If the contract was renamed, `stagepost restore --from-target` takes the table over."
        )
    if run.store.sample and not marker.sample and found.has_rows:
        raise StagepostError(
            f"The target's {marker.table} holds real data, and the source is now the sample. Set the source's variable."
        )
    if run.store.id in marker.displaced:
        raise _displaced(run, marker)


def _is_older(run: Run, marker: Marker, state: State) -> bool:
    """Whether the target has come back from a backup that is older than what this store was rebuilt from."""
    related = marker.store_id in (run.store.id, *state.displaced)
    return bool(related and marker.stamp and state.stamp and marker.stamp < state.stamp and state.base)


def _displaced(run: Run, marker: Marker) -> StagepostError:
    return StagepostError(
        f"Another project folder has taken over {marker.table} in the target, so this one leaves it alone. "
        f"To take it back, run: stagepost restore {run.contract.name} --from-target"
    )
