"""A run's log file. Every line carries the run's id, and passes through one formatter that removes secrets."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TextIO

from stagepost.contract.model import Contract
from stagepost.core.clock import now
from stagepost.core.secrets import Secrets

LOG = logging.getLogger("stagepost")
LOG.addHandler(logging.NullHandler())
LOG.setLevel(logging.DEBUG)
# A host program's handlers would see the messages before the secrets are out of them.
LOG.propagate = False


# The log and the run that the current thread works for. Several runs can go on in one process, and share a log or not.
_WORKING_FOR: ContextVar[tuple["RunLog", int] | None] = ContextVar("run", default=None)


class RunLog(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def __init__(self, path: str, secrets: Secrets) -> None:
        super().__init__()
        self.path, self.secrets = path, secrets
        self._last_run_id = 0

    def enter(self, run_id: int = 0) -> None:
        """Marks what this thread logs, and what threads with a copy of its context do, as that run's."""
        self._last_run_id = run_id or self._last_run_id
        _WORKING_FOR.set((self, run_id))

    def filter(self, record: logging.LogRecord) -> bool:
        return (_WORKING_FOR.get() or (self,))[0] is self

    def format(self, record: logging.LogRecord) -> str:
        _, run_id = _WORKING_FOR.get() or (self, self._last_run_id)
        head = f"{self.formatTime(record, '%Y-%m-%dT%H:%M:%SZ')} run_id={run_id or '-'} {record.levelname}"
        # A line from a thread of no known run goes to every open log, so it must be free of all their secrets.
        logs = [self, *(handler.formatter for handler in list(LOG.handlers))]
        secrets = Secrets(frozenset().union(*(log.secrets.values for log in logs if isinstance(log, RunLog))))
        return secrets.redact(f"{head} {super().format(record)}")


@contextmanager
def run_log(contract: Contract, echo: TextIO | None = None) -> Iterator[RunLog]:
    """Sends what the `stagepost` loggers say to the contract's log file, and to `echo`."""
    folder = contract.project / contract.spec.log_path
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{contract.name}_{now():%Y%m%d_%H%M%S}.log"
    shown = path.relative_to(contract.project).as_posix() if path.is_relative_to(contract.project) else str(path)
    log = RunLog(shown, contract.secrets)
    handlers: list[logging.Handler] = [
        logging.FileHandler(path, encoding="utf-8"),
        *([logging.StreamHandler(echo)] if echo else []),
    ]
    for handler in handlers:
        handler.setFormatter(log)
        handler.addFilter(log)
        LOG.addHandler(handler)
    outer = _WORKING_FOR.set(None)
    try:
        yield log
    finally:
        _WORKING_FOR.reset(outer)
        for handler in handlers:
            LOG.removeHandler(handler)
            handler.close()
