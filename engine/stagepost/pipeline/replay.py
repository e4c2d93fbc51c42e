"""Runs today's cleaning, rules and models over each key's latest raw row."""

from dataclasses import replace

from stagepost.contract.model import Contract
from stagepost.pipeline.ingest import chosen, source_jobs
from stagepost.pipeline.run import Options, Run, execute
from stagepost.pipeline.schedule import run_jobs
from stagepost.pipeline.stored import stored_tables
from stagepost.pipeline.table import load_table
from stagepost.report.results import RunResult
from stagepost.sources.stored import StoredSource


def replay(contract: Contract, options: Options) -> RunResult:
    def job(run: Run) -> None:
        stored_tables(run)
        with source_jobs(run, StoredSource(run.store)) as jobs:
            run_jobs(
                run, [replace(job, is_replay=not job.is_model) for job in chosen(jobs, options.tables)], load_table
            )

    return execute(contract, options, "replay", job)
