"""The write-ahead log of a SQLite file that Stagepost creates.

With the log, readers go on during a load, but every page is written twice. A new file has nothing to read yet, so its
first large table goes straight into it, under SQLite's ordinary journal, unless someone has the file open.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, RLock

from adbc_driver_manager import AdbcConnection

from stagepost.contract.connection import Address
from stagepost.core.errors import StagepostError, TransientError
from stagepost.core.threads import meanwhile
from stagepost.databases.sqlite import SQLite

BYTES_WORTH_GOING_WITHOUT = 32 << 20
SECONDS_BETWEEN_SYNCS = 0.05
_LOG_IS_DUE = int.from_bytes(b"SPwl")
"""The file's application_id while it is without its log, so that the run after a kill knows to put that back."""


class Writer(SQLite):
    """A target's connection. While another has the file to itself it waits at `door`, which has no time limit."""

    def __init__(self, address: Address, door: "RLock") -> None:
        super().__init__(address, writable=True)
        self._door = door

    def set_up(self) -> bool:
        """Returns whether the file is new."""
        is_new = not self.tables()
        if is_new or self._log_is_due():
            self._start_log()
        return is_new

    @contextmanager
    def without_log(self) -> Iterator[None]:
        with self._door:
            try:
                is_alone = False
                with suppress(TransientError):
                    self._stop_log()
                    is_alone = True
                # Closing any handle on the file drops all of this process's locks on it, so nobody else may have one.
                with self.syncing("") if is_alone else self.syncing("-wal"):
                    yield
            finally:
                with suppress(StagepostError):
                    self._start_log()

    @contextmanager
    def syncing(self, suffix: str) -> Iterator[None]:
        """Sends a file's pages to the disk as they are written, so that the commit does not wait for them all."""
        path, done = Path(f"{Path(self.address.database).resolve()}{suffix}"), Event()

        def sync() -> None:
            if not done.wait(SECONDS_BETWEEN_SYNCS) and path.exists():
                with path.open("r+b") as file:
                    while not done.wait(SECONDS_BETWEEN_SYNCS):
                        os.fsync(file.fileno())

        with meanwhile(sync) as ended:
            try:
                yield
            finally:
                done.set()
            ended()

    @contextmanager
    def settings(self, **pragmas: int) -> Iterator[None]:
        """Sets them for a while. The driver runs the first statement of a text, and drops any other."""
        before = {name: self.rows(f"PRAGMA {name}")[0][0] for name in pragmas}
        for name, value in pragmas.items():
            self.execute(f"PRAGMA {name} = {value}")
        try:
            yield
        finally:
            for name, value in before.items() if self._connection else ():
                self.execute(f"PRAGMA {name} = {value}")

    def _log_is_due(self) -> bool:
        return self.rows("PRAGMA application_id") == [(_LOG_IS_DUE,)]

    def _stop_log(self) -> None:
        self.execute(f"PRAGMA application_id = {_LOG_IS_DUE}")
        with self.settings(busy_timeout=0):
            self.rows("PRAGMA journal_mode = DELETE")
            self.execute("PRAGMA synchronous = FULL")

    def _start_log(self) -> None:
        # The switch does not wait for a lock. A process that has one is setting the file up too, or the next run will.
        with suppress(TransientError):
            self.execute("PRAGMA page_size = 16384")
            if self.rows("PRAGMA journal_mode = WAL") == [("wal",)] and self._log_is_due():
                self.execute("PRAGMA application_id = 0")
        self.close()

    def _connect(self) -> AdbcConnection:
        with self._door:
            return super()._connect()
