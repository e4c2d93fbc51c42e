"""Rejected rows as CSV that Excel opens rightly, with no cell that it would take for a formula."""

import codecs
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from stagepost.core.names import FILE, INTERNAL, LINE, TEXT_OF_ROW
from stagepost.core.threads import ahead
from stagepost.staging.state import State

_ADDED = {FILE: "source_file", LINE: "source_line", TEXT_OF_ROW: "malformed_text", "_sp_reasons": "rejection_reason"}
# A sign starts a formula unless only a number follows it. Where Excel splits at semicolons, it starts a cell after
# each of them and after each line end, whatever the quotes say.
_FORMULA = r"^(\s*(?:[=@]|[-+][\d., ]*[^\d., ]))"
_FORMULA_AFTER_SPLIT = r'([;\r\n\t])([ "]*(?:[=@]|[-+][\d., ]*[^\d., ;\r\n\t]))'
_WORKBOOK = r"(?i)\.(xls[xmb]?|ods)(\.gz)?$"


def write_rejects(file: BinaryIO, store: Path, state: State) -> None:
    file.write(codecs.BOM_UTF8)  # Without it, Excel reads the system's 8-bit encoding.
    stored = state.stored("rejects")
    if not stored:
        file.write(_lines(_header([column.name for column in state.origin.columns])))
        return
    import pyarrow.parquet as pq

    with pq.ParquetFile(store / stored[0].path, pre_buffer=False) as rejects:
        names = [name for name in rejects.schema_arrow.names if not name.startswith(INTERNAL)]
        file.write(_lines(_header(names)))
        groups = (rows for at in range(rejects.num_row_groups) for rows in rejects.iter_batches(row_groups=[at]))
        with closing(ahead(_cells(rows, names) for rows in groups)) as batches:
            for cells in batches:
                file.write(_lines(cells))


def _header(names: Sequence[str]) -> list[pa.Array]:
    """A mended reject file may be loaded again, and then its added columns must not hide the new ones."""
    own = [f"{name} (in source)" if name.casefold() in _ADDED.values() else name for name in names]
    return [defused(pa.array([name], pa.string())) for name in (*own, *_ADDED.values())]


def _cells(rows: pa.RecordBatch, names: Sequence[str]) -> list[pa.Array]:
    rows = rows.filter(rows["_sp_reasons"].is_valid())
    cells = [rows[name] for name in names]
    from_workbook = pc.match_substring_regex(rows[FILE], _WORKBOOK).fill_null(False)
    if pc.any(from_workbook).as_py():
        # The workbook reader marks a real fraction with E0, which the sheet never showed.
        cells = [pc.if_else(from_workbook, pc.replace_substring_regex(c, r"^(-?\d+\.\d+)E0$", r"\1"), c) for c in cells]
    cells += [rows[FILE], rows[LINE], rows[TEXT_OF_ROW], pc.binary_join(rows["_sp_reasons"], "; ")]
    return [defused(column) for column in cells]


def _lines(columns: Sequence[pa.Array]) -> pa.Buffer:
    from pyarrow import csv

    table = pa.table({str(at): column for at, column in enumerate(columns)})
    text = pa.BufferOutputStream()
    csv.write_csv(table, text, csv.WriteOptions(include_header=False, eol="\r\n"))
    return text.getvalue()


def defused(cells: pa.Array) -> pa.Array:
    """The cells with an apostrophe before anything that a spreadsheet would take for a formula."""
    if cells.type != pa.string():
        return cells
    text = bytes(cells.buffers()[2] or b"")
    has_a_sign = any(sign in text for sign in b"=@+-")
    if not (has_a_sign and pc.any(pc.match_substring_regex(cells, f"{_FORMULA}|{_FORMULA_AFTER_SPLIT}")).as_py()):
        return cells
    cells = pc.replace_substring_regex(cells, _FORMULA_AFTER_SPLIT, r"\1'\2")
    return pc.if_else(pc.match_substring_regex(cells, _FORMULA), pc.binary_join_element_wise("'", cells, ""), cells)
