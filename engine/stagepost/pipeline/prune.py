"""Frees what is past a given age and no longer needed: raw forms, earlier rejects, logs, and versions if asked."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, timedelta
from pathlib import Path

from stagepost.contract.model import Contract
from stagepost.core.clock import now
from stagepost.core.names import file_name
from stagepost.pipeline.publish import publish_stored
from stagepost.pipeline.run import Options, Run, execute
from stagepost.pipeline.stored import for_each_table, standing_of, stored_tables
from stagepost.report.results import RunResult, TableResult
from stagepost.staging.prune import prune_table
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace


def prune(contract: Contract, options: Options, *, keep: timedelta, history: bool = False) -> RunResult:
    """With `history`, versions that ended longer ago than `keep` leave the store and the target."""
    cut_off = now() - keep
    epoch = cut_off.replace(tzinfo=UTC).timestamp()

    def job(run: Run) -> None:
        def prune_one(work: Workspace, _: State) -> TableResult:
            folder = run.store.folder / file_name(work.name)
            before, standing = _size(folder), standing_of(run, work, thorough=True)
            if not standing.is_published:
                publish_stored(run, work, standing, standing.state)
                standing = standing_of(run, work)
            state, removed = prune_table(work, standing.state, cut_off, history=history)
            if state is not standing.state:
                run.store.commit(state, run.id)
                publish_stored(run, work, standing, state)
            run.store.sweep(state, rejects_before=epoch)
            counters = {"versions_removed": removed, "freed_bytes": max(0, before - _size(folder))}
            return TableResult("succeeded", counters=counters, notes=standing.notes, loaded=True)

        for_each_table(run, stored_tables(run), "prune", prune_one)

    # The logs go first, so that this run's own is not among them.
    freed = _remove_logs(contract, epoch)
    result = execute(contract, options, "prune", job)
    freed += sum(table.counters.get("freed_bytes", 0) for table in result.tables.values())
    return replace(result, counters={"freed_bytes": freed})


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*.parquet"))


def _remove_logs(contract: Contract, before: float) -> int:
    freed = 0
    for path in (contract.project / contract.spec.log_path).glob("*.log"):
        if (
            re.fullmatch(rf"{re.escape(contract.name)}_\d{{8}}_\d{{6}}", path.stem)
            and (found := path.stat()).st_mtime < before
        ):
            with suppress(PermissionError):
                path.unlink()
                freed += found.st_size
    return freed
