"""A run on a throwaway copy of the store, with nothing published: what the real one would do."""

from stagepost.contract.model import Contract
from stagepost.pipeline.ingest import chosen, source_jobs
from stagepost.pipeline.reclean import load_as_cleaned_today
from stagepost.pipeline.run import Options, Run, execute
from stagepost.pipeline.schedule import run_jobs
from stagepost.report.results import RunResult
from stagepost.staging.access import read_store


def plan(contract: Contract, options: Options) -> RunResult:
    def job(run: Run) -> None:
        with source_jobs(run) as jobs:
            run_jobs(run, chosen(jobs, options.tables), load_as_cleaned_today)

    return execute(
        contract, options, "plan", job, read_store(contract, or_empty=True, from_source=True), recorded=False
    )
