"""Keeps an edit of a table's cleaning from loading its rows a second time."""

from dataclasses import replace

from stagepost.pipeline.identity import is_cleaned_otherwise
from stagepost.pipeline.outcome import clearing_reports
from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import Job
from stagepost.pipeline.table import load_table
from stagepost.pipeline.table_plan import describe
from stagepost.report.results import TableResult


def load_as_cleaned_today(run: Run, job: Job) -> TableResult:
    """Loads a table. If its cleaning has changed, its held rows are cleaned again first, or they would load twice."""
    state = run.store.state(job.name)
    if not is_cleaned_otherwise(run, job, state):
        return load_table(run, job)
    from stagepost.sources.stored import StoredSource

    with clearing_reports(run, job.name):
        stored = StoredSource(run.store, describe(job, state).columns)
    replayed = load_table(run, replace(job, source=stored, is_replay=True))
    if not replayed.loaded:
        return replace(
            replayed, error=f"Its cleaning has changed, so its held rows were cleaned again first. {replayed.error}"
        )
    result, cleaned = load_table(run, job), replayed.inserted + replayed.updated
    left = state.current_rows - replayed.updated - replayed.unchanged - replayed.deleted if replayed.rejected else 0
    notes = {
        f"Its cleaning has changed, so {cleaned:,} of the rows that it held were cleaned again first.": cleaned,
        f"The rules now reject {left:,} of the rows that it held, so those stay as they were. "
        "`stagepost replay` puts them in the reject file.": left > 0,
    }
    changes = tuple(dict.fromkeys((*replayed.schema_changes, *result.schema_changes)))
    return replace(result, notes=(*filter(notes.get, notes), *result.notes), schema_changes=changes)
