"""The pipeline for one table."""

from dataclasses import replace

from stagepost.core.errors import StoppedError
from stagepost.core.names import counted
from stagepost.pipeline.afresh import reshaped
from stagepost.pipeline.commit import commit, discard
from stagepost.pipeline.identity import refuse_loading_twice
from stagepost.pipeline.outcome import clearing_reports, outcome, report_rejects
from stagepost.pipeline.ownership import settle, unpublished
from stagepost.pipeline.progress import Stages
from stagepost.pipeline.publish import publish, staged_regardless
from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import Job
from stagepost.pipeline.stage import stage
from stagepost.pipeline.table_plan import describe, plan_table
from stagepost.report.results import TableResult
from stagepost.staging.workspace import Workspace


def load_table(run: Run, job: Job) -> TableResult:
    """Settle who holds what; extract, land, validate and merge; guard; commit; publish."""
    stages = Stages(run, job.name)
    with Workspace(run.store, job.name, run.statements[job.name]) as work:
        stages.enter("extract")
        standing = settle(run, work) if job.publish else unpublished(run, job.name)
        with clearing_reports(run, job.name):
            table = describe(job, standing.state)
            standing = reshaped(job, work, standing, table)
            plan = plan_table(run, job, standing, table)
            refuse_loading_twice(run, job, work, standing.state, table, plan.design)
            is_met = plan.is_met_by(standing.state) and not run.options.full
            staged = None if is_met else stage(run, job, work, standing, plan, stages)

        result = TableResult("succeeded", loaded=True, notes=standing.notes)
        if staged:
            plan, result = staged.plan, outcome(run, work, standing, staged)
            report_rejects(run, work, staged)
            if not result.loaded:
                discard(run, standing, staged)
                return stages.timed(result)
            if run.options.stop.is_set() and staged.extract.ending.complete:
                raise StoppedError
        batch = commit(run, work, standing, staged) if staged else standing.state

        stages.enter("publish")
        with staged_regardless(run, batch):
            sent = publish(run, work, standing, batch, plan.placements, stages.started)
        if sent and not standing.is_published:
            result = replace(
                result,
                notes=(*result.notes, f"The target lacked earlier batches, so it was sent {counted(sent, 'row')}."),
            )
        return stages.timed(result)
