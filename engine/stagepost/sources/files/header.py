"""Finds the header among a file's first rows, and gives its columns the contract's names."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import median_low

from stagepost.contract.model import TableSpec
from stagepost.core.errors import StagepostError
from stagepost.core.names import INTERNAL
from stagepost.sources.files.base import MAX_COLUMNS

SAMPLE_ROWS = 200
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T][\d:.]+\S*)?")
_YEAR = re.compile(r"(1[89]|20|21)\d\d")


@dataclass(frozen=True)
class Row:
    line: int
    cells: Sequence[str]
    last_line: int

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())

    @property
    def kinds(self) -> list[str]:
        return [_kind(cell.strip()) for cell in self.cells]

    @property
    def is_words(self) -> bool:
        """Whether it could be names. Years are, as in a table with a column for each."""
        return all(_kind(cell) in ("", "word") or _YEAR.fullmatch(cell) for cell in map(str.strip, self.cells))


def _kind(cell: str) -> str:
    return "date" if _DATE.fullmatch(cell) else "number" if _NUMBER.fullmatch(cell) else "word" if cell else ""


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").replace("\0", "").split())


def _folded(name: str) -> str:
    return _tidy(name).casefold()


def _letters(name: str) -> str:
    """What `Customer ID`, `customer_id` and `CustomerId` have in common."""
    return re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", name).casefold()) or name


class Naming:
    """The names of one table's columns: the contract's, or else the spelling in the first file that has them."""

    def __init__(self, spec: TableSpec) -> None:
        declared = {name: column.from_ or name for name, column in spec.columns.items()}
        self.declared = tuple(declared.values())
        renamed = {name.casefold(): origin for name, origin in declared.items()}
        key = [renamed.get(name.casefold(), name) for name in spec.key]
        self.wanted = tuple(dict.fromkeys([*self.declared, *key]))
        self.needed = (*key, *(declared[name] for name, column in spec.columns.items() if column.required))
        self.numbers = {declared[name] for name, c in spec.columns.items() if c.type and c.type.is_number}
        self.header_row = spec.header_row
        self._wanted_letters = {_letters(name) for name in self.wanted}
        self._spellings = {_folded(name): name for name in reversed(self.wanted)}

    def matches(self, row: Row) -> int:
        return len(self._wanted_letters.intersection(map(_letters, row.cells))) if self.wanted else 0

    def best_match(self, rows: Sequence[Row]) -> Row | None:
        """The first row that holds the most of the contract's names, if any holds one."""
        best, most = None, (0, MAX_COLUMNS)
        for row in rows if self.wanted else ():
            score = (self.matches(row), row.filled > 1)
            if score > most:
                best, most = row, score
            if most >= (len(self._wanted_letters), True):
                break
        return best

    def header(self, rows: Sequence[Row], label: str) -> Row:
        """`rows` are the first that are not empty, from `header_row` on where that is set."""
        if self.header_row == 0:
            if not self.declared:
                raise StagepostError(f"{label}: with `header_row: 0`, list the file's `columns` in their order.")
            return Row(0, self.declared, 0)
        if self.header_row and (not rows or rows[0].line != self.header_row):
            raise StagepostError(f"{label}: `header_row` is {self.header_row}, but that line is empty.")
        if not rows:
            raise StagepostError(f"{label} is empty: it has not even a header. Export it again, or remove it.")
        header = rows[0] if self.header_row else self.best_match(rows) or _by_shape(rows)
        if header is None:
            raise StagepostError(
                f"{label}: no line near the top looks like a header. Set `header_row` to its line, "
                "or to 0 if there is none and `columns` lists them in order."
            )
        return header

    def names(self, cells: Sequence[str], label: str) -> list[str]:
        """A name of its own for each cell of a header; an empty cell's is column_<its position>."""
        if len(cells) > MAX_COLUMNS:
            raise StagepostError(f"{label} has {len(cells):,} columns. The limit is {MAX_COLUMNS:,}.")
        written = [_tidy(cell) or f"column_{at}" for at, cell in enumerate(cells, 1)]
        present = set(map(str.casefold, written))
        near = {_letters(name): name for name in self.wanted if _folded(name) not in present}
        names: dict[str, str] = {}
        for cell in written:
            if cell.startswith(INTERNAL):
                raise StagepostError(f"{label}: rename the column '{cell}'. Names that start {INTERNAL} are taken.")
            name = near.get(_letters(cell)) or self._spellings.setdefault(cell.casefold(), cell)
            if name.casefold() in names and name in self.wanted:
                raise StagepostError(f"{label} has two columns called '{name}'. Rename one of them.")
            first, count = name, 1
            while name.casefold() in names or (count > 1 and name.casefold() in present):
                count += 1
                name = f"{first}_{count}"
            names[name.casefold()] = name
        return list(names.values())


def skipped_note(rows: Sequence[Row], header: Row, label: str) -> list[str]:
    above = rows and rows[0].line < header.line
    return [f"{label}: the header is on line {header.line}, and what is above it was skipped."] if above else []


def _by_shape(rows: Sequence[Row]) -> Row | None:
    """The first row of names that is about as full as the rows of the table."""
    usual = median_low([row.filled for row in rows[len(rows) // 2 :]])
    top = next(at for at, row in enumerate(rows) if row.filled >= usual)
    if not rows[top].is_words:
        return _near_values(rows, top, usual)
    names = list(takewhile(lambda row: row.is_words and row.filled >= usual, rows[top:]))
    body = rows[top + len(names) :]
    is_stacked = len(names) > 2 and len(set(names[-1].cells)) > 1
    if is_stacked and body and not any("word" in row.kinds for row in body):
        # Over numbers and dates alone, rows of differing words are layers of one heading, and the last names them.
        return names[-1]
    above = rows[top - 1]
    may_lack_names = top and above.last_line + 1 == rows[top].line and above.is_words and above.filled > 1
    return None if may_lack_names and above.filled * 2 >= usual and len(names) > 1 else rows[top]


def _near_values(rows: Sequence[Row], top: int, usual: int) -> Row | None:
    """The header, where the first full row holds numbers or dates."""
    if top and rows[top - 1].is_words and rows[top - 1].filled * 2 >= usual <= len(rows[top - 1].cells):
        return rows[top - 1]
    for before, row, after in zip(rows[top:], rows[top + 1 : top + 20], rows[top + 2 :], strict=False):
        if before.last_line + 1 < row.line and row.is_words and row.filled >= usual and not after.is_words:
            return row
    # Dates over numbers name periods. Values over more of their kind are data.
    below = {(at, kind) for row in rows[top + 1 :] for at, kind in enumerate(row.kinds)}
    alike = any((at, kind) in below for at, kind in enumerate(rows[top].kinds) if kind in ("date", "number"))
    return None if alike or not below else rows[top]
