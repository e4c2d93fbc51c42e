"""Judges a staged extract, and tells people about it: the result, the reject files and the log."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace

from stagepost.core.errors import StagepostError
from stagepost.core.names import file_name
from stagepost.pipeline.guards import check_deletes, check_rejects, check_schema
from stagepost.pipeline.ownership import Standing
from stagepost.pipeline.run import Run
from stagepost.pipeline.stage import Staged
from stagepost.report.log import LOG
from stagepost.report.rejects import clear_reports, write_reports
from stagepost.report.results import TableResult
from stagepost.staging.samples import cells, sample_changes
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace

LOGGED_REJECTS = 10_000


def outcome(run: Run, work: Workspace, standing: Standing, staged: Staged) -> TableResult:
    """How the table stands if the target takes it. `loaded` is false where a guard stops it."""
    plan, ending, counts = staged.plan, staged.extract.ending, staged.counts
    notes = [*standing.notes, *plan.design.notes, *ending.notes, *staged.checked.notes]
    notes += [*(note for one in plan.placements for note in one.notes), *_remarks(run, work, staged)]
    if counts.rejected and staged.policy.is_replay:
        notes.append(
            "A row that is rejected now keeps the version that was loaded before."
            if standing.state.layouts
            else "The rejected rows are no longer in the table. If their source is gone, copy the reject file."
        )
    result = TableResult(
        "succeeded",
        **asdict(counts),
        failures=staged.failures,
        notes=tuple(dict.fromkeys(notes)),
        schema_changes=plan.design.schema_changes,
        counters=dict(ending.counters),
        loaded=True,
        samples=() if run.is_recorded else sample_changes(work, staged.state, counts),
    )
    reject_file = f"output/{run.contract.name}/invalid/{file_name(work.name)}_invalid.csv"
    try:
        check_schema(plan.design)
        check_rejects(plan.design, counts, staged.failures, reject_file)
        if plan.table.guarded and not run.options.force:
            check_deletes(plan.design, counts, standing.state.current_rows, is_replay=staged.policy.is_replay)
    except StagepostError as stopped:
        return replace(result, status="failed", error=str(stopped), loaded=False, inserted=0, updated=0, deleted=0)
    error = ending.error
    if counts.rejected and not plan.table.rejects_expected:
        error = error or f"The good rows load. Rejected: {counts.rejected:,}, listed in {reject_file}."
    return replace(result, status="failed", error=error) if error else result


def report_rejects(run: Run, work: Workspace, staged: Staged) -> None:
    if run.is_recorded:
        write_reports(work, staged.state, staged.counts, staged.failures, staged.extract.rows_not_read)
        if staged.counts.rejected and not staged.plan.table.rejects_expected:
            _log_rejects(work, staged.state)


@contextmanager
def clearing_reports(run: Run, table: str) -> Iterator[None]:
    """Reports describe the input as it now stands, so input that can't be read has none."""
    try:
        yield
    except Exception:
        if run.is_recorded:
            clear_reports(run.contract, table)
        raise


def _log_rejects(work: Workspace, state: State) -> None:
    key = tuple(source for name, source in state.origin.inputs if name in state.layout.key)
    for row in cells(work, (*key, "_sp_reasons"), f"({work.store.relations(state).rejects()})", LOGGED_REJECTS):
        reasons = row.pop("_sp_reasons")
        LOG.warning("%s: rejected %s for %s", state.name, row or "a row", reasons)


def _remarks(run: Run, work: Workspace, staged: Staged) -> list[str]:
    remarks = [one for placed in staged.plan.placements[0].columns for one in run.publisher.target.remarks(placed)]
    if not remarks or not (staged.counts.inserted or staged.counts.updated):
        return []
    found = work.row(f"SELECT {', '.join(f'count_if({remark.broken})' for remark in remarks)} FROM accepted")
    return [f"{count:,} {remark.name}" for remark, count in zip(remarks, found, strict=True) if count]
