"""Settles who owns a target table and which batch it holds, before anything is read."""

from dataclasses import dataclass, replace

from stagepost.core.errors import StagepostError
from stagepost.pipeline.rebuild import rebuild
from stagepost.pipeline.run import Run
from stagepost.staging.state import State, StoredFile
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
    def has_foreign_rows(self) -> bool:
        return self.found.has_rows and not (self.found.marker and self.found.marker.rows)

    @property
    def is_published(self) -> bool:
        return self.held == self.state.batch


def settle(run: Run, work: Workspace, *, thorough: bool = False) -> Standing:
    """`thorough` finds damaged files by their checksums, and not by their sizes alone."""
    found, state = run.publisher.look(work.name), run.store.state(work.name)
    marker = found.marker
    if marker:
        _refuse_others(run, marker, state, found)
    state, notes = _mended(run, work, state, found, run.store.damaged(state, thorough=thorough))
    if marker is None:
        return Standing(state, found, 0, notes)
    lineage = {state.batch_id: state.batch} if state.batch_id else {}
    if marker.batch_id not in lineage:
        lineage = {batch.id: batch.number for batch in run.store.batches(state.name)}
    is_known = marker.batch_id in lineage or not marker.batch_id
    if found.has_rows and not is_known and not _is_older(run, marker, state):
        if state.batch and marker.store_id != run.store.id:
            raise _displaced(run, marker)
        state = rebuild(run, work, state, found)
        lineage = {state.batch_id: state.batch}
        notes = (f"Staging lacked what the target holds, so it was rebuilt from the target's {marker.rows:,} rows.",)
    if marker.store_id != run.store.id and run.is_recorded:
        run.runs.fail_runs_of(marker.store_id)
        found = replace(found, marker=run.publisher.take_over(marker))
    held = lineage.get(marker.batch_id, 0)
    if not found.table or (marker.rows and not found.has_rows) or held < state.base:
        held = 0
    return Standing(state, found, held, notes)


def unpublished(run: Run, name: str) -> Standing:
    """A table that stays in staging has no standing in the target.

    It is a model, so damage just means building it again.
    """
    state = run.store.state(name)
    if run.store.damaged(state):
        state = State(name, batch=state.batch, base=state.batch + 1, stamp=state.stamp)
    return Standing(state, Found(None, None, False), state.batch)


def _mended(
    run: Run, work: Workspace, state: State, found: Found, damaged: list[StoredFile]
) -> tuple[State, tuple[str, ...]]:
    if not damaged:
        return state, ()
    which = f"The staged file {damaged[0].path} was damaged"
    if all(file.kind in ("cursor", "rejects") for file in damaged):
        whole = tuple(file for file in state.files if file not in damaged and file.kind != "cursor")
        return replace(state, files=whole, version=None), (f"{which}, so every row is read.",)
    emptied = State(state.name, batch=state.batch, base=state.batch + 1, stamp=state.stamp)
    if found.has_rows and found.marker and found.marker.batch_id:
        return rebuild(run, work, emptied, found), (f"{which}, so the table was rebuilt from the target.",)
    return emptied, (f"{which}, and the target has no copy, so the table starts afresh.",)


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
