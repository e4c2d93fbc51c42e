"""Keeps an edit of a table's cleaning from loading its rows a second time."""

from dataclasses import replace

from stagepost.core.errors import StagepostError
from stagepost.pipeline.afresh import rows_without_raw_form
from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import Job
from stagepost.pipeline.table import load_table
from stagepost.pipeline.table_plan import is_cleaned_otherwise
from stagepost.report.results import TableResult
from stagepost.staging.workspace import Workspace


def load_as_cleaned_today(run: Run, job: Job) -> TableResult:
    """Loads a table. If its cleaning has changed, its held rows are cleaned again first, or they would load twice."""
    state = run.store.state(job.name)
    if not is_cleaned_otherwise(run, job, state):
        return load_table(run, job)
    with Workspace(run.store, job.name) as work:
        if not state.layout.key and rows_without_raw_form(work, state):
            raise StagepostError(
                "Its cleaning has changed, and rows that came from the target have no raw form to clean again, so they "
                "would load twice. Undo the edit, or load the table under a new name."
            )
    from stagepost.sources.stored import StoredSource

    # Only the user's own replay may make a table afresh.
    careful = replace(run, options=replace(run.options, force=False))
    replayed = load_table(careful, replace(job, source=StoredSource(run.store), is_replay=True))
    if not replayed.loaded:
        return replayed
    result, cleaned = load_table(run, job), replayed.inserted + replayed.updated
    left = state.current_rows - replayed.updated - replayed.unchanged - replayed.deleted if replayed.rejected else 0
    notes = {
        f"Its cleaning has changed, so {cleaned:,} of the rows that it held were cleaned again first.": cleaned,
        f"The rules now reject {left:,} of the rows that it held, so those stay as they were. "
        "`stagepost replay` puts them in the reject file.": left > 0,
    }
    return replace(result, notes=(*filter(notes.get, notes), *result.notes))
