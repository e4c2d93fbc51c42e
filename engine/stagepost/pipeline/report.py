"""Gathers what the HTML report shows, and writes it."""

import re
from collections.abc import Iterator
from pathlib import Path

import duckdb

from stagepost.contract.model import Contract
from stagepost.core.errors import StagepostError
from stagepost.pipeline.status import read_status
from stagepost.report.html import Failure, Findings, page
from stagepost.report.html_graph import Lineage
from stagepost.report.status import Status
from stagepost.staging.access import read_store
from stagepost.staging.sqlfiles import render
from stagepost.staging.state import State
from stagepost.staging.store import Store

MOST_RUNS, MOST_CHANGES = 60, 200
SAMPLE_ROWS, SAMPLE_COLUMNS, SAMPLE_WIDTH, SAMPLED_TABLES = 5, 20, 120, 100
# A value is cut after its secrets are out, since half a secret would not be recognised.
_READ_WIDTH = 4096


def report(contract: Contract, path: Path | None = None) -> Path:
    path = path or contract.project / "output" / contract.name / "report.html"
    with read_store(contract) as store:
        status = read_status(store, None, MOST_RUNS)
        changes = store.rows(
            "SELECT run_id, started, table_name, change FROM meta.schema_changes JOIN meta.runs USING (run_id) "
            f"ORDER BY run_id DESC, table_name LIMIT {MOST_CHANGES}"
        )
        failures = sorted(_failures(store, status), key=lambda one: (-one.count, one.table, one.rule))
        findings = Findings(status, tuple(failures), tuple(changes), _lineage(store, status))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page(findings, contract.secrets), encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise StagepostError(f"{path} cannot be written: {error.strerror}. Name another file with --output.") from None
    return path


def _failures(store: Store, status: Status) -> Iterator[Failure]:
    rejecting = [(name, table) for name, table in status.tables.items() if table.rejects and table.status != "inactive"]
    for rank, (name, table) in enumerate(sorted(rejecting, key=lambda pair: -pair[1].rejects)):
        last, state = table.last_result, store.state(name)
        counts = last.failures if last else {}
        is_committed = bool(last and (last.loaded or not last.rejected))
        found = list(_sampled(store, state)) if is_committed and rank < SAMPLED_TABLES else []
        yield from found or (Failure(name, rule, count) for rule, count in counts.items())


def _sampled(store: Store, state: State) -> Iterator[Failure]:
    columns = [column.name for column in state.origin.columns]
    rejects, redact = store.relations(state).rejects(), store.contract.secrets.redact
    sql = render("watch/reject_samples.sql", rejects=rejects, columns=columns, most=SAMPLE_ROWS, width=_READ_WIDTH)
    try:
        rules = store.rows(sql.rendered)
    except duckdb.IOException:
        # A run has replaced the file since the manifest was copied.
        return
    header = ["where", "whole row", *columns]
    for rule, rows, count in rules:
        named = {source for name, source in state.origin.inputs if re.search(f"_{re.escape(name)}(_|$)", rule)}
        shown = [at for at in (0, 1) if any(row[at] for row in rows)]
        if 1 not in shown:
            shown += sorted(sorted(range(2, len(header)), key=lambda at: header[at] not in named)[:SAMPLE_COLUMNS])
        cells = tuple(tuple(row[at] and _cut(redact(row[at])) for at in shown) for row in rows)
        yield Failure(state.name, rule, count, tuple(header[at] for at in shown), cells, frozenset(named))


def _cut(text: str) -> str:
    return text if len(text) <= SAMPLE_WIDTH else f"{text[:SAMPLE_WIDTH]}…"


def _lineage(store: Store, status: Status) -> Lineage:
    contract = store.contract
    source, target = contract.spec.source, contract.spec.target.address(Path())
    if source.sample:
        origin = f"sample://{source.sample}"
    elif source.is_api:
        origin = "API"
    elif source.is_database:
        address = source.address(Path())
        origin = f"{address.kind}: {Path(address.database).name or address.server}"
    else:
        origin = f"files: {Path(source.path).name or '.'}" if source.path else "Python"
    states = [store.state(name) for name, table in status.tables.items() if table.status != "inactive"]
    parents = {layout.name: state.name for state in states for layout in state.layouts}
    return Lineage(
        source=origin,
        target=f"{target.kind}: {Path(target.database).name or contract.spec.target.schema_ or target.server}",
        tables=tuple(state.name for state in states if not state.is_model),
        models={
            state.name: tuple(dict.fromkeys(parents[name] for name in state.after if name in parents))
            for state in states
            if state.is_model
        },
        troubled=frozenset(name for name, table in status.tables.items() if table.needs_attention),
    )
