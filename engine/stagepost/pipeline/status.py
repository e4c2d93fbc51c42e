"""How a contract is doing, from the manifest alone: it needs neither the source nor the target, and blocks no run."""

from dataclasses import replace
from datetime import datetime, timedelta

from stagepost.contract.model import Contract
from stagepost.core.clock import now, parse_age
from stagepost.report.results import COUNTS, TableResult
from stagepost.report.status import Health, PastRun, Status, TableStatus
from stagepost.staging.access import read_store
from stagepost.staging.sqlfiles import render
from stagepost.staging.state import State, from_json
from stagepost.staging.store import Store


def status(contract: Contract, max_age: timedelta | str | None = None, runs: int = 5) -> Status:
    """A table is stale when no ingest of it has succeeded within `max_age`."""
    limit = parse_age(max_age) if isinstance(max_age, str) else max_age
    with read_store(contract, or_empty=True) as store:
        return read_status(store, limit, runs)


def read_status(store: Store, max_age: timedelta | None, runs: int) -> Status:
    contract, checked = store.contract, now()
    active = {name: spec.under(contract.spec.defaults).active for name, spec in contract.spec.tables.items()}
    tables = {}
    for name, result, succeeded, left_out in store.rows(render("watch/tables.sql").rendered):
        table = _table(store.state(name), from_json(TableResult, result), succeeded, checked)
        tables[name] = table if active.get(name, not left_out) else replace(table, status="inactive", error=None)
    known = {name.casefold() for name in tables}
    tables |= {name: TableStatus("pending") for name in active if active[name] and name.casefold() not in known}
    if max_age is not None:
        tables = {name: _aged(table, checked, max_age) for name, table in tables.items()}
    past = store.rows(render("watch/runs.sql", most=runs, counts=COUNTS).rendered)
    last = store.rows(render("watch/last_ingest.sql").rendered)
    error = last[0][0] and f"The last ingest failed: {last[0][0]}" if last else "It has never been ingested."
    return Status(contract.name, checked, tables, tuple(PastRun(*run) for run in past), error)


def _table(state: State, result: TableResult, succeeded: datetime | None, checked: datetime) -> TableStatus:
    health: Health = "ok" if result.status == "succeeded" else result.status
    standing = sum(file.rows for file in state.stored("rejects"))
    return TableStatus(
        health,
        last_success=succeeded,
        age_seconds=max(0, int((checked - succeeded).total_seconds())) if succeeded else None,
        last_change=state.stamp,
        cursor=state.cursor,
        rows=state.current_rows,
        # A table that a guard stopped has committed none of its rejects.
        rejects=standing if result.loaded else result.rejected or standing,
        error=result.error,
        last_result=result,
    )


def _aged(table: TableStatus, checked: datetime, max_age: timedelta) -> TableStatus:
    is_old = table.last_success is None or checked - table.last_success > max_age
    return replace(table, status="stale") if is_old and table.status in ("ok", "pending") else table
