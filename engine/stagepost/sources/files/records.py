"""Splits lines of delimited text into rows and cells, keeping each row's line and every row that is malformed.

Arrow's parser is quick, but it can't say on which line a row stands, and it passes over misplaced quotes.
So it gets only the rows that a regular expression has found to be in order.
"""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from stagepost.core.errors import StagepostError
from stagepost.core.names import LINE, REJECT, TEXT_OF_ROW
from stagepost.sources.files.base import MAX_ROW_BYTES, blank_rows, is_blank, line_numbers, without

MALFORMED = "malformed_row"
_CUT = b"\xff"  # UTF-8 never holds this byte.
_INSIDE = r'(?:[^"]|"")*'
_END = r"(?:\r\n|\n|\r)"
_VALUE = re.compile(rb'[ "]*[-+]?\d[\d./:-]*[ "]*\s*')


@dataclass(frozen=True)
class Shape:
    delimiter: str
    names: tuple[str | None, ...]
    """For each cell of a usual row. None stands for one that has to be empty."""
    other_width: int
    """A second right width, where only the header or only the rows end in a separator."""


class Splitter:
    """Takes a file's blocks in order. A quoted cell may run from one block into the next."""

    def __init__(self, shape: Shape, label: str, first_line: int) -> None:
        self.shape = shape
        self.label = label
        self.line = first_line
        self.carried = b""
        self.doubtful: list[int] = []
        """Lines on which a valid quoted cell starts that may be the work of two stray quotes."""
        self.width = len(shape.names)
        self.positions = [str(at) for at in range(self.width)]
        self.mark = mark = f"\\x{ord(shape.delimiter):02x}"
        self.pad = pad = "" if shape.delimiter == " " else " *"
        bare = rf'{pad}(?:[^"{mark}\r\n ][^{mark}\r\n]*)?'
        plain = rf'(?:"{_INSIDE}"|{bare})'
        # People also pad quoted cells, and start a cell with a quoted word.
        cell = rf'(?:{pad}"{_INSIDE}"{pad}|{bare}|{pad}"[^"{mark}\r\n]*"[^"{mark}\r\n]+)'
        on_one_line = rf'(?:"(?:[^"\r\n]|"")*"|{bare})'
        opening = rf'(?:{cell}{mark})*{pad}"{_INSIDE}'
        self.simple_block = rf"^(?:{on_one_line}[{mark}\r\n])*$"
        self.regular = f"^{mark.join([plain] * self.width)}{_END}$"
        self.well_quoted = rf"^{cell}(?:{mark}{cell})*{_END}$"
        self.opens = f"^{opening}$"
        self.stays_open = rf'^{_INSIDE}(?:"{pad}{mark}{opening})?$'
        self.closes = rf'^{_INSIDE}"{pad}(?:{mark}{cell})*{_END}$'

    def split(self, block: bytes, *, last: bool = False) -> pa.Table:
        """The rows that end in this block, with LINE. `last` gives up on a quote that is still open."""
        block, self.carried = self.carried + block, b""
        rows = self._one_row_a_line(block)
        return self._named(self._line_by_line(block, last) if rows is None else rows)

    def _one_row_a_line(self, block: bytes) -> pa.Table | None:
        if b'"' in block and not pc.match_substring_regex(pa.scalar(block, pa.binary()), self.simple_block).as_py():
            return None
        try:
            rows = self._parse(pa.py_buffer(block), across_lines=False)
        except pa.ArrowInvalid:
            return None
        lines = line_numbers(self.line, rows.num_rows)
        self.line += rows.num_rows
        return without(rows.append_column(LINE, lines), blank_rows(rows.columns))

    def _parse(self, data: pa.Buffer, *, across_lines: bool) -> pa.Table:
        part = data.size + 1 if across_lines else max(1 << 20, data.size // 4 + 1)
        return csv.read_csv(
            data,
            csv.ReadOptions(column_names=self.positions, block_size=part, use_threads=data.size > part),
            csv.ParseOptions(delimiter=self.shape.delimiter, newlines_in_values=across_lines, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(self.positions, pa.string()), check_utf8=False),
        )

    def _line_by_line(self, block: bytes, last: bool) -> pa.Table:
        lines = block.splitlines(keepends=True)
        array = pa.array(lines, pa.binary())
        starts, end = (
            self._row_starts(lines, array, last) if b'"' in block else (line_numbers(0, len(lines)), len(lines))
        )
        self.carried = b"".join(lines[end:])
        offsets = pa.Array.from_buffers(pa.int32(), len(lines) + 1, [None, array.buffers()[1]])
        offsets = pa.concat_arrays([offsets.take(starts), offsets.slice(end, 1)])
        texts = pa.Array.from_buffers(pa.binary(), len(starts), [None, offsets.buffers()[1], array.buffers()[2]])
        if len(texts) < end and pc.max(pc.binary_length(texts)).as_py() > MAX_ROW_BYTES:
            raise self._too_long(
                starts[pc.index(pc.greater(pc.binary_length(texts), MAX_ROW_BYTES), True).as_py()].as_py()
            )
        records = pa.table({"text": texts, LINE: pc.add(starts, self.line)})
        self.line += end
        records = without(records, is_blank(texts.view(pa.string())))
        regular = pc.match_substring_regex(records["text"], self.regular)
        parts = [self._regular_rows(records.filter(regular))] if pc.any(regular).as_py() else []
        if not pc.all(regular).as_py():
            parts.append(self._irregular_rows(records.filter(pc.invert(regular))))
        rows = pa.concat_tables(parts, promote_options="default")
        return rows.sort_by(LINE) if len(parts) > 1 and parts[1].num_rows else rows

    def _row_starts(self, lines: list[bytes], array: pa.Array, last: bool) -> tuple[pa.Array, int]:
        """The positions of the lines on which a row starts, and of the first line to hold back for the next block."""
        positions, count = line_numbers(0, len(lines)), len(lines)
        openers = pc.indices_nonzero(pc.match_substring_regex(array, self.opens)).cast(pa.int64())
        if not len(openers):
            return positions, count
        stops = pc.if_else(pc.match_substring_regex(array, self.stays_open), None, positions)
        stops = pc.fill_null_backward(pa.concat_arrays([stops, pa.array([count])])).take(pc.add(openers, 1))
        closed = pa.concat_arrays([pc.match_substring_regex(array, self.closes), pa.array([False])]).take(stops)
        begins, end, free = bytearray(b"\1" * count), count, 0
        for first, stop, closes in zip(openers.to_pylist(), stops.to_pylist(), closed.to_pylist(), strict=True):
            if first < free:
                continue
            if stop == count and not last:
                if sum(map(len, lines[first:])) <= MAX_ROW_BYTES:
                    end = first
                    break
                if not self._mostly_rows(lines[first + 1 : first + 100]):
                    raise self._too_long(first)
            elif closes and not self._swallows_rows(lines[first : stop + 1], first):
                begins[first + 1 : stop + 1], free = bytes(stop - first), stop + 1
        flags = pa.Array.from_buffers(pa.uint8(), end, [None, pa.py_buffer(begins)])
        return pc.indices_nonzero(flags).cast(pa.int64()), end

    def _mostly_rows(self, lines: list[bytes]) -> bool:
        mark = self.shape.delimiter.encode("ascii")
        return self.width > 1 and sum(line.count(mark) == self.width - 1 for line in lines) * 2 > len(lines)

    def _swallows_rows(self, lines: list[bytes], position: int) -> bool:
        """Whether lines that a pair of quotes joins are rows of their own, as when an inch mark ends a stray quote."""
        mark = self.shape.delimiter.encode("ascii")
        if lines[0].count(mark) < self.width - 1 or not self._mostly_rows(lines[1:]):
            return False
        values = [at for at, cell in enumerate(lines[0].split(mark)) if _VALUE.fullmatch(cell)]
        rows = [cells for line in lines[1:100] if len(cells := line.split(mark)) == self.width]
        if sum(bool(_VALUE.fullmatch(cells[at])) for cells in rows for at in values if at < self.width) > 1:
            return True
        self.doubtful.append(self.line + position)
        return False

    def _too_long(self, position: int) -> StagepostError:
        return StagepostError(
            f"{self.label}, line {self.line + position}: a quoted cell makes this row longer than the limit of "
            f"{MAX_ROW_BYTES >> 20} MB. Close its quote, or shorten it."
        )

    def _regular_rows(self, records: pa.Table) -> pa.Table:
        texts = records["text"].combine_chunks()
        size = pc.sum(pc.binary_length(texts)).as_py()
        rows = self._parse(texts.buffers()[2].slice(0, size), across_lines=True)
        return without(rows.append_column(LINE, records[LINE]), blank_rows(rows.columns))

    def _irregular_rows(self, records: pa.Table) -> pa.Table:
        """Rows of another width, or with padded or misplaced quotes. Their cells are taken by position."""
        texts = pc.utf8_rtrim(records["text"].cast(pa.string()), "\r\n")
        delimiter = self.shape.delimiter.encode("ascii")
        ended = pc.binary_join_element_wise(texts.cast(pa.binary()), b"", delimiter)
        if has_quotes := pc.any(pc.match_substring(ended, '"')).as_py():
            one_cell = rf'({self.pad}"{_INSIDE}"{self.pad}|[^{self.mark}]*){self.mark}'
            ended, delimiter = pc.replace_substring_regex(ended, one_cell, rb"\1" + _CUT), _CUT
        widths = pc.count_substring(ended, delimiter)
        padded = pc.binary_join_element_wise(ended, delimiter * self.width, b"")
        cells = pc.split_pattern(padded, delimiter, max_splits=self.width)
        columns = {
            name: pc.list_element(cells, pa.scalar(at, pa.int32())).cast(pa.string())
            for at, name in enumerate(self.positions)
        }
        if has_quotes:
            columns = {name: self._unquoted(column) for name, column in columns.items()}
        empty = rf'^(?:[\s{self.mark}]|""|\xff)*$'
        fits = pc.and_(
            pc.is_in(widths, pa.array([self.width, self.shape.other_width], widths.type)),
            pc.match_substring_regex(pc.list_element(cells, self.width), empty),
        )
        good = pc.and_(fits, pc.match_substring_regex(records["text"], self.well_quoted))
        rows = pa.table({**columns, LINE: records[LINE], TEXT_OF_ROW: pc.if_else(good, None, texts)})
        return without(rows, pc.match_substring_regex(ended, empty))

    def _unquoted(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        quoted = pc.match_substring_regex(cells, f'^{self.pad}"{_INSIDE}"{self.pad}$')
        if not pc.any(quoted).as_py():
            return cells
        inside = pc.utf8_slice_codeunits(pc.utf8_trim(cells, " "), 1, -1)
        return pc.if_else(quoted, pc.replace_substring(inside, '""', '"'), cells)

    def _named(self, rows: pa.Table) -> pa.Table:
        """The rows under their columns' names. A value in a column that has none shows that cells have shifted."""
        named = {name: rows[at] for at, name in zip(self.positions, self.shape.names, strict=True) if name}
        spare = [rows[at] for at, name in zip(self.positions, self.shape.names, strict=True) if not name]
        text = rows[TEXT_OF_ROW] if TEXT_OF_ROW in rows.column_names else pa.nulls(rows.num_rows, pa.string())
        if spare and not pc.all(in_place := blank_rows(spare), min_count=0).as_py():
            joined = pc.binary_join_element_wise(*rows.select(self.positions).columns, self.shape.delimiter)
            text = pc.coalesce(text, pc.if_else(in_place, None, joined))
        if text.null_count < len(text):
            named |= {REJECT: pc.if_else(pc.is_valid(text), MALFORMED, None), TEXT_OF_ROW: text}
        return pa.table({**named, LINE: rows[LINE]})
