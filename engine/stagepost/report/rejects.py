"""The two files that tell people how a table's input stands: its rejected rows, and the counts."""

import codecs
import filecmp
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from stagepost.contract.model import Contract
from stagepost.core.batches import BATCH_BYTES, BATCH_ROWS
from stagepost.core.errors import StagepostError
from stagepost.core.names import FILE, INTERNAL, LINE, TEXT_OF_ROW, file_name
from stagepost.staging.merge import Counts
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace

_ADDED = {FILE: "source_file", LINE: "source_line", TEXT_OF_ROW: "malformed_text", "_sp_reasons": "rejection_reason"}
# A sign starts a formula unless only a number follows it. Where Excel splits at semicolons, it starts a cell after
# each of them and after each line end, whatever the quotes say.
_FORMULA = r"^(\s*(?:[=@]|[-+][\d., ]*[^\d., ]))"
_FORMULA_AFTER_SPLIT = r'([;\r\n\t])([ "]*(?:[=@]|[-+][\d., ]*[^\d., ;\r\n\t]))'
_WORKBOOK = r"(?i)\.(xls[xmb]?|ods)(\.gz)?$"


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
        with _replacing(invalid) as file:
            _write_rejects(file, work.store.folder, state)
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


def _write_rejects(file: BinaryIO, store: Path, state: State) -> None:
    file.write(codecs.BOM_UTF8)  # Without it, Excel reads the system's 8-bit encoding.
    stored = state.stored("rejects")
    if not stored:
        file.write(_lines(_header([column.name for column in state.origin.columns])))
        return
    import pyarrow.parquet as pq

    with pq.ParquetFile(store / stored[0].path, pre_buffer=False) as rejects:
        names = [name for name in rejects.schema_arrow.names if not name.startswith(INTERNAL)]
        file.write(_lines(_header(names)))
        size = max(1, min(BATCH_ROWS, BATCH_BYTES // max(state.row_bytes, 1024)))
        for rows in rejects.iter_batches(size):
            file.write(_lines(_cells(rows, names)))


def _header(names: Sequence[str]) -> list[pa.Array]:
    """A mended reject file may be loaded again, and then its added columns must not hide the new ones."""
    own = [f"{name} (in source)" if name.casefold() in _ADDED.values() else name for name in names]
    return [pa.array([name], pa.string()) for name in (*own, *_ADDED.values())]


def _cells(rows: pa.RecordBatch, names: Sequence[str]) -> list[pa.Array]:
    cells = [rows[name] for name in names]
    from_workbook = pc.match_substring_regex(rows[FILE], _WORKBOOK).fill_null(False)
    if pc.any(from_workbook).as_py():
        # The workbook reader marks a real fraction with E0, which the sheet never showed.
        cells = [pc.if_else(from_workbook, pc.replace_substring_regex(c, r"^(-?\d+\.\d+)E0$", r"\1"), c) for c in cells]
    return [*cells, rows[FILE], rows[LINE], rows[TEXT_OF_ROW], pc.binary_join(rows["_sp_reasons"], "; ")]


def _lines(columns: Sequence[pa.Array]) -> pa.Buffer:
    from pyarrow import csv

    table = pa.table({str(at): defused(column) for at, column in enumerate(columns)})
    text = pa.BufferOutputStream()
    csv.write_csv(table, text, csv.WriteOptions(include_header=False, eol="\r\n"))
    return text.getvalue()


def defused(cells: pa.Array) -> pa.Array:
    """The cells with an apostrophe before anything that a spreadsheet would take for a formula."""
    if cells.type != pa.string():
        return cells
    if not pc.any(pc.match_substring_regex(cells, f"{_FORMULA}|{_FORMULA_AFTER_SPLIT}")).as_py():
        return cells
    cells = pc.replace_substring_regex(cells, _FORMULA_AFTER_SPLIT, r"\1'\2")
    return pc.if_else(pc.match_substring_regex(cells, _FORMULA), pc.binary_join_element_wise("'", cells, ""), cells)
