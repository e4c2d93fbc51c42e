"""How a contract is doing: the typed result of `status`, and its form for a terminal."""

from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, get_args

from stagepost.report.console import grid, printable
from stagepost.report.results import COUNTS, TableResult

Health = Literal["failed", "skipped", "stale", "pending", "ok", "inactive"]
"""Worst first."""


@dataclass(frozen=True)
class PastRun:
    run_id: int | None
    """None where the run failed before the target gave it an id."""
    command: str
    started: datetime
    finished: datetime | None
    status: str
    error: str | None
    failed_tables: int
    read: int
    rejected: int
    inserted: int
    updated: int
    unchanged: int
    deleted: int

    @property
    def seconds(self) -> float | None:
        return (self.finished - self.started).total_seconds() if self.finished else None

    @property
    def changed(self) -> int:
        return self.inserted + self.updated + self.deleted


@dataclass(frozen=True)
class TableStatus:
    status: Health
    last_success: datetime | None = None
    age_seconds: int | None = None
    last_change: datetime | None = None
    cursor: str | None = None
    rows: int = 0
    rejects: int = 0
    error: str | None = None
    last_result: TableResult | None = field(default=None, repr=False)

    @property
    def needs_attention(self) -> bool:
        return self.status in ("failed", "skipped", "stale")


@dataclass(frozen=True)
class Status:
    """All times are UTC."""

    contract: str
    checked: datetime
    tables: dict[str, TableStatus] = field(default_factory=dict)
    runs: tuple[PastRun, ...] = ()
    """Newest first."""
    error: str | None = None
    """What stopped the last ingest as a whole, or that there has been none."""

    @property
    def ok(self) -> bool:
        return not self.error and not any(table.needs_attention for table in self.tables.values())

    @property
    def verdict(self) -> str:
        states = [table.status for table in self.tables.values()]
        found = [f"{states.count(one):,} {one}" for one in get_args(Health) if one in states]
        return " ".join(filter(None, [self.error, f"Tables: {', '.join(found)}." if found else None]))

    def to_dict(self) -> dict[str, Any]:
        content = asdict(self, dict_factory=_plain)
        return {"contract": self.contract, "ok": self.ok} | content


def _plain(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    shown = ((key, value) for key, value in pairs if key != "last_result")
    return {key: f"{value:%Y-%m-%dT%H:%M:%SZ}" if isinstance(value, datetime) else value for key, value in shown}


def ago(seconds: int | None) -> str:
    if seconds is None:
        return "never"
    age = timedelta(seconds=seconds)
    if age.days >= 2:
        return f"{age.days} days ago"
    return f"{seconds // 3600} h ago" if seconds >= 7200 else f"{seconds // 60} min ago"


def status_text(status: Status) -> str:
    runs = [
        [run.run_id or "-", f"{run.started:%Y-%m-%d %H:%M:%S}", run.command, run.status]
        + [getattr(run, count) for count in COUNTS]
        for run in status.runs
    ]
    tables = [
        [name, table.status, ago(table.age_seconds), table.cursor or "", table.rows, table.rejects]
        for name, table in status.tables.items()
    ]
    blocks = [
        [printable(status.contract)],
        grid(["run", "started (UTC)", "command", "status", *COUNTS], runs) if runs else [],
        grid(["table", "status", "last success", "cursor", "rows", "rejects"], tables) if tables else [],
        [printable(f"{name}: {table.error}") for name, table in status.tables.items() if table.error],
        [printable(f"{status.contract} {'is well' if status.ok else 'needs attention'}. {status.verdict}")],
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)
