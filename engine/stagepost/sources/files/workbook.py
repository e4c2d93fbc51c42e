"""Excel workbooks. Every cell becomes text, and a real date or number takes one spelling that can't be misread."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Literal

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from stagepost.contract.model import TableSpec
from stagepost.core.errors import StagepostError
from stagepost.core.names import LINE, REAL, suggestion
from stagepost.core.schema import Column
from stagepost.core.types import TEXT
from stagepost.sources.files.base import File, Reader, blank_rows, is_blank, line_numbers, without
from stagepost.sources.files.extent import check_extent
from stagepost.sources.files.header import SAMPLE_ROWS, Naming, Row, skipped_note

EXCEL_DIGITS = 15
_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!", "Ref": "#REF!"}


class WorkbookReader(Reader):
    def __init__(self, file: File, spec: TableSpec, naming: Naming) -> None:
        super().__init__(file)
        self.numbers = naming.numbers
        check_extent(file)
        with self._explained():
            self.sheet, cells = self._choose_sheet(spec.sheet, naming)
        rows = _first_rows(cells, spec.header_row or 1)
        header = naming.header(rows, file.label)
        self.first_line = header.last_line + 1
        written = [*header.cells, *[""] * (cells.num_columns - len(header.cells))]
        used = [
            at
            for at, column in enumerate(cells.slice(header.last_line).columns)
            if written[at].strip() or not pc.all(is_blank(column), min_count=0).as_py()
        ]
        names = naming.names([cell.removesuffix(" 00:00:00") for cell in written[: used[-1] + 1]], file.label)
        self.positions = {names[at]: at for at in used}
        self.columns = tuple(Column(name, TEXT) for name in self.positions)
        self.notes += skipped_note(rows, header, file.label)

    def batches(self, names: Sequence[str], chunksize: int) -> Iterator[pa.Table]:
        # The library gives a column one type, so the sheet is read once for each thing to be known about a cell.
        with self._explained(), ThreadPoolExecutor(3) as pool:
            views = pool.map(self._view, ("string", "float", "datetime"))
            text, numbers, moments = (view.slice(self.first_line - 1) for view in views)
        first_day = _first_day(self.file)
        columns = {}
        for name, at in self.positions.items():
            if name in names:
                cells, is_fraction = _spelled(
                    text[at], numbers[at], moments[at], first_day, is_number=name in self.numbers
                )
                columns[name] = cells
                if is_fraction is not None:
                    columns[REAL + name] = pc.if_else(is_fraction, "1", None)
        rows = pa.table({**columns, LINE: line_numbers(self.first_line, text.num_rows)})
        yield without(rows, blank_rows(text.columns))

    def _view(self, kind: Literal["string", "float", "datetime"]) -> pa.Table:
        book = fastexcel.read_excel(self.file.seekable())
        sheet = book.load_sheet(self.sheet, header_row=None, skip_rows=0, dtypes=kind)
        return _texts(sheet) if kind == "string" else pa.table(sheet.to_arrow())

    def _choose_sheet(self, wanted: str | None, naming: Naming) -> tuple[str, pa.Table]:
        """The sheet that is named; or the visible one that has the contract's columns; or the only long one."""
        book, label = fastexcel.read_excel(self.file.seekable()), self.file.label
        names = book.sheet_names
        if wanted:
            names = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
            if not names:
                advice = suggestion(wanted, book.sheet_names) or f" It has: {', '.join(book.sheet_names)}."
                raise StagepostError(f"{label} has no sheet '{wanted}'.{advice}")
        found: list[tuple[int, int, str, pa.Table]] = []
        for name in names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width and (wanted or sheet.visible == "visible"):
                cells = _texts(sheet)
                rows = _first_rows(cells, 1)
                header = naming.best_match(rows)
                size = sum(row.filled > 1 for row in rows) or min(len(rows), 1)
                found.append((naming.matches(header) if header else 0, size, name, cells))
        if not found:
            raise StagepostError(f"{label} is empty: it has not even a header. Export it again, or remove it.")
        found.sort(key=lambda entry: entry[:2], reverse=True)
        matches, size, name, cells = found[0]
        rivals = [entry[2] for entry in found if entry[0] == matches and (matches or entry[1] * 10 > size)]
        if len(rivals) > 1:
            raise StagepostError(f"{label} has a table on each of the sheets {', '.join(rivals)}. Set `sheet`.")
        if len(found) > 1:
            self.notes.append(f"{label}: the sheet '{name}' was read. `sheet` chooses another.")
        return name, cells

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except fastexcel.FastExcelError as error:
            raise StagepostError(
                f"{self.file.label} can't be read as a workbook: {str(error).splitlines()[0]}. "
                "Save it again as .xlsx, with no password."
            ) from None


