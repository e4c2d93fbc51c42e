"""Progress and the closing summary, for a terminal or for a scheduler's log."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import TextIO

from stagepost.report.listener import Listener
from stagepost.report.results import COUNTS, RunResult, TableResult


class PlainLines(Listener):
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._lock = stream, Lock()

    def finished(self, table: str, result: TableResult) -> None:
        with self._lock:
            print(
                printable(f"{table}: {result.status}, {result.read:,} rows read in {result.seconds:.1f} s"),
                file=self._stream,
                flush=True,
            )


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
    rows: list[list[object]] = [
        [name, table.status, *(getattr(table, count) for count in COUNTS)] for name, table in run.tables.items()
    ]
    if len(rows) > 1:
        rows.append(["total", "", *(sum(getattr(table, count) for table in run.tables.values()) for count in COUNTS)])
    lines = [*grid(["table", "status", *COUNTS], rows), ""] if rows else []
    remarks = [printable(f"{name}: {remark}") for name, table in run.tables.items() for remark in _remarks(table)]
    lines += [*remarks, ""] if remarks else []
    lines += [printable(f"Error: {run.error}")] if run.error else []
    which = f"Run {run.run_id} of {run.contract}" if run.run_id else run.contract
    return "\n".join([*lines, f"{which} {run.status} in {run.seconds:.1f} s.{f' Log: {run.log}' if run.log else ''}"])


def _remarks(table: TableResult) -> list[str]:
    broken = ", ".join(f"{rule} {count:,}" for rule, count in table.failures.items())
    return [
        *table.schema_changes,
        *table.notes,
        *([f"Rejected for {broken}."] if broken else []),
        *filter(None, [table.error]),
    ]
