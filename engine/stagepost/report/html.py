"""The HTML report: one file, with no script and nothing to fetch."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from typing import get_args

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from stagepost.core.secrets import Secrets
from stagepost.report.console import printable
from stagepost.report.html_graph import BOX, Lineage, lay_out
from stagepost.report.results import COUNTS
from stagepost.report.status import Health, Status, TableStatus, ago


@dataclass(frozen=True)
class Failure:
    """The rows of a table that break one rule."""

    table: str
    rule: str
    count: int
    header: tuple[str, ...] = ()
    samples: tuple[tuple[str | None, ...], ...] = ()
    named: frozenset[str] = frozenset()
    """The columns that the rule is about."""


@dataclass(frozen=True)
class Findings:
    status: Status
    failures: tuple[Failure, ...]
    schema_changes: tuple[tuple[int, datetime, str, str], ...]
    """The run, its start, the table and the change; newest first."""
    lineage: Lineage


def page(findings: Findings, secrets: Secrets) -> str:
    def shown(value: object) -> object:
        """Every value passes through here, and is escaped afterwards."""
        if isinstance(value, str) and not isinstance(value, Markup):
            return printable(secrets.redact(value))
        return f"{value:%Y-%m-%d %H:%M}" if isinstance(value, datetime) else "" if value is None else value

    environment = Environment(
        autoescape=True, finalize=shown, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": "{:,}".format, "seconds": "{:,.2f}".format, "ago": ago}
    status, folder = findings.status, files("stagepost.report")
    active = {name: table for name, table in status.tables.items() if table.status != "inactive"}
    results = {name: table.last_result for name, table in active.items() if table.last_result}
    stages: Counter[str] = Counter()
    for result in results.values():
        stages.update(result.stages)
    return environment.from_string(folder.joinpath("html_page.html").read_text(encoding="utf-8")).render(
        style=Markup(folder.joinpath("html_page.css").read_text(encoding="utf-8")),
        status=status,
        findings=findings,
        active=list(active.values()),
        ingests=[run for run in reversed(status.runs) if run.command.startswith("ingest")],
        tables=sorted(status.tables.items(), key=lambda pair: _urgency(pair[1])),
        stages=stages,
        slowest=sorted(results.items(), key=lambda pair: -pair[1].seconds),
        graph=lay_out(findings.lineage),
        box_height=BOX,
        counts=COUNTS,
    )


def _urgency(table: TableStatus) -> tuple[int, int, int]:
    last = table.last_result
    return (
        get_args(Health).index(table.status),
        -table.rejects,
        -(last.inserted + last.updated + last.deleted if last else 0),
    )
