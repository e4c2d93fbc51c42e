"""The pipeline for one table: extract, land, validate, merge, commit, publish, report."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

from stagepost.core.clock import now
from stagepost.core.errors import StagepostError, StoppedError
from stagepost.core.names import digest, file_name
from stagepost.pipeline.design import design_table
from stagepost.pipeline.evolve import evolve
from stagepost.pipeline.extract import Extract, extract
from stagepost.pipeline.guards import check_deletes, check_rejects, check_schema
from stagepost.pipeline.models import reshaped
from stagepost.pipeline.ownership import Standing, settle, unpublished
from stagepost.pipeline.publish import publish
from stagepost.pipeline.references import rules_digest, with_references
from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import Job
from stagepost.report.log import LOG
from stagepost.report.rejects import clear_reports, write_reports
from stagepost.report.results import TableResult
from stagepost.sources.base import SourceTable
from stagepost.staging.design import Design
from stagepost.staging.merge import Counts, Policy, compare, failures_by_rule, write_batch, write_rejects
from stagepost.staging.samples import cells, sample_changes
from stagepost.staging.state import State
from stagepost.staging.validate import Checked, validate
from stagepost.staging.workspace import Workspace
from stagepost.targets.ledger import Entity
from stagepost.targets.placement import Placement
from stagepost.targets.publisher import foreign_rows

LOGGED_REJECTS = 10_000


@dataclass(frozen=True)
class Plan:
    """A table as it is to be loaded."""

    table: SourceTable
    design: Design
    placements: tuple[Placement, ...]
    signature: str


@dataclass(frozen=True)
class Staged:
    """An extract that has been validated and compared. Nothing of it is committed."""

    plan: Plan
    extract: Extract
    checked: Checked
    policy: Policy
    counts: Counts
    failures: dict[str, int]
    state: State


class Stages:
    """Times the stages, and tells the display of each."""

    def __init__(self, run: Run, table: str) -> None:
        self.run, self.table, self.started = run, table, now()
        self._marks: list[tuple[str, float]] = []

    def enter(self, name: str, total: int | None = None) -> None:
        self.run.options.listener.stage(self.table, name, total)
        self._marks.append((name, time.monotonic()))

    def timed(self, result: TableResult) -> TableResult:
        ends = [at for _, at in self._marks[1:]] + [time.monotonic()]
        stages = {name: round(end - at, 3) for (name, at), end in zip(self._marks, ends, strict=True)}
        return replace(result, stages=stages, seconds=round(sum(stages.values()), 3))


def load_table(run: Run, job: Job) -> TableResult:
    stages = Stages(run, job.name)
    with Workspace(run.store, job.name, run.statements[job.name]) as work:
        stages.enter("extract")
        standing = settle(run, work) if job.publish else unpublished(run, job.name)
        with clearing_reports(run, job):
            table = describe(job, standing.state)
            standing = reshaped(job, standing, table)
            plan = plan_table(run, job, standing, table)
            staged = None if is_unchanged(run, plan, standing.state) else stage(run, job, work, standing, plan, stages)
        if staged is None:
            publish(run, work, standing, standing.state, plan.placements, stages.started)
            return stages.timed(TableResult("succeeded", loaded=True, notes=standing.notes))
        return stages.timed(conclude(run, work, standing, staged, stages))


@contextmanager
def clearing_reports(run: Run, job: Job) -> Iterator[None]:
    """Reports describe the input as it now stands, so input that can't be read has none."""
    try:
        yield
    except Exception:
        if run.is_recorded:
            clear_reports(run.contract, job.name)
        raise


def describe(job: Job, state: State) -> SourceTable:
    """A key that was found in JSON stays the key, although today's items might suggest another, or none."""
    spec, inputs = job.spec, dict(state.origin.inputs)
    if (
        state.stored("versions")
        and not spec.key
        and "raw_json" in inputs
        and any(one.path for one in state.origin.columns)
    ):
        found = [state.layout.column(name) for name in state.layout.key]
        if all(column.path for column in found):
            spec = spec.model_copy(update={"key": tuple(inputs[column.name] for column in found)})
    return job.source.describe(job.name, spec)


def plan_table(run: Run, job: Job, standing: Standing, table: SourceTable) -> Plan:
    found = standing.found
    others = {name: state.layout for name, state in list(run.store.states.items())} | run.layouts
    design = evolve(with_references(design_table(job.name, job.spec, table), others), standing.state)
    run.layouts[job.name] = design.layout
    layout, spec = design.layout, job.spec
    only_adds = layout.load == "append" and not layout.key
    if standing.has_foreign_rows and job.publish and not only_adds:
        raise foreign_rows(job.name)
    placements = run.publisher.place(design.layouts, found)
    cursor = design.cursor.name if design.cursor else None
    run.entities[job.name] = Entity(
        job.name, table.origin, ",".join(layout.key) or None, cursor, layout.load, spec.chunksize, True
    )
    rules = spec.model_dump_json(exclude={"chunksize", "active", "max_deleted", "max_rejected"}, exclude_defaults=True)
    return Plan(
        table,
        design,
        placements,
        digest(
            repr(
                (
                    job.source.identity,
                    job.publish,
                    rules,
                    rules_digest(run.contract, job.name),
                    design.origin.columns,
                    layout.key,
                )
            ),
            32,
        ),
    )


