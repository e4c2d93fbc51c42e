"""Creates a contract's tables, indexes and entity_params without loading anything."""

from contextlib import closing
from dataclasses import replace

from stagepost.contract.model import Contract
from stagepost.core.errors import StagepostError
from stagepost.core.schema import Layout
from stagepost.pipeline.design import design_table
from stagepost.pipeline.extract import extract
from stagepost.pipeline.ingest import chosen, clear_samples, mirror_contract, source_jobs, table_jobs
from stagepost.pipeline.ownership import Standing, settle
from stagepost.pipeline.progress import Stages
from stagepost.pipeline.rebuild import rebuild
from stagepost.pipeline.references import with_references
from stagepost.pipeline.run import Options, Run, execute, open_ledgers
from stagepost.pipeline.schedule import Job, in_sequence, run_jobs
from stagepost.pipeline.table_plan import describe, plan_table
from stagepost.report.results import RunResult, TableResult
from stagepost.sources.base import SourceTable
from stagepost.sources.registry import open_source
from stagepost.staging.access import write_store
from stagepost.staging.workspace import Workspace
from stagepost.targets.ledger import Marker
from stagepost.targets.publisher import Owner, Publisher


def deploy(contract: Contract, options: Options, *, adopt: bool = False) -> RunResult:
    """With `adopt`, the rows that another tool left in the tables become the start of their history."""

    def job(run: Run) -> None:
        with source_jobs(run) as jobs:
            clear_samples(run)
            tables = [job for job in chosen(jobs, options.tables) if not job.is_model]
            run_jobs(run, tables, lambda run, job: _deploy_table(run, job, adopt))
            mirror_contract(run, jobs)

    return execute(contract, options, "deploy", job, write_store(contract, from_source=True))


def definitions(contract: Contract, tables: tuple[str, ...] = ()) -> list[str]:
    """The DDL for an empty target. It asks the source for its columns, and leaves the target alone."""
    with open_ledgers(contract) as (ledger, runs), closing(open_source(contract)) as source:
        publisher = Publisher(ledger.target, ledger, Owner(contract.name, "", False))
        statements = ledger.statements() + (runs.statements() if runs is not ledger else [])
        designed: dict[str, Layout] = {}
        for job in in_sequence(chosen(table_jobs(contract, source, source.find_tables(contract.spec.tables)), tables)):
            design = with_references(design_table(job.name, job.spec, source.describe(job.name, job.spec)), designed)
            designed[job.name] = design.layout
            statements += publisher.statements(design.layouts)
    return statements


def _deploy_table(run: Run, job: Job, adopt: bool) -> TableResult:
    stages = Stages(run, job.name)
    stages.enter("deploy")
    with Workspace(run.store, job.name, run.statements[job.name]) as work:
        standing = settle(run, work)
        table, found = describe(job, standing.state), standing.found
        if adopt and standing.has_foreign_rows:
            return stages.timed(_adopt(run, work, standing, _whole_shape(run, job, work, standing, table)))
        plan = plan_table(run, job, standing, table)
        run.publisher.deploy(plan.placements, found, with_indexes=True)
        notes = (*standing.notes, *plan.design.notes, *(note for one in plan.placements for note in one.notes))
        return stages.timed(TableResult("succeeded", notes=notes, loaded=True))


def _whole_shape(run: Run, job: Job, work: Workspace, standing: Standing, table: SourceTable) -> tuple[Layout, ...]:
    """JSON has columns and child tables that only its items show. Left out, they would make every row look changed."""
    unowned = replace(standing, found=replace(standing.found, has_rows=False))
    design = plan_table(run, job, unowned, table).design
    if not any(column.path for column in table.columns):
        return design.layouts
    ending = extract(run, job, work, table, design, standing.state, full=True).ending
    if ending.error:
        raise StagepostError(f"{ending.error} Nothing was taken over, as the items must be read to learn their shape.")
    return plan_table(run, job, unowned, ending.table or table).design.layouts


def _adopt(run: Run, work: Workspace, standing: Standing, layouts: tuple[Layout, ...]) -> TableResult:
    if run.store.sample:
        raise StagepostError(
            "The source is the sample, and sample rows never join real ones. Set the source's variable."
        )
    before, publisher = standing.found.marker, run.publisher
    state = rebuild(run, work, standing.state, replace(standing.found, marker=None), layouts)
    rows = state.target_rows
    ours = standing.found.ours
    marker = Marker(
        state.name, run.contract.name, run.store.id, layouts, ours, False, state.batch_id, state.stamp, rows
    )
    publisher.set_marker(before, marker)
    run.store.note_published(state, standing.state)
    notes = (f"Took over {rows:,} rows, of which {state.current_rows:,} are current.",)
    return TableResult("succeeded", read=rows, unchanged=rows, notes=notes, loaded=True)
