"""The connection to a Dask scheduler. Whatever goes wrong with the cluster leaves here as one plain sentence."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from uuid import uuid4

import distributed
from distributed.comm.addressing import get_address_host_port

from stagepost.core.errors import ContractError, StagepostError
from stagepost.core.secrets import Secrets
from stagepost.pipeline.cluster_task import TOPIC, Done, Failed, Order, run_part, unfitness

CONNECT_SECONDS = 10.0
SECONDS_FOR_A_FIRST_WORKER = 10.0
SECONDS_WITHOUT_WORKERS = 60.0
"""Long enough for workers that died to be started again."""


class Cluster:
    version = version("stagepost")

    def __init__(self, address: str, secrets: Secrets) -> None:
        self.address, self.secrets = address, secrets
        self.run, self.threads = uuid4().hex, 0
        self._inboxes: dict[str, SimpleQueue[Sequence[Any]]] = {}
        self._had_workers_at = time.monotonic()
        self._client = _connect(address)

    def close(self) -> None:
        with suppress(OSError):
            self._client.close()

    def check(self, folder: Path) -> None:
        """Refuses a cluster that could not do the work, before any is sent."""
        with self._explained():
            while not (threads := self._client.nthreads()):
                self._allow_no_workers(SECONDS_FOR_A_FIRST_WORKER)
                time.sleep(0.1)
            try:
                self._client.run_on_scheduler(version, "stagepost")
            except PackageNotFoundError:
                raise StagepostError(f"The Dask scheduler at {self.address} {self._lacks_stagepost()}") from None
            answers = self._client.run(unfitness, self.version, folder, on_error="return")
            self._client.subscribe_topic(TOPIC, self._deliver)
        for worker, answer in answers.items():
            # Dask drops a worker that does not answer.
            if answer and not isinstance(answer, OSError):
                problem = answer if isinstance(answer, str) else self._lacks_stagepost()
                raise StagepostError(f"The worker {worker} {problem}")
        self.threads, self._had_workers_at = sum(threads.values()), time.monotonic()

    def check_alive(self) -> None:
        """Dask itself would wait for workers without end."""
        if time.monotonic() - self._had_workers_at > 1:
            with self._explained():
                if self._client.nthreads():
                    self._had_workers_at = time.monotonic()
            self._allow_no_workers(SECONDS_WITHOUT_WORKERS)

    @contextmanager
    def running(self, orders: Sequence[Order], inbox: SimpleQueue[Sequence[Any]]) -> Iterator[dict[str, Any]]:
        """The futures by key, cancelled on leaving. The tasks' messages go to `inbox`, with `ended` for each."""
        futures = {}
        try:
            with self._explained():
                for order in orders:
                    self._inboxes[order.key] = inbox
                    futures[order.key] = self._client.submit(run_part, order, key=order.key)
                    futures[order.key].add_done_callback(lambda future: inbox.put((future.key, "ended")))
            yield futures
        finally:
            for order in orders:
                self._inboxes.pop(order.key, None)
            with suppress(StagepostError), self._explained():
                self._client.cancel(list(futures.values()))

    def result(self, future: Any) -> Done | Failed | None:
        """None if it was lost with its worker, and is being made again."""
        with self._explained(), suppress(TimeoutError):
            result: Done | Failed = future.result(timeout=0.5)
            return result
        return None

    def grant(self, turn: str) -> None:
        with self._explained():
            distributed.Event(turn, self._client).set()  # type: ignore[no-untyped-call]

    def _deliver(self, event: tuple[float, Sequence[Any]]) -> None:
        if inbox := self._inboxes.get(event[1][0]):
            inbox.put(event[1])

    def _allow_no_workers(self, seconds: float) -> None:
        if time.monotonic() - self._had_workers_at > seconds:
            raise StagepostError(f"The cluster at {self.address} has no workers, so start some or leave out --cluster.")

    def _lacks_stagepost(self) -> str:
        return f"lacks Stagepost {self.version}, so install stagepost[dask] in that version there."

    @contextmanager
    def _explained(self) -> Iterator[None]:
        lost = f"The connection to the Dask scheduler at {self.address} was lost, so check it and run again."
        if self._client.status != "running":
            raise StagepostError(lost)
        try:
            yield
        except distributed.KilledWorker:
            raise StagepostError(
                "Several workers died on the same part of this table, so give them more memory or lower `chunksize`."
            ) from None
        except (OSError, CancelledError) as error:
            raise StagepostError(lost) from error


def _connect(address: str) -> Any:
    try:
        # Without an address, Dask would start a cluster of its own.
        if not get_address_host_port(address)[0]:
            raise ValueError(address)
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="stagepost")  # type: ignore[no-untyped-call]
    except (ValueError, TypeError):
        raise ContractError(f"--cluster takes a scheduler's address, as in tcp://host:8786, not '{address}'.") from None
    except OSError as error:
        raise StagepostError(
            f"No Dask scheduler answers at {address}, so check the address and that it runs."
        ) from error
