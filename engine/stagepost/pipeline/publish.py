"""Sends a target the batches that it lacks, and takes back a batch that it refuses."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from stagepost.core.errors import RefusedDataError, StagepostError
from stagepost.databases.base import Database
from stagepost.pipeline.ownership import Standing
from stagepost.pipeline.run import Run
from stagepost.staging.delta import change_set
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace
from stagepost.targets.placement import Placement


def publish(
    run: Run, work: Workspace, standing: Standing, state: State, placements: Sequence[Placement], started: datetime
) -> int:
    """Returns how many rows of the table itself were sent."""
    publisher, listener = run.publisher, run.options.listener
    marker = publisher.deploy(placements, standing.found)
    sent = 0
    if state.batch != standing.held:
        changes = change_set(work, state, standing.held, marker.stamp)
        listener.expect(state.name, sum(change.affects for change in changes.changes), "")
        sent = changes.changed_rows

        def record(database: Database) -> None:
            if sent:
                publisher.ledger.add_history(database, run.id, state.name, started, sent, state.cursor)

        try:
            publisher.publish(placements, marker, changes, record, partial(listener.advance, state.name))
        except RefusedDataError as error:
            run.store.void_after(state.name, standing.held)
            raise StagepostError(
                f"The target refused the batch, so it was taken back and nothing has changed. {error} "
                "Add a rule that rejects such rows, or mend them in the source."
            ) from error
    run.store.note_published(state, standing.state)
    return sent
