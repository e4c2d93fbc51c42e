"""Progress bars, one for each table in hand."""

from typing import TextIO

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    ProgressColumn,
    Task,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

from stagepost.report.console import printable
from stagepost.report.listener import Listener
from stagepost.report.results import TableResult


class _Rate(ProgressColumn):
    def render(self, task: Task) -> Text:
        rate = f"  {task.speed:,.0f}/s" if task.speed else ""
        return Text(f"{task.completed:,.0f} rows{rate}" if task.completed else "")


class Bars(Listener):
    def __init__(self, stream: TextIO) -> None:
        self.display = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            _Rate(),
            TimeRemainingColumn(),
            TextColumn("{task.fields[detail]}", markup=False),
            console=Console(file=stream),
            transient=True,
            redirect_stdout=False,
        )
        self._tasks: dict[str, TaskID] = {}

    def stage(self, table: str, name: str, total: int | None = None) -> None:
        self._remove(table)
        self._tasks[table] = self.display.add_task(printable(f"{table}: {name}"), total=total, detail="")

    def expect(self, table: str, total: int | None, detail: str) -> None:
        self.display.update(self._tasks[table], total=total, detail=printable(detail))

    def advance(self, table: str, rows: int) -> None:
        self.display.advance(self._tasks[table], rows)

    def finished(self, table: str, result: TableResult) -> None:
        self._remove(table)

    def _remove(self, table: str) -> None:
        if table in self._tasks:
            self.display.remove_task(self._tasks.pop(table))
