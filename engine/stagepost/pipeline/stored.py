"""What the jobs that work from the store alone have in common."""

from collections.abc import Callable, Sequence

from stagepost.core.errors import ContractError, StagepostError
from stagepost.core.names import suggestion
from stagepost.pipeline.ownership import Standing, settle, unpublished
from stagepost.pipeline.progress import Stages
from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import run_jobs
from stagepost.report.results import TableResult
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace


def stored_tables(run: Run) -> list[State]:
    """The store's tables, or those of them that the call names."""
    states = {name.casefold(): state for name, state in run.store.states.items()}
    if not states:
        name = run.contract.name
        raise StagepostError(
            f"Nothing is staged for '{name}'. Run `stagepost ingest {name}`, "
            f"or `stagepost restore {name} --from-target`."
        )
    for name in run.options.tables:
        if name.casefold() not in states:
            raise ContractError(f"No table '{name}' is staged.{suggestion(name, run.store.states)}")
    return [states[name] for name in dict.fromkeys(map(str.casefold, run.options.tables))] or list(states.values())


def for_each_table(
    run: Run, states: Sequence[State], stage: str, work_on: Callable[[Workspace, State], TableResult]
) -> None:
    def in_workspace(run: Run, state: State) -> TableResult:
        stages = Stages(run, state.name)
        stages.enter(stage)
        with Workspace(run.store, state.name, run.statements[state.name]) as work:
            return stages.timed(work_on(work, state))

    run_jobs(run, states, in_workspace)


def standing_of(run: Run, work: Workspace, *, thorough: bool = False) -> Standing:
    return settle(run, work, thorough=thorough) if run.store.state(work.name).publish else unpublished(run, work.name)