def is_unchanged(run: Run, plan: Plan, state: State) -> bool:
    same = (plan.table.version, plan.signature) == (state.version, state.signature)
    return same and state.version is not None and not run.options.full and not state.stored("rejects")


def stage(run: Run, job: Job, work: Workspace, standing: Standing, plan: Plan, stages: Stages) -> Staged:
    before = standing.state
    full = run.options.full or plan.signature != before.signature
    read = extract(run, job, work, plan.table, plan.design, before, full=full)
    if read.ending.table and read.ending.table != plan.table:
        plan = replace(plan_table(run, job, standing, read.ending.table), signature=plan.signature)
    design, load = plan.design, plan.design.layout.load
    if not read.ending.complete and read.ending.error and load == "truncate":
        raise StagepostError(f"{read.ending.error} The table keeps its last complete extract.")
    mirrors = job.is_replay or (load in ("incremental", "truncate") and job.spec.deletes == "retire")
    present = read.present if mirrors and read.ending.complete else None
    policy = Policy(present, may_update=job.is_replay or load != "append", is_replay=job.is_replay)

    stages.enter("validate")
    checked = validate(work, design, read.landing, {one.layout.name: one.limits for one in plan.placements}, present)

    stages.enter("merge")
    state = replace(before, layouts=design.layouts, origin=design.origin, is_model=job.is_model)
    state = replace(state, publish=job.publish, after=job.after)
    counts = compare(work, state, checked, read.landing.rows, policy)
    return Staged(plan, read, checked, policy, counts, failures_by_rule(work) if counts.rejected else {}, state)


def conclude(run: Run, work: Workspace, standing: Standing, staged: Staged, stages: Stages) -> TableResult:
    """Guards, commits and publishes. A failure from here on still reports the counts."""
    counts, failures = staged.counts, staged.failures
    result = outcome(run, work, standing, staged)
    state = write_rejects(work, staged.state, staged.checked, counts)
    if run.is_recorded:
        write_reports(work, state, counts, failures)
        if counts.rejected and not staged.plan.table.rejects_expected:
            log_rejects(work, state)
    else:
        result = replace(result, samples=sample_changes(work, state, counts))
    if not result.loaded:
        for file in set(state.files) - set(staged.state.files):
            (run.store.folder / file.path).unlink()
        return result
    if run.options.stop.is_set() and staged.extract.ending.complete:
        raise StoppedError
    state = commit(run, work, standing.state, replace(staged, state=state))
    stages.enter("publish")
    sent = publish(run, work, standing, state, staged.plan.placements, stages.started)
    if sent and not standing.is_published:
        result = replace(
            result, notes=(*result.notes, f"The target lacked earlier batches, so {sent:,} rows were sent.")
        )
    return result


def outcome(run: Run, work: Workspace, standing: Standing, staged: Staged) -> TableResult:
    """How the table stands if the target takes it. `loaded` is false where a guard stops it."""
    plan, ending, counts = staged.plan, staged.extract.ending, staged.counts
    notes = [*standing.notes, *plan.design.notes, *ending.notes, *staged.checked.notes]
    notes += [*(note for one in plan.placements for note in one.notes), *_remarks(run, work, staged)]
    result = TableResult(
        "succeeded",
        **asdict(counts),
        failures=staged.failures,
        notes=tuple(dict.fromkeys(notes)),
        schema_changes=plan.design.schema_changes,
        counters=dict(ending.counters),
        loaded=True,
    )
    look = f"output/{run.contract.name}/invalid/{file_name(work.name)}_invalid.csv"
    try:
        check_schema(plan.design)
        check_rejects(plan.design, counts, staged.failures, look)
        if plan.table.guarded and not run.options.force:
            check_deletes(plan.design, counts, standing.state.current_rows)
    except StagepostError as stopped:
        return replace(result, status="failed", error=str(stopped), loaded=False, inserted=0, updated=0, deleted=0)
    if ending.error:
        return replace(result, status="failed", error=ending.error)
    if counts.rejected and not plan.table.rejects_expected:
        return replace(
            result,
            status="failed",
            error=f"The good rows load, but {counts.rejected:,} were rejected. They are in {look}.",
        )
    return result


def commit(run: Run, work: Workspace, before: State, staged: Staged) -> State:
    """Commits rows, rejects and cursor as one batch. A run that changes none of them leaves no batch."""
    plan, read, counts = staged.plan, staged.extract, staged.counts
    state = staged.state.next_batch()
    state = write_batch(work, state, staged.checked, counts, staged.policy, run.id)
    if read.index:
        state = read.index.write(state, rows_changed=state.files != before.files)
    elif plan.signature != before.signature:
        state = replace(
            state, files=state.files_with("cursor", None), cursor=state.cursor if staged.policy.is_replay else None
        )
    version = plan.table.version if read.ending.complete else None
    state = replace(state, signature=plan.signature, version=version, memory=read.ending.memory)
    if (
        replace(
            state,
            batch=before.batch,
            batch_id=before.batch_id,
            stamp=before.stamp,
            schema_changes=before.schema_changes,
        )
        == before
    ):
        return before
    state = replace(
        state, schema_changes=plan.design.schema_changes, row_bytes=max(before.row_bytes, read.landing.row_bytes)
    )
    run.store.commit(state, run.id)
    return state


def log_rejects(work: Workspace, state: State) -> None:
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
