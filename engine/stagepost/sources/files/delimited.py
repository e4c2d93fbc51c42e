"""CSV and its relatives: finds the separator and the header, then reads the rows below it as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from stagepost.contract.model import TableSpec
from stagepost.core.errors import StagepostError
from stagepost.core.schema import Column
from stagepost.core.types import TEXT
from stagepost.sources.files.base import BLOCK_BYTES, File, Reader
from stagepost.sources.files.header import SAMPLE_ROWS, Naming, Row, skipped_note
from stagepost.sources.files.records import Shape, Splitter
from stagepost.sources.files.text import FIRST_BLOCK_BYTES, Text

DELIMITERS = ",;\t|"
_BY_EXTENSION = {".tsv": "\t", ".tab": "\t", ".psv": "|"}
_EXCEL_HINT = re.compile(r'"?sep=([\t -~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


class DelimitedReader(Reader):
    def __init__(self, file: File, spec: TableSpec, naming: Naming) -> None:
        super().__init__(file)
        self.text = Text(file, spec.encoding)
        start = self._start(max((spec.header_row or 1) - 1, 0))
        hint = _EXCEL_HINT.match(start) if (spec.header_row or 1) == 1 else None
        given = spec.delimiter or (hint[1] if hint else None)
        candidates = given or [mark for mark in DELIMITERS if mark in start] or ","
        start = start[hint.end() :] if hint else start
        trials = [_Trial(mark, _first_rows(start, mark, spec.header_row or 1)) for mark in candidates]
        if not given and not any(trial.is_even for trial in trials):
            # No separator at all stands for a table of one column.
            trials.append(_Trial("", _first_rows(start, "\x1f", spec.header_row or 1, limit=20)))
        trial = self._likeliest(trials, naming)
        header = naming.header(trial.rows, file.label)
        body = [row for row in trial.rows if row.line > header.last_line]
        self.first_line = max(header.last_line, 1 if hint else 0) + 1
        self.shape = _shape(trial.delimiter or _BY_EXTENSION.get(file.extension, ","), header, body, naming, file.label)
        self.columns = tuple(Column(name, TEXT) for name in self.shape.names if name)
        self.notes += skipped_note(trial.rows, header, file.label)

    def batches(self, names: Sequence[str], chunksize: int) -> Iterator[pa.Table]:
        splitter = Splitter(self.shape, self.file.label, self.first_line)
        size = min(max(chunksize * 256, FIRST_BLOCK_BYTES), BLOCK_BYTES)
        for block in self._blocks_after(self.first_line - 1, size):
            yield splitter.split(block)
        if splitter.carried:
            yield splitter.split(b"", last=True)
        self.notes += self.text.notes
        if splitter.doubtful:
            self.notes.append(
                f"{self.file.label}, line {splitter.doubtful[0]}: a quoted cell runs over lines that look like rows "
                "of their own. If they are, mend its quotes."
            )

    def _blocks_after(self, lines: int, size: int) -> Iterator[bytes]:
        for block in self.text.blocks(size):
            skipped = [end.end() for end in islice(re.finditer(rb"\r\n?|\n", block), lines)]
            lines -= len(skipped)
            if rest := block[skipped[-1] :] if skipped else block:
                yield rest

    def _start(self, skipped_lines: int) -> str:
        start = b""
        for block in self._blocks_after(skipped_lines, FIRST_BLOCK_BYTES):
            start += block
            if len(start) > FIRST_BLOCK_BYTES // 2:
                break
        return start.decode("utf-8")

    def _likeliest(self, trials: list["_Trial"], naming: Naming) -> "_Trial":
        if len(trials) == 1:
            return trials[0]
        scores = [trial.score(naming) for trial in trials]
        best = [trial for trial, score in zip(trials, scores, strict=True) if score == max(scores)]
        usual = [trial for trial in best if trial.delimiter == _BY_EXTENSION.get(self.file.extension)]
        if len(best) > 1 and not usual and max(scores)[-1]:
            raise StagepostError(
                f"{self.file.label}: its cells could be separated by {best[0].delimiter!r} or by "
                f"{best[1].delimiter!r}. Set `delimiter`."
            )
        return (usual or best)[0]


@dataclass(frozen=True)
class _Trial:
    """A file's first rows, as one separator would split them."""

    delimiter: str
    rows: list[Row]

    @property
    def is_even(self) -> bool:
        widths = {len(row.cells) for row in self.rows}
        return len(widths) == 1 and widths != {1}

    def score(self, naming: Naming) -> tuple[int, bool, float]:
        """The contract's names found, whether this makes a table at all, and the share of rows that fit it."""
        named = naming.best_match(self.rows)
        found = naming.matches(named) if named else 0
        if not self.delimiter or not self.rows:
            return found, True, 0
        width, count = _usual_width(self.rows)
        header = named or next((row for row in self.rows if len(row.cells) >= max(width - 1, 2)), self.rows[0])
        is_table = len(header.cells) > 1 and (header is self.rows[0] or bool(named) or header.is_words)
        return found, is_table and (width > 1 or header is self.rows[0]), count / len(self.rows) if width > 1 else 0.01


def _first_rows(text: str, delimiter: str, first_line: int, limit: int = SAMPLE_ROWS) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows, line = [], first_line
    # The sample ends at a cell that is too long for the csv module; the reader itself has no such limit.
    with suppress(csv.Error):
        for cells in reader:
            last_line = first_line + reader.line_num - 1
            if "".join(cells).strip():
                rows.append(Row(line, cells, last_line))
            if len(rows) == limit:
                break
            line = last_line + 1
    return rows


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    return max(Counter(len(row.cells) for row in rows).items(), key=lambda pair: (pair[1], pair[0]))


def _shape(delimiter: str, header: Row, body: Sequence[Row], naming: Naming, label: str) -> Shape:
    """The header's names. A column without one is kept if it holds data, and otherwise has to stay empty."""
    cells = list(header.cells)
    last_named = max(at for at, cell in enumerate(cells) if cell.strip())
    width = _usual_width(body)[0] if body else len(cells)
    usual = [row for row in body if len(row.cells) == width]
    ends_in_separators = not any("".join(row.cells[len(cells) :]).strip() for row in usual[:20])
    if width <= last_named or (width > len(cells) and not (ends_in_separators and len(usual) * 5 > len(body) * 4)):
        width = len(cells)
    cells = (cells + [""] * width)[:width]
    names: list[str | None] = [*naming.names(cells, label)]
    for at, cell in enumerate(cells):
        if not cell.strip():
            used = sum(1 for row in usual if "".join(row.cells[at : at + 1]).strip())
            # A few values past the last name are cells that a stray separator has pushed there.
            if not used or (at > last_named and used * 2 <= len(usual)):
                names[at] = None
    return Shape(delimiter, tuple(names), len(header.cells))
