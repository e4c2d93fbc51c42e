"""What a Dask worker runs: one part of a read, landed as Parquet in the shared folder.

An attempt writes files under names of its own, and they count only through the result that it returns. So one that
dies or is repeated leaves nothing but scratch files.
"""

import logging
import pickle
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event, Thread
from typing import Any
from uuid import uuid4

import distributed

from stagepost.core.errors import ContractError, StagepostError, StoppedError, TransientError, explain
from stagepost.core.secrets import Secrets
from stagepost.report.log import LOG
from stagepost.sources.base import Ending, Part, Read
from stagepost.staging.landing import Landed, Landing

TOPIC = "stagepost"
"""Workers publish [key, kind, *values] under it: `progress`, `log`, and for a rate limit `turn` and `pause`."""
TICK_SECONDS = 0.1


@dataclass(frozen=True, repr=False)
class Order:
    """Dask may print a task's arguments, so this has no repr."""

    run: str
    key: str
    version: str
    lease: Path
    """A folder that exists for as long as the part is wanted. The files go beside it."""
    max_bytes: int
    secrets: Secrets
    work: bytes
    """The Part and its Read, pickled, so that a worker checks its version before it opens them."""


@dataclass(frozen=True, repr=False)
class Done:
    landed: Landed
    ending: Ending


@dataclass(frozen=True, repr=False)
class Failed:
    """Returned and not raised, since Dask would log an exception with all its causes."""

    error: StagepostError
    trace: str = ""


def unfitness(wanted: str, folder: Path) -> str | None:
    """Why this worker can't take part, as the end of a sentence about it."""
    if (own := version("stagepost")) != wanted:
        return f"has Stagepost {own} and this machine has {wanted}, so install the same version on both."
    try:
        TemporaryFile(dir=folder).close()
    except OSError:
        return f"can't write to {folder}, so share the project folder with every worker under the same path."
    return None


def run_part(order: Order) -> Done | Failed:
    link = _Link(order)
    # A worker may have joined after the run checked them all.
    if problem := unfitness(order.version, order.lease.parent):
        return Failed(StagepostError(f"The worker {link.worker.address} {problem}"))
    landing = Landing(order.lease.parent, 0, order.max_bytes, expect=link.expect)
    try:
        part: Part
        request: Read
        part, request = pickle.loads(order.work)
        landing.chunksize = request.chunksize
        with link.watching(landing):
            ending = part(replace(request, stop=link.stop, pace=link), landing)
        error = ending.error and order.secrets.redact(ending.error)
        return Done(landing.hand_over(), replace(ending, error=error))
    except Exception as failure:
        kinds = (TransientError, ContractError, StoppedError)
        kind = next((kind for kind in kinds if isinstance(failure, kind)), StagepostError)
        return Failed(kind(order.secrets.redact(explain(failure))), order.secrets.redact(traceback.format_exc()))


class _Link(logging.Handler):
    """An attempt's line to its run. It is a Pace, whose turns the run gives out."""

    def __init__(self, order: Order) -> None:
        super().__init__()
        self.order, self.worker, self.stop = order, distributed.get_worker(), Event()
        # Dask finds its worker and client only from the task's own thread, and a source may start others.
        self.client = distributed.get_client()
        self.expected: tuple[int | None, str] = None, ""

    def tell(self, kind: str, *values: Any) -> None:
        self.worker.log_event(TOPIC, [self.order.key, kind, *values])

    def expect(self, total: int | None, detail: str) -> None:
        self.expected = total, self.order.secrets.redact(detail)

    def emit(self, record: logging.LogRecord) -> None:
        """A worker's tasks share one logger, so a line is passed on only where it is sure to be this run's."""
        links = [one for one in list(LOG.handlers) if isinstance(one, _Link)]
        if links and links[0] is self and all(one.order.run == self.order.run for one in links):
            self.tell("log", record.levelno, self.order.secrets.redact(record.getMessage()))

    def take_turn(self, stop: Event) -> None:
        granted: Any = distributed.Event(f"stagepost-turn-{uuid4().hex}", self.client)  # type: ignore[no-untyped-call]
        self.tell("turn", granted.name)
        while not granted.wait(TICK_SECONDS):
            if stop.is_set():
                raise StoppedError
        granted.clear()

    def pause(self, seconds: float) -> None:
        self.tell("pause", seconds)

    @contextmanager
    def watching(self, landing: Landing) -> Iterator[None]:
        watcher = Thread(target=self._watch, args=(landing,), daemon=True)
        LOG.addHandler(self)
        watcher.start()
        try:
            yield
        finally:
            self.stop.set()
            watcher.join()
            LOG.removeHandler(self)

    def _watch(self, landing: Landing) -> None:
        """Dask only marks a running task as cancelled, which it also does when the run's process has died."""
        told = None
        while not self.stop.wait(TICK_SECONDS):
            task = self.worker.state.tasks.get(self.order.key)
            if task is None or task.state == "cancelled" or not self.order.lease.exists():
                self.stop.set()
            if told != (told := (landing.rows, *self.expected)):
                self.tell("progress", *told)
