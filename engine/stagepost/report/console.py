"""Progress and the closing summary, for a terminal or for a scheduler's log."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any, TextIO

from stagepost.core.names import counted
from stagepost.report.listener import Listener
from stagepost.report.results import COUNTS, RunResult, TableResult

LINE_SECONDS = 5


class PlainLines(Listener):
    """A line when a table ends, and one every few seconds while it takes long."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._lock = stream, Lock()
        self._stages: dict[str, tuple[str, int]] = {}
        self._due: dict[str, float] = {}

    def stage(self, table: str, name: str, total: int | None = None) -> None:
        self._stages[table] = name, 0

    def expect(self, table: str, total: int | None, detail: str) -> None:
        if detail.startswith("page"):
            self._now_and_then(table, detail, first_after=0)

    def advance(self, table: str, rows: int) -> None:
        with self._lock:
            stage, done = self._stages[table] = self._stages[table][0], self._stages[table][1] + rows
        self._now_and_then(table, f"{stage}, {done:,} rows", first_after=LINE_SECONDS)

    def finished(self, table: str, result: TableResult) -> None:
        self._print(table, f"{result.status} in {result.seconds:.1f} s")

    def _now_and_then(self, table: str, text: str, first_after: float) -> None:
        now = time.monotonic()
        if now >= self._due.setdefault(table, now + first_after):
            self._due[table] = now + LINE_SECONDS
            self._print(table, text)

    def _print(self, table: str, text: str) -> None:
        with self._lock:
            print(printable(f"{table}: {text}"), file=self._stream, flush=True)


@contextmanager
def progress(stream: TextIO) -> Iterator[Listener]:
    if not stream.isatty():
        yield PlainLines(stream)
        return
    from stagepost.report.bars import Bars

    bars = Bars(stream)
    with bars.display:
        yield bars


def printable(text: str) -> str:
    """Text from a source stays text: control characters could otherwise drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def grid(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    """Columns of text to the left and of numbers to the right."""
    cells = [
        list(header),
        *([f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(row[at], int) for row in rows) for at in range(len(header))]
    return [
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in cells
    ]


def summary(run: RunResult) -> str:
    remarks = [printable(f"{name}: {remark}") for name, table in run.tables.items() for remark in _remarks(table)]
    which = f"Run {run.run_id} of {run.contract}" if run.run_id else f"The {run.command} of {run.contract}"
    ending = [
        *([printable(f"Error: {run.error}")] if run.error else []),
        *([f"Freed {run.counters['freed_bytes'] / 1e6:,.2f} MB."] if "freed_bytes" in run.counters else []),
        *_api_totals(run),
        *(["Nothing was changed: this is what a run would do."] if run.command == "plan" else []),
        f"{which} {run.status} in {run.seconds:.1f} s.{f' Log: {run.log}' if run.log else ''}",
    ]
    return "\n\n".join("\n".join(lines) for lines in (_counts(run), remarks, ending) if lines)


def _api_totals(run: RunResult) -> list[str]:
    endpoints = [table for table in run.tables.values() if "pages" in table.counters]
    items = sum(table.read for table in endpoints)
    pages, tables = (sum(table.counters.get(name, 0) for table in endpoints) for name in ("pages", "tables"))
    totals = {"endpoint": len(endpoints), "item": items, "page": pages, "table": tables}
    rate = items / max(run.seconds, 0.01)
    listed = ", ".join(counted(count, what) for what, count in totals.items())
    return [f"{listed}, {rate:,.0f} items/s."] if endpoints else []


def _counts(run: RunResult) -> list[str]:
    figures = [
        {count: getattr(table, count) for count in COUNTS} | dict(table.counters) for table in run.tables.values()
    ]
    counters = dict.fromkeys(name for table in run.tables.values() for name in table.counters)
    names = [*(() if run.command in ("verify", "prune", "publish") else COUNTS), *counters]
    rows: list[list[object]] = [
        [name, table.status, *(one.get(figure, 0) for figure in names)]
        for (name, table), one in zip(run.tables.items(), figures, strict=True)
    ]
    if len(rows) > 1:
        rows.append(["total", "", *(sum(one.get(figure, 0) for one in figures) for figure in names)])
    return grid(["table", "status", *names], rows) if rows else []


def _remarks(table: TableResult) -> list[str]:
    broken = ", ".join(f"{rule} {count:,}" for rule, count in table.failures.items())
    rejected = [f"Rejected for {broken}."] if broken else []
    return [*table.schema_changes, *table.notes, *map(_sample, table.samples), *rejected, *filter(None, [table.error])]


def _sample(sample: Mapping[str, Any]) -> str:
    def listed(cells: Mapping[str, object]) -> str:
        return ", ".join(f"{name}={_short(value)}" for name, value in cells.items())

    changed = (
        f"{name}: {_short(cell['from'])} -> {_short(cell['to'])}" for name, cell in sample.get("cells", {}).items()
    )
    details = [listed(sample.get("row", {})), *changed, *sample.get("reasons", ())]
    head = " ".join(filter(None, [sample["change"], sample.get("table"), listed(sample.get("key", {}))]))
    return f"{head} ({'; '.join(filter(None, details))})" if any(details) else head


def _short(value: object) -> str:
    text = "NULL" if value is None else "'NULL'" if value == "NULL" else str(value).replace("\n", "\\n")
    return text if len(text) <= 40 else f"{text[:37]}..."
