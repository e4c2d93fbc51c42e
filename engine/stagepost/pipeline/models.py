"""The project's SQL models, as jobs for the pipeline."""

from collections.abc import Sequence

from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import Job


def model_jobs(run: Run, tables: Sequence[str]) -> list[Job]:
    """A job for each model of the contract, whose tables are `tables`."""
    return []
