"""Takes a table from its source to the brink of a commit: extracted, validated and compared."""

from dataclasses import dataclass, replace

from stagepost.core.errors import StagepostError
from stagepost.core.names import MARK, ROW, digest
from stagepost.pipeline.extract import Extract, extract
from stagepost.pipeline.identity import identity, rules_of
from stagepost.pipeline.ownership import Standing
from stagepost.pipeline.progress import Stages
from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import Job
from stagepost.pipeline.table_plan import Plan, plan_table
from stagepost.staging.design import Design
from stagepost.staging.merge import Counts, Policy, compare, failures_by_rule
from stagepost.staging.rejects import write_rejects
from stagepost.staging.sqlfiles import column_list
from stagepost.staging.state import State
from stagepost.staging.validate import Checked, validate
from stagepost.staging.workspace import Workspace

NEVER_HELD = f"{ROW} IN (SELECT {ROW} FROM landed WHERE {MARK} = 1)"
"""In a replay, other cleaning may change an appended row, but another row of its key may not."""


@dataclass(frozen=True)
class Staged:
    plan: Plan
    extract: Extract
    checked: Checked
    policy: Policy
    counts: Counts
    failures: dict[str, int]
    state: State
    """The table's last state, with the new layouts and rejects."""


def stage(run: Run, job: Job, work: Workspace, standing: Standing, plan: Plan, stages: Stages) -> Staged:
    before = standing.state
    read = extract(
        run, job, work, plan.table, plan.design, before, full=run.options.full or plan.signature != before.signature
    )
    if read.ending.table:
        plan = plan_table(run, job, standing, read.ending.table, plan)
    design, policy = _as_sent_before(plan.design, before, job), _policy(job, plan, read)
    if read.ending.is_reshaped or plan.signature != before.signature:
        policy = replace(policy, compares_children=True)

    stages.enter("validate")
    limits = {placement.layout.name: placement.limits for placement in plan.placements}
    checked = validate(work, design, read.landing, limits, policy.present)

    stages.enter("merge")
    state = replace(
        before,
        layouts=design.layouts,
        origin=design.origin,
        is_model=job.is_model,
        publish=job.publish,
        after=job.after,
        identity=identity(run, job, design.layout),
    )
    state = replace(state, row_bytes=max(before.row_bytes, read.landing.row_bytes))
    state = _with_source_facts(state, design, checked, policy)
    counts = compare(work, state, checked, read.landing.rows, policy)
    if job.is_replay and (before.uncleaned or plan.design.schema_changes or state.identity != before.identity):
        replaced = counts.updated + counts.unchanged - checked.overtaken + counts.deleted
        are_left = counts.rejected and replaced < before.current_rows
        state = replace(state, uncleaned=digest(repr(rules_of(run, job))) if are_left else "")
    failures = failures_by_rule(work) if counts.rejected else {}
    return Staged(plan, read, checked, policy, counts, failures, write_rejects(work, state, checked, counts))


def _as_sent_before(design: Design, before: State, job: Job) -> Design:
    """JSON is unpacked again in a replay, and so needs no record of its types."""
    if design.origin.is_json:
        return design
    sent_as = {column.name: column.type.stored_as for column in design.origin.columns} | dict(before.sent_as)
    return replace(design, sent_as=sent_as, is_replay=job.is_replay)


def _with_source_facts(state: State, design: Design, checked: Checked, policy: Policy) -> State:
    """A replay learns nothing about the source."""
    if policy.replayed:
        unfilled = dict.fromkeys((*state.unfilled, *design.added, *design.returned))
        return replace(
            state, unfilled=tuple(unfilled), origin=replace(state.origin, carried=policy.replayed.origin.carried)
        )
    if design.origin.is_json:
        return state
    sent_as = {**design.sent_as, **{name: has for name, has in checked.landed.items() if has != "NULL"}}
    unusual = (
        (one.name, sent_as[one.name]) for one in design.origin.columns if sent_as[one.name] != one.type.stored_as
    )
    return replace(state, unfilled=design.unfilled, sent_as=tuple(unusual))


def _is_another_row(design: Design) -> str:
    """An item of JSON is the same while its hash is, although a wider column or a new spec gives it other cells."""
    if not (design.origin.is_json and "hash" in design.layout.names):
        return "true"
    same = column_list(dict.fromkeys((*design.layout.key, "hash")))
    return f"{ROW} NOT IN (SELECT {ROW} FROM accepted SEMI JOIN current_rows USING ({same}))"


def _policy(job: Job, plan: Plan, read: Extract) -> Policy:
    load, ending = plan.design.layout.load, read.ending
    if not ending.complete and ending.error and load == "truncate":
        raise StagepostError(f"{ending.error} The table keeps its last complete extract.")
    mirrors = job.is_replay or (load in ("incremental", "truncate") and job.spec.deletes == "retire")
    present = read.present if mirrors and ending.complete else None
    design = plan.design
    cursor = design.cursor.name if design.cursor and read.is_by_cursor else None
    return Policy(
        present,
        only_adding=None if load != "append" else NEVER_HELD if job.is_replay else _is_another_row(design),
        added=design.added,
        returned=design.returned,
        replayed=plan.table.detail if job.is_replay else None,
        is_replay=job.is_replay,
        not_read=read.rows_not_read,
        read_by=next((name for name, source in design.inputs.items() if source == cursor), None),
    )
