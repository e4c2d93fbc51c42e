"""Reads sources on the workers of a Dask cluster. All that follows the landing stays in this process."""

import pickle
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

from stagepost.contract.model import TableSpec
from stagepost.core.batches import BATCH_BYTES
from stagepost.core.errors import StoppedError
from stagepost.pipeline.cluster_client import Cluster
from stagepost.pipeline.cluster_task import TICK_SECONDS, Done, Failed, Order
from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import Job
from stagepost.report.log import LOG
from stagepost.sources.base import Ending, Read, Sink, Source, SourceTable, Split
from stagepost.staging.landing import Landing

MOST_PARTS = 64
MOST_TABLES_AT_ONCE = 8
"""Each of them is also validated and merged here."""
SECONDS_TO_WIND_UP = 5.0


@contextmanager
def spread(run: Run, jobs: Sequence[Job]) -> Iterator[list[Job]]:
    with closing(Cluster(run.options.cluster or "", run.contract.secrets)) as cluster:
        cluster.check(run.store.scratch.resolve())
        LOG.info("Extracting on %s, which has %s threads", cluster.address, cluster.threads)
        yield [replace(job, source=_OnCluster(job.source, cluster, job.name)) for job in jobs]


class _OnCluster(Source):
    """A source whose reads run on workers, where it can split them."""

    def __init__(self, source: Source, cluster: Cluster, name: str) -> None:
        self._source, self._cluster, self._name = source, cluster, name
        self.identity = source.identity
        self.side_by_side = source.side_by_side or min(cluster.threads, MOST_TABLES_AT_ONCE)

    def describe(self, name: str, spec: TableSpec) -> SourceTable:
        return self._source.describe(name, spec)

    def fingerprint(self, table: SourceTable, columns: tuple[str, ...]) -> tuple[int, int] | None:
        return self._source.fingerprint(table, columns)

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        assert isinstance(sink, Landing)
        # With two parts for each thread, a slow or lost part holds up less.
        with self._source.split(table, request, min(2 * self._cluster.threads, MOST_PARTS)) as split:
            if split:
                done = _Reading(self._cluster, split, request, sink).run()
                if ending := split.join([one.ending for one in done]):
                    for one in done:
                        sink.adopt(one.landed)
                    LOG.info("%s: %s rows landed on workers, in %s parts", self._name, sink.rows, len(done))
                    return ending
                LOG.info("%s: the source changed between the parts, so it is read again in one piece", self._name)
                sink.advance(-sum(one.landed.rows for one in done))
        return self._source.read(table, request, sink)


class _Reading:
    """The parts of one read, from when they are submitted until all are done or one has failed."""

    def __init__(self, cluster: Cluster, split: Split, request: Read, landing: Landing) -> None:
        self.cluster, self.split, self.request, self.landing = cluster, split, request, landing
        self.lease = landing.scratch.resolve() / uuid4().hex[:12]
        self.keys = [f"stagepost-{uuid4().hex}" for _ in split.parts]
        self.shown = dict.fromkeys(self.keys, 0)
        self.expected: dict[str, int] = {}
        self.done: dict[str, Done] = {}
        self.inbox: SimpleQueue[Sequence[Any]] = SimpleQueue()
        self.give_up_at: float | None = None

    def run(self) -> list[Done]:
        self.lease.mkdir(parents=True)
        with self.cluster.running(self._orders(), self.inbox) as futures:
            while len(self.done) < len(futures):
                self._heed_stop()
                self.cluster.check_alive()
                try:
                    key, kind, *values = self.inbox.get(timeout=TICK_SECONDS)
                except Empty:
                    continue
                if kind == "ended":
                    self._collect(key, futures)
                else:
                    self._serve(key, kind, values)
        return [self.done[key] for key in self.keys]

    def _orders(self) -> list[Order]:
        cluster, request = self.cluster, replace(self.request, stop=None)  # type: ignore[arg-type]
        common = cluster.version, self.lease, min(self.landing.max_bytes, BATCH_BYTES), cluster.secrets
        return [
            Order(cluster.run, key, *common, pickle.dumps((part, request)))
            for key, part in zip(self.keys, self.split.parts, strict=True)
        ]

    def _heed_stop(self) -> None:
        """A paced read is slow to repeat, so it gets a moment to hand over what it has."""
        if not self.request.stop.is_set():
            return
        if self.give_up_at is None:
            self.lease.rmdir()
            self.give_up_at = time.monotonic() + (SECONDS_TO_WIND_UP if self.split.pace else 0)
        if time.monotonic() >= self.give_up_at:
            raise StoppedError

    def _collect(self, key: str, futures: Mapping[str, Any]) -> None:
        result = self.cluster.result(futures[key])
        if result is None:
            self.inbox.put((key, "ended"))
        elif isinstance(result, Failed):
            LOG.debug("On the worker: %s", result.trace or result.error)
            raise result.error
        else:
            self.done[key] = result
            self._show(key, result.landed.rows)

    def _serve(self, key: str, kind: str, values: Sequence[Any]) -> None:
        if kind == "log":
            LOG.log(values[0], "%s", values[1])
        elif kind == "progress":
            rows, total, detail = values
            self._show(key, rows)
            if total is not None:
                self.expected[key] = total
            self.landing.expect(sum(self.expected.values()) if len(self.expected) == len(self.keys) else None, detail)
        elif kind == "pause" and self.split.pace:
            self.split.pace.pause(values[0])
        elif kind == "turn" and self.split.pace:
            try:
                self.split.pace.take_turn(self.request.stop)
            except StoppedError:
                return
            self.cluster.grant(values[0])

    def _show(self, key: str, rows: int) -> None:
        """A second attempt starts from nothing, and must not count its rows again."""
        if rows > self.shown[key]:
            self.landing.advance(rows - self.shown[key])
            self.shown[key] = rows
