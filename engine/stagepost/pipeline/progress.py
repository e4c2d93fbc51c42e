"""Times a table's stages, and tells the display of each."""

import time
from dataclasses import replace

from stagepost.core.clock import now
from stagepost.pipeline.run import Run
from stagepost.report.results import TableResult


class Stages:
    def __init__(self, run: Run, table: str) -> None:
        self.run, self.table, self.started = run, table, now()
        self._marks: list[tuple[str, float]] = []

    def enter(self, name: str, total: int | None = None) -> None:
        self.run.options.listener.stage(self.table, name, total)
        self._marks.append((name, time.monotonic()))

    def timed(self, result: TableResult) -> TableResult:
        ends = [at for _, at in self._marks[1:]] + [time.monotonic()]
        stages = {name: round(end - at, 3) for (name, at), end in zip(self._marks, ends, strict=True)}
        return replace(result, stages=stages, seconds=round(sum(stages.values()), 3))
