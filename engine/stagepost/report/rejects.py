"""The two files that tell people how a table's input stands: its rejected rows, and the counts."""

import filecmp
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from stagepost.contract.model import Contract
from stagepost.core.errors import StagepostError
from stagepost.core.names import file_name
from stagepost.staging.merge import Counts
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace


def write_reports(work: Workspace, state: State, counts: Counts, failures: Mapping[str, int], not_read: int) -> None:
    """Describes the input as it now stands. `state` lists the rejects, and is not committed if the table failed.

    `not_read` is the number of good rows that a cursor passed over.
    """
    invalid, report = _paths(work.store.contract, state.name)
    total = counts.read + not_read
    figures = {
        "input rows": total,
        "valid rows": total - counts.rejected,
        "rejected rows": counts.rejected,
        "validation failures": dict(failures),
    }
    if counts.rejected or state.origin.rejects_expected:
        from stagepost.report.reject_rows import write_rejects

        with _replacing(invalid) as file:
            write_rejects(file, work.store.folder, state)
    else:
        with _explained(invalid):
            invalid.unlink(missing_ok=True)
    with _replacing(report) as file:
        file.write(json.dumps(figures, indent=2).encode("ascii") + b"\n")


def clear_reports(contract: Contract, table: str) -> None:
    """For a table whose input could not be checked: the last run's files no longer describe it."""
    for path in _paths(contract, table):
        with suppress(OSError):  # The table has already failed, for a reason that matters more.
            path.unlink()


def _paths(contract: Contract, table: str) -> tuple[Path, Path]:
    folder, name = contract.project / "output" / contract.name, file_name(table)
    return folder / "invalid" / f"{name}_invalid.csv", folder / "reports" / f"{name}_report.json"


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise StagepostError(f"{path} can't be written. Close it if it is open in Excel, and run again.") from None


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` whole, and only if it differs, as Excel may be holding the old one."""
    draft = path.with_name(f".{path.name}.new")
    with _explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
            filecmp.clear_cache()
            if not (path.exists() and filecmp.cmp(draft, path, shallow=False)):
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
