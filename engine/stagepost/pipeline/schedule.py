"""Runs tables side by side, each after those that it depends on. One failure stays one failure."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Protocol, TypeVar

from stagepost.contract.model import TableSpec
from stagepost.core.errors import ContractError, StoppedError, explain
from stagepost.pipeline.run import Run, retrying
from stagepost.report.log import LOG
from stagepost.report.results import TableResult
from stagepost.sources.base import Source

WORKERS = min(4, max(2, os.cpu_count() or 2))


class Task(Protocol):
    """Work on one table: a Job, or a table as the store has it."""

    @property
    def name(self) -> str: ...

    @property
    def after(self) -> tuple[str, ...]: ...


T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class Job:
    """One table to load, with its child tables."""

    name: str
    spec: TableSpec
    source: Source
    after: tuple[str, ...] = ()
    is_model: bool = False
    publish: bool = True
    is_replay: bool = False
    """Whether the source is the store's own raw rows."""
    may_remake: bool = False
    """Whether a replay that the stored rows do not fit may build the table again."""


def run_jobs(run: Run, jobs: Sequence[T], work: Callable[[Run, T], TableResult]) -> None:
    """Reports each job's result to the run, which ends up with them in the order of `jobs`."""
    by_name = {job.name: job for job in jobs}
    order = in_order({job.name: job.after for job in jobs})
    running: dict[Future[TableResult], str] = {}
    most = max([WORKERS, *(job.source.side_by_side for job in jobs if isinstance(job, Job))])
    run = replace(run, lanes=max(1, min(most, len(jobs))))
    with ThreadPoolExecutor(run.lanes) as threads:
        try:
            while order.is_active():
                for name in order.get_ready():
                    running[threads.submit(copy_context().run, _attempt, run, by_name[name], work)] = name
                # Windows delivers Ctrl+C only between waits.
                for done in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                    name = running.pop(done)
                    run.report(name, done.result())
                    order.done(name)
        except BaseException:
            run.options.stop.set()
            raise
    run.results.update({name: run.results.pop(name) for name in by_name})


def in_sequence(jobs: Sequence[Job]) -> Iterator[Job]:
    by_name, order = {job.name: job for job in jobs}, in_order({job.name: job.after for job in jobs})
    while ready := order.get_ready():
        yield from (by_name[name] for name in ready)
        order.done(*ready)


def in_order(after: Mapping[str, Sequence[str]]) -> TopologicalSorter[str]:
    order = TopologicalSorter(
        {name: [one for one in others if one in after and one != name] for name, others in after.items()}
    )
    try:
        order.prepare()
    except CycleError as error:
        raise ContractError(f"These tables depend on each other in a circle: {' -> '.join(error.args[1])}.") from None
    return order


def _attempt(run: Run, job: T, work: Callable[[Run, T], TableResult]) -> TableResult:
    if run.options.stop.is_set():
        return TableResult("skipped", error=str(StoppedError()))
    if lacking := [name for name in job.after if name in run.results and not run.results[name].loaded]:
        return TableResult("skipped", error=f"It depends on {', '.join(lacking)}, which did not load.")
    began = time.monotonic()
    try:
        return retrying(lambda: work(run, job), run.options.stop)
    except Exception as error:
        LOG.error("%s: %s", job.name, explain(error), exc_info=True)
        return TableResult("failed", error=explain(error), seconds=round(time.monotonic() - began, 2))
