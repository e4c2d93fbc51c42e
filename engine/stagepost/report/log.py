"""A run's log file. Every line carries the run's id, and passes through one formatter that removes secrets."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from stagepost.contract.model import Contract
from stagepost.core.clock import now
from stagepost.core.secrets import Secrets

LOG = logging.getLogger("stagepost")
LOG.addHandler(logging.NullHandler())
LOG.setLevel(logging.DEBUG)
# A host program's handlers would see the messages before the secrets are out of them.
LOG.propagate = False


class RunLog(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def __init__(self, path: str, secrets: Secrets) -> None:
        super().__init__()
        self.path, self.secrets = path, secrets
        self.run_id: int | None = None

    def format(self, record: logging.LogRecord) -> str:
        head = f"{self.formatTime(record, '%Y-%m-%dT%H:%M:%SZ')} run_id={self.run_id or '-'} {record.levelname}"
        return self.secrets.redact(f"{head} {super().format(record)}")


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
        LOG.addHandler(handler)
    try:
        yield log
    finally:
        for handler in handlers:
            LOG.removeHandler(handler)
            handler.close()
