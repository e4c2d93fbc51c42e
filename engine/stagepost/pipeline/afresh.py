"""When a table's rows are made again from scratch: a model that changed shape, or a replay under a new design."""

from dataclasses import replace

from stagepost.core.clock import now_after
from stagepost.core.errors import StagepostError
from stagepost.pipeline.design import design_table
from stagepost.pipeline.evolve import IncompatibleError, evolve
from stagepost.pipeline.ownership import Standing
from stagepost.pipeline.schedule import Job
from stagepost.sources.base import SourceTable
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace


def reshaped(job: Job, work: Workspace, standing: Standing, table: SourceTable) -> Standing:
    """The standing as it is, or that of an empty table where this one is to be made afresh."""
    state = standing.state
    if not state.layouts:
        return standing
    if not (_model_changed(job, state, table) if job.is_model else _forced(job, work, state, table)):
        return standing
    afresh = State(state.name, batch=state.batch, batch_id=state.batch_id, stamp=state.stamp, displaced=state.displaced)
    afresh = replace(afresh, base=state.batch + 1, pruned_before=now_after(state.stamp))
    return replace(
        standing, state=afresh, held=0, notes=(*standing.notes, "Its columns or key changed, so it was made afresh.")
    )


def _model_changed(job: Job, state: State, table: SourceTable) -> bool:
    # What was rebuilt from the target has no origin, and does not know that it is a model.
    if not state.is_model and (state.origin.name or state.layout.load != "truncate"):
        raise StagepostError(f"{table.origin}: '{job.name}' is a table that was loaded earlier. Rename the file.")
    shapes = {
        (tuple((column.name, column.type, column.required) for column in layout.columns), layout.key)
        for layout in (design_table(job.name, job.spec, table).layout, state.layout)
    }
    return len(shapes) > 1


def _forced(job: Job, work: Workspace, state: State, table: SourceTable) -> bool:
    if not (job.may_remake and state.can_be_remade):
        return False
    try:
        evolve(design_table(job.name, job.spec, table), state)
    except IncompatibleError:
        if work.count(table.detail.unknown()):
            raise StagepostError(
                "Some of its rows came from the target and have no raw form. Load it under a new name."
            ) from None
        return True
    return False
