"""Sends a target the batches that it lacks, and takes back a batch that it refuses."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial

from stagepost.core.clock import now
from stagepost.core.errors import RefusedDataError, StagepostError
from stagepost.databases.base import Database
from stagepost.pipeline.ownership import Standing
from stagepost.pipeline.run import Run
from stagepost.report.log import LOG
from stagepost.staging.delta import change_set
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace
from stagepost.staging.write_through import WriteThrough
from stagepost.targets.ledger import Marker
from stagepost.targets.placement import Placement
from stagepost.targets.publisher import Found, Publisher, foreign_rows


class _RefusedBatchError(StagepostError):
    """Staging has taken the batch back."""


def publish(
    run: Run,
    work: Workspace,
    standing: Standing,
    batch: State | WriteThrough,
    placements: Sequence[Placement],
    started: datetime,
) -> int:
    """Returns how many rows of the table itself were sent."""
    publisher, listener = run.publisher, run.options.listener
    state = batch.state if isinstance(batch, WriteThrough) else batch
    if not (run.is_recorded and state.publish and state.layouts):
        run.store.note_published(state, standing.state)
        return 0
    if not standing.is_published:
        check_limits(work, state, placements)
    marker, remakes = _prepared(publisher, standing.found, state, placements)
    sent = 0
    # `deploy` may have made an empty table again, and a prune may have removed versions that the target has.
    held = standing.held if marker.batch_id and standing.held >= state.base and not remakes else 0
    if state.batch != held:
        changes = batch if isinstance(batch, WriteThrough) else change_set(work, state, held, marker.stamp)
        changes = replace(changes, sorting_bytes=run.sorting_bytes)
        listener.expect(state.name, sum(change.affects for change in changes.changes), "")
        sent = changes.changed_rows

        def record(database: Database) -> None:
            if isinstance(batch, WriteThrough):
                batch.commit(run.id)
            if sent:
                publisher.ledger.add_history(database, run.id, state.name, started, sent, state.cursor)

        try:
            publisher.publish(
                placements, marker, changes, record, partial(listener.advance, state.name), remakes=remakes
            )
        except RefusedDataError as error:
            run.store.void_after(state.name, standing.held)
            raise _RefusedBatchError(
                f"The target refused the batch, so it was taken back and nothing has changed. {error} "
                "Add a rule that rejects such rows, or mend them in the source."
            ) from error
    run.store.note_published(batch.commit(run.id) if isinstance(batch, WriteThrough) else state, standing.state)
    return sent


@contextmanager
def staged_regardless(run: Run, batch: State | WriteThrough) -> Iterator[None]:
    """What was read may be dear to read again, so it is staged although the target fails."""
    try:
        yield
    except Exception as error:
        if isinstance(batch, WriteThrough) and not isinstance(error, _RefusedBatchError):
            batch.commit(run.id)
        raise


def _prepared(publisher: Publisher, found: Found, state: State, placements: Sequence[Placement]) -> tuple[Marker, bool]:
    """Creates and widens the tables; or leaves a table in its old shape, and says that the batch is to remake it."""
    if found.marker and found.marker.ours and found.marker.layouts != state.layouts and _is_remade(state, found.marker):
        publisher.refuse_foreign_rows(found)
        if publisher.can_remake(placements, found, state.current_rows):
            return found.marker, True
        # Its rows are all staged, and `deploy` replaces a table that holds no batch and has another layout.
        emptied = replace(found.marker, batch_id="", stamp=None)
        publisher.set_marker(found.marker, emptied)
        found = replace(found, marker=emptied, has_rows=False)
    marker = publisher.deploy(placements, found)
    had = {layout.name for layout in found.marker.layouts} if found.marker and found.table else set()
    if created := [str(one.table) for one in placements if one.ours and one.layout.name not in had]:
        LOG.info("%s: tables created: %s", state.name, ", ".join(created))
    return marker, False


def _is_remade(state: State, marker: Marker) -> bool:
    is_newer = state.pruned_before and marker.stamp and marker.stamp < state.pruned_before
    return state.is_model or bool(is_newer)


def publish_stored(run: Run, work: Workspace, standing: Standing, state: State) -> int:
    """Publishes a state that no extract led to."""
    if standing.has_foreign_rows and state.publish:
        raise foreign_rows(state.name)
    run.options.listener.stage(state.name, "publish")
    return publish(run, work, standing, state, run.publisher.place(state.layouts, standing.found), now())


def check_limits(work: Workspace, state: State, placements: Sequence[Placement]) -> None:
    """Earlier batches may have been validated for another target, which could hold more."""
    relations = work.store.relations(state)
    for placement in (one for one in placements if one.limits and state.stored("versions", one.layout.name)):
        layout = placement.layout
        rows = relations.versions(layout) if layout.load == "incremental" else relations.current(layout)
        found = work.row(f"SELECT {', '.join(f'count_if({rule.broken})' for rule in placement.limits)} FROM ({rows})")
        if broken := [f"{rule.name} ({count:,})" for rule, count in zip(placement.limits, found, strict=True) if count]:
            raise StagepostError(
                f"This target cannot hold staged rows of {layout.name} unchanged, so nothing was sent: "
                f"{', '.join(broken)}. Widen its columns, or use another target."
            )
