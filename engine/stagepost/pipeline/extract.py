"""Reads a table: all of it, or by its cursor where the source's keys prove that nothing was missed."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec

from stagepost.core.batches import MANY_ROWS
from stagepost.core.errors import ContractError
from stagepost.core.threads import meanwhile
from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import Job
from stagepost.report.log import LOG
from stagepost.sources.base import Ending, Read, SourceTable
from stagepost.staging.cursor import CursorIndex
from stagepost.staging.design import Design
from stagepost.staging.landing import Landing
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace


@dataclass(frozen=True)
class Extract:
    landing: Landing
    ending: Ending
    index: CursorIndex | None = None
    is_by_cursor: bool = False

    @property
    def present(self) -> str:
        """The relation that has every key in the source, if the extract is complete."""
        return "present" if self.is_by_cursor else "typed"

    @property
    def rows_not_read(self) -> int:
        """Rows that are held and that the source still has, which the cursor spared."""
        return self.index.rows_not_read if self.index else 0


def on_cluster(run: Run, jobs: Sequence[Job]) -> AbstractContextManager[Sequence[Job]]:
    """The same jobs. If the run names a cluster, their sources are read there."""
    if run.options.cluster is None:
        return nullcontext(jobs)
    if not find_spec("distributed"):
        raise ContractError('--cluster needs Dask, so install it with: pip install "stagepost[dask]"')
    from stagepost.pipeline.cluster import spread

    return spread(run, jobs)


def extract(
    run: Run, job: Job, work: Workspace, table: SourceTable, design: Design, state: State, *, full: bool
) -> Extract:
    index = CursorIndex(work, design, design.cursor) if design.cursor else None
    request = Read(
        columns=_wanted(table, design),
        chunksize=job.spec.chunksize,
        stop=run.options.stop,
        cursor=design.cursor.name if design.cursor else job.spec.cursor,
        marked=index.source_columns if index else (),
        memory=state.memory,
        full=full,
        has_rejects=bool(state.stored("rejects")),
    )
    since = index.open(state) if index and not full and state.stored("cursor") else None
    if index and since is not None:
        if by_cursor := _by_cursor(run, job, table, replace(request, since=since), index, state):
            return by_cursor
        LOG.info("%s: reading every row, as the cursor missed more than a list of keys can fetch", job.name)
    landing = new_landing(run, job, work)
    ending = job.source.read(table, request, landing)
    if index:
        index.open(None)
        index.note_read(landing)
    return Extract(landing, ending, index)


def new_landing(run: Run, job: Job, work: Workspace) -> Landing:
    listener = run.options.listener
    return Landing(
        work.scratch,
        job.spec.chunksize,
        run.landing_bytes,
        partial(listener.advance, job.name),
        partial(listener.expect, job.name),
    )


def _by_cursor(
    run: Run, job: Job, table: SourceTable, request: Read, index: CursorIndex, state: State
) -> Extract | None:
    source, landing = job.source, new_landing(run, job, index.work)
    scan = Landing(landing.scratch, job.spec.chunksize, landing.max_bytes // 2)
    scan_keys = partial(source.read, table, replace(request, columns=index.source_columns, since=None, marked=()), scan)

    def survey() -> tuple[int, int] | None:
        """The source's fingerprint; where it has none, its keys are scanned. Either may come before the read."""
        if not (fingerprint := source.fingerprint(table, index.source_columns)):
            scan_keys()
        return fingerprint

    with meanwhile(survey) if state.current_rows >= MANY_ROWS else nullcontext(survey) as surveyed:
        ending = source.read(table, request, landing)
        index.note_read(landing)
        fingerprint = surveyed()
    read = Extract(landing, ending, index, is_by_cursor=True)
    if fingerprint and index.expects(fingerprint):
        return read
    if fingerprint:
        scan_keys()
    if index.explains(scan):
        return read
    late = index.late_keys(may_repeat={index.design.inputs[name] for name in index.design.layout.key} != set(table.key))
    if late is None:
        return None
    first_late = landing.rows
    if late:
        source.read(table, replace(request, since=None, before=request.since, keys=late), landing)
    index.note_read(landing)
    return read if not late or index.has_read_the_late(first_late) else None


def _wanted(table: SourceTable, design: Design) -> tuple[str, ...]:
    """A database's dropped columns are never read, unless an expression may use them."""
    used = {*design.inputs.values(), *([design.cursor.name] if design.cursor else [])}
    expressions = " ".join(column.clean_sql or "" for column in design.declared.values()).casefold()
    names = (column.name for column in table.columns)
    return tuple(name for name in names if not table.rereadable or name in used or name.casefold() in expressions)
