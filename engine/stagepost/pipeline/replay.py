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
            wanted = chosen(jobs, options.tables)
            replays = [
                job if job.is_model else replace(job, is_replay=True, may_remake=options.force) for job in wanted
            ]
            run_jobs(run, replays, load_table)

    return execute(contract, options, "replay", job)
