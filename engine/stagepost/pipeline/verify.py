"""Proves that the target holds what staging does, and mends it where it does not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stagepost.contract.model import Contract
from stagepost.core.errors import StagepostError
from stagepost.core.names import counted
from stagepost.pipeline.ownership import Standing
from stagepost.pipeline.plan import plan
from stagepost.pipeline.publish import check_limits, publish_stored
from stagepost.pipeline.rebuild import read_target, target_as_source
from stagepost.pipeline.run import Options, Run, execute
from stagepost.pipeline.stored import for_each_table, standing_of, stored_tables
from stagepost.report.results import RunResult, TableResult
from stagepost.staging.delta import ChangeSet, change_set
from stagepost.staging.relations import no_rows
from stagepost.staging.state import State
from stagepost.staging.verify import KINDS, Differences, find_differences, mending_changes, unsound_history
from stagepost.staging.workspace import Workspace
from stagepost.targets.placement import Placement
from stagepost.targets.publisher import Found, foreign_rows

_AGAINST_SOURCE = {
    "insert": "missing from staging",
    "update": "altered in the source",
    "delete": "gone from the source",
}


def verify(contract: Contract, options: Options, *, source: bool = False, repair: bool = False) -> RunResult:
    def job(run: Run) -> None:
        check = _repair if repair else _check
        for_each_table(
            run,
            [replace(state, after=state.after * repair) for state in stored_tables(run)],
            "verify",
            lambda work, _: check(run, work),
        )

    result = execute(contract, options, "verify", job, recorded=repair)
    return (
        _with_source(result, plan(contract, replace(options, full=True, force=True)))
        if source and not result.error
        else result
    )


def _check(run: Run, work: Workspace) -> TableResult:
    state = run.store.state(work.name)
    if damaged := run.store.damaged(state, thorough=True):
        paths = ", ".join(file.path for file in damaged[:5])
        raise StagepostError(f"Staged files fail their checksum: {paths}. --repair rebuilds the table from the target.")
    problems = unsound_history(work, state)
    found = run.publisher.look(state.name) if state.publish else None
    differences = (
        _compare(run, work, state, run.publisher.place(state.layouts, found)) if found else Differences({}, ())
    )
    if any(differences.counts.values()):
        listed = ", ".join(f"{count:,} {kind}" for kind, count in differences.counts.items() if count)
        problems.append(f"The target's rows differ from staging: {listed}. --repair mends them.")
    return TableResult(
        "failed" if problems else "succeeded",
        error=" ".join(problems) or None,
        counters={"rows": state.target_rows, **differences.counts},
        samples=differences.samples,
        loaded=True,
    )


def _compare(run: Run, work: Workspace, state: State, placements: Sequence[Placement]) -> Differences:
    """The table itself comes last, so that its differences are the ones left in the workspace."""
    target, counts = run.publisher.target, Counter[str]()
    samples: list[dict[str, Any]] = []
    exists = run.publisher.look(state.name).table is not None
    with target.pool.lend() as database, target_as_source(run) as source:
        existing = target.describe(database, state.layouts) if exists else {}
        for placement in reversed(placements):
            layout, columns = placement.layout, [replace(one.column, type=one.held.type) for one in placement.columns]
            if layout.name in existing:
                read_target(run, work, source, layout, columns)
            else:
                work.view(
                    "target_rows",
                    no_rows({one.name: one.type.stored_as for one in columns} | {"_sp_unreadable": "BOOLEAN"}),
                )
            found = find_differences(work, state, layout, {one.column.name: one.value for one in placement.columns})
            counts.update(found.counts)
            samples[:0] = found.samples
    return Differences({kind: counts[kind] for kind in KINDS}, tuple(samples[:100]))


def _repair(run: Run, work: Workspace) -> TableResult:
    standing = standing_of(run, work, thorough=True)
    state, found = standing.state, standing.found
    if not state.layouts:
        raise StagepostError("Its staged files are damaged, and the target has no copy. Run `stagepost ingest`.")
    if state != run.store.state(state.name):
        state = state.next_batch()
        run.store.commit(state, run.id)
    before = _check(run, work)
    if before.status == "failed" and state.publish:
        _mend(run, work, standing, state, found, before)
    after = _check(run, work) if before.status == "failed" else before
    notes = (
        *standing.notes,
        *(["The rows named here were mended."] if after is not before and not after.error else []),
    )
    if after.counters.get("extra") and not found.ours:
        after = replace(
            after, error="It has rows that Stagepost did not write, in a table that it did not make. They stay."
        )
    return replace(before, status=after.status, error=after.error, notes=notes)


def _mend(run: Run, work: Workspace, standing: Standing, state: State, found: Found, checked: TableResult) -> None:
    if not found.has_rows:
        publish_stored(run, work, replace(standing, held=0), state)
        return
    if standing.has_foreign_rows or found.marker is None:
        raise foreign_rows(state.name)
    placements = run.publisher.place(state.layouts, found)
    check_limits(work, state, placements)
    marker = run.publisher.deploy(placements, found, check=True)
    by_key = mending_changes(work, state.layout, remove_extra=found.ours) if len(placements) == 1 else None
    if by_key is not None:
        changes = ChangeSet(work, state, by_key, replaces=False, changed_rows=0, target_rows=state.target_rows)
    elif found.ours or not checked.counters["extra"]:
        changes, marker = change_set(work, state, 0, None), replace(marker, rows=2**63)
    else:
        return
    run.publisher.publish(placements, marker, replace(changes, sorting_bytes=run.sorting_bytes))


def _with_source(result: RunResult, planned: RunResult) -> RunResult:
    tables = dict(result.tables)
    for name, against in planned.tables.items():
        table = tables.get(name, TableResult("succeeded"))
        differing = against.inserted + against.updated + against.deleted
        error = (
            f"The source and staging differ in {counted(differing, 'row')}. `stagepost ingest --full` mends that."
            if differing
            else f"Source rows that stand rejected, and so are not in staging: {against.rejected:,}."
            if against.error and against.loaded and against.rejected
            else against.error
        )
        samples = (
            {**one, "change": _AGAINST_SOURCE[one["change"]]}
            for one in against.samples
            if one["change"] in _AGAINST_SOURCE
        )
        tables[name] = replace(
            table,
            status="failed" if error else table.status,
            error=" ".join(filter(None, [table.error, error])) or None,
            counters={**table.counters, "source_differs": differing},
            samples=(*table.samples, *samples),
        )
    ok = not planned.error and all(table.status == "succeeded" for table in tables.values())
    return replace(
        result,
        status="succeeded" if ok else "failed",
        tables=tables,
        error=planned.error,
        seconds=result.seconds + planned.seconds,
    )
