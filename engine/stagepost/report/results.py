"""What a run did: the typed result that the library returns and --json prints."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from stagepost.core.secrets import Secrets

COUNTS = ("read", "rejected", "inserted", "updated", "unchanged", "deleted")


@dataclass(frozen=True)
class TableResult:
    status: Literal["succeeded", "failed", "skipped"]
    read: int = 0
    rejected: int = 0
    inserted: int = 0
    updated: int = 0
    unchanged: int = 0
    deleted: int = 0
    error: str | None = None
    failures: Mapping[str, int] = field(default_factory=dict)
    """How many rows broke each rule."""
    notes: tuple[str, ...] = ()
    schema_changes: tuple[str, ...] = ()
    counters: Mapping[str, int] = field(default_factory=dict)
    """Further figures, such as an API's pages."""
    seconds: float = 0.0
    stages: Mapping[str, float] = field(default_factory=dict)
    """Seconds in each stage."""
    loaded: bool = False
    """Whether the good rows are in the target. They can be although the table failed, as when some were rejected."""
    samples: tuple[Mapping[str, Any], ...] = ()
    """Some of the rows that `plan` would change, or that `verify` found to differ."""

    def redacted(self, secrets: Secrets) -> "TableResult":
        error = self.error and secrets.redact(self.error)
        return replace(self, error=error, notes=tuple(map(secrets.redact, self.notes)))

    def to_dict(self) -> dict[str, Any]:
        """The status and the counts, and whatever else has something to say. Times are left to `meta`."""
        always, never = ("status", *COUNTS), ("seconds", "stages", "loaded")
        return {key: value for key, value in asdict(self).items() if key in always or (value and key not in never)}


@dataclass(frozen=True)
class RunResult:
    contract: str
    run_id: int | None
    status: Literal["succeeded", "failed"]
    tables: Mapping[str, TableResult] = field(default_factory=dict)
    error: str | None = None
    """What stopped the run as a whole."""
    seconds: float = 0.0
    log: str | None = None
    command: str = "ingest"
    counters: Mapping[str, int] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.status == "succeeded"

    @property
    def reason(self) -> str | None:
        """The first thing that went wrong."""
        failed = (f"{name}: {table.error}" for name, table in self.tables.items() if table.status == "failed")
        return (
            self.error
            or next(failed, None)
            or next((table.error for table in self.tables.values() if table.error), None)
        )

    def to_dict(self) -> dict[str, Any]:
        tables = {name: table.to_dict() for name, table in self.tables.items()}
        head = {"contract": self.contract, "run_id": self.run_id, "status": self.status, "tables": tables}
        return head | {key: value for key in ("error", "counters", "seconds", "log") if (value := getattr(self, key))}
