"""Commits a staged extract's rows, rejects and cursor as one batch."""

from dataclasses import replace

from stagepost.pipeline.ownership import Standing
from stagepost.pipeline.run import Run
from stagepost.pipeline.stage import Staged
from stagepost.staging.compact import join_files
from stagepost.staging.merge import write_batch
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace
from stagepost.staging.write_through import WriteThrough, write_through


def commit(run: Run, work: Workspace, standing: Standing, staged: Staged) -> State | WriteThrough:
    """A run that changes nothing leaves no batch. A first one is handed on, to be committed as it is sent."""
    before, state = standing.state, staged.state.next_batch()
    if not before.batch and run.is_recorded and state.publish and (rows := staged.counts.inserted):
        state = _completed(state, before, staged)
        return write_through(work, state, staged.checked, staged.extract.landing, rows, run.id)
    for table in staged.plan.design.respelled:
        # Files that hold a column in different types would give 1 or 1.0, by which others they are read with.
        state = join_files(work, state, state.stored("versions", table))
        # A target that we alter has turned its values into text in its own way, so it is filled again.
        state = replace(state, base=state.batch) if staged.plan.placements[0].ours else state
    state = _completed(write_batch(work, state, staged.checked, staged.counts, staged.policy, run.id), before, staged)
    if _content(state) == _content(before):
        return before
    run.store.commit(state, run.id)
    return state


def discard(run: Run, standing: Standing, staged: Staged) -> None:
    for file in set(staged.state.files) - set(standing.state.files):
        (run.store.folder / file.path).unlink()


def _completed(state: State, before: State, staged: Staged) -> State:
    plan, read = staged.plan, staged.extract
    if read.index:
        state = read.index.write(state, rows_changed=state.files != before.files)
    elif plan.signature != before.signature:
        state = replace(
            state, files=state.files_with("cursor", None), cursor=state.cursor if staged.policy.is_replay else None
        )
    return replace(
        state,
        signature=plan.signature,
        version=plan.table.version if read.ending.complete else None,
        memory=read.ending.memory,
        schema_changes=plan.design.schema_changes,
    )


def _content(state: State) -> State:
    return replace(state, batch=0, batch_id="", stamp=None, schema_changes=(), row_bytes=0)
