"""Joins a table's small files, so that the thousandth run opens about as many as the tenth."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from stagepost.staging.relations import read_parquet
from stagepost.staging.state import Kind, State, StoredFile
from stagepost.staging.workspace import Workspace

MAX_FILES = 12


def compact(work: Workspace, state: State) -> State:
    groups: dict[tuple[str, Kind], list[StoredFile]] = defaultdict(list)
    for file in state.files:
        groups[file.table, file.kind].append(file)
    for files in groups.values():
        if len(files) > MAX_FILES:
            state = join_files(work, state, _small(sorted(files, key=lambda file: file.rows)))
    return state


def join_files(work: Workspace, state: State, files: Sequence[StoredFile]) -> State:
    """They are of one table and kind."""
    if len(files) < 2:
        return state
    rows = f"FROM {read_parquet(work.store.folder / file.path for file in files)}"
    joined = work.write(files[0].kind, rows, files[0].table)
    return replace(state, files=(*(file for file in state.files if file not in files), joined))


def _small(by_size: list[StoredFile]) -> list[StoredFile]:
    """A file is rewritten only with others that at least double it, so a row is rewritten few times."""
    count = MAX_FILES // 2
    while count < len(by_size) and by_size[count].rows <= sum(file.rows for file in by_size[:count]):
        count += 1
    return by_size[:count]