def _texts(sheet: fastexcel.ExcelSheet) -> pa.Table:
    """The sheet from its first row, with each error cell as Excel shows it, so that none passes for empty."""
    batch, errors = sheet.to_arrow_with_errors()
    cells = pa.table(batch)
    shown: dict[int, dict[int, str]] = {}
    for error in errors.errors if errors else ():
        row, column = error.offset_position
        shown.setdefault(column, {})[row] = _as_shown(error.detail)
    for at, by_row in shown.items():
        texts = pa.array(list(by_row.values())).take(pc.index_in(line_numbers(0, len(cells)), pa.array(list(by_row))))
        cells = cells.set_column(at, cells.field(at).name, pc.coalesce(texts, cells.column(at)))
    return cells


def _as_shown(complaint: str) -> str:
    """A cell that the library has no text for: an error, or a time in an .ods sheet."""
    if clock := re.search(r'DurationIso\("(-?)PT(\d+)H(\d+)M([\d.]+)S"', complaint):
        return "{}{}:{}:{}".format(*clock.groups())
    kind = re.search(r"Error\((\w+)\)", complaint)
    return _ERRORS.get(kind[1] if kind else "", "#VALUE!")


def _first_rows(cells: pa.Table, first_line: int) -> list[Row]:
    top = cells.slice(first_line - 1)
    top = without(top.append_column(LINE, line_numbers(first_line, top.num_rows)), blank_rows(top.columns))
    rows = zip(*(column.to_pylist() for column in top.slice(0, SAMPLE_ROWS).columns), strict=True)
    return [Row(line, [cell or "" for cell in row], line) for *row, line in rows]


def _first_day(file: File) -> str:
    """A pattern for the day that the library gives to a time alone. In most workbooks, 1904-01-01 is a real date."""
    source = file.seekable()
    with (
        suppress(zipfile.BadZipFile, KeyError),
        zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source) as book,
        book.open("xl/workbook.xml") as settings,
    ):
        if not re.search(rb"date1904=.(1|true)", settings.read(1 << 16)):
            return "1899-12-3[01]"
    return "1899-12-3[01]|1904-01-01"


def _spelled(
    text: pa.ChunkedArray, numbers: pa.ChunkedArray, moments: pa.ChunkedArray, first_day: str, *, is_number: bool
) -> tuple[pa.ChunkedArray, pa.ChunkedArray | None]:
    """One column's cells, and which are real fractions if any is.

    Only a real number or date can be read as a moment, which tells it from typed text.
    """
    is_real = pc.is_valid(moments)
    is_date = pc.and_(is_real, pc.is_null(numbers))
    if pc.any(is_date).as_py():
        plain = pc.replace_substring_regex(text, rf"^(?:{first_day}) (\d\d:\d\d:\d\d.*)$", r"\1")
        plain = pc.replace_substring_regex(plain, " 00:00:00$", "")
        text = pc.if_else(is_date, plain, text)
    is_real = pc.or_(is_real, pc.match_substring_regex(text, r"^-?\d{8,}\.\d+$"))  # These are past the last moment.
    is_fraction = pc.and_(is_real, pc.not_equal(numbers, pc.floor(numbers))).fill_null(False)
    if not pc.any(is_fraction).as_py():
        return text, None
    fractions = _as_excel_shows(numbers.filter(is_fraction))
    if is_number:
        # An exponent says that the point is a decimal point: typed, 1.234 might be over a thousand.
        fractions = pc.if_else(
            pc.match_substring_regex(fractions, r"\.\d+$"), pc.binary_join_element_wise(fractions, "E0", ""), fractions
        )
    return pc.replace_with_mask(text, is_fraction.combine_chunks(), fractions.combine_chunks()), is_fraction


def _as_excel_shows(numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    """Excel's own digits, which leave out the noise of binary arithmetic: 0.1 + 0.2 is 0.3."""
    shortest = numbers.cast(pa.string())
    if pc.max(pc.binary_length(shortest)).as_py() <= EXCEL_DIGITS + 1:
        return shortest
    import duckdb

    with duckdb.connect() as database:
        rounded = database.from_arrow(pa.table({"number": numbers})).project(f"printf('%.{EXCEL_DIGITS}g', number)")
        return rounded.to_arrow_table().column(0)
