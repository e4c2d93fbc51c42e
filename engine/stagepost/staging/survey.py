"""Decides each column's date order and decimal mark, for each file, from all its values.

The choice is stored with each row, because a replay has only some of the file's values to go by.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from stagepost.core.errors import StagepostError
from stagepost.core.names import FILE, digest, string
from stagepost.core.types import DATE_KINDS, INTEGER_DIGITS
from stagepost.staging.cells import Cell
from stagepost.staging.workspace import Workspace

ORDERS = ("dmy", "mdy", "ymd")
MARKS = (".", ",")
POINT = "'.'"
CLEAR_LEAD = 4
"""Where some values have two meanings, one spelling needs this many times the evidence of another."""


@dataclass(frozen=True)
class _Group:
    """The values of one file that the same spellings can read."""

    fits: frozenset[str]
    differs: bool
    cells: int
    line: int | None
    example: str


_Evidence = dict[str | None, list[_Group]]


def survey(work: Workspace, cells: Sequence[Cell], in_doubt: Collection[str]) -> dict[str, str]:
    """For each column of dates or numbers, SQL that gives a row's date order or decimal mark."""
    numbers = [cell for cell in cells if cell.column.type.is_number]
    chosen = {
        cell.column.name: string(declared_way(cell) or _options(cell)[0]) for cell in cells if cell.column.type.has_ways
    }
    gathered: dict[str, _Evidence] = {}

    def evidence(cell: Cell) -> _Evidence:
        if cell.column.name not in gathered:
            gathered[cell.column.name] = _gather(work, cell)
        return gathered[cell.column.name]

    for cell in (cell for cell in cells if cell.column.name in in_doubt):
        by_file = {}
        for file, groups in sorted(evidence(cell).items()):
            winner = _winner(groups, _options(cell))
            if not winner and cell.column.type.is_number and all(group.differs for group in groups):
                shown = {_winner(found, MARKS) for other in numbers if (found := evidence(other).get(file))}
                winner = _lone_mark(cell, groups, {mark for mark in shown if mark})
            if not winner:
                raise _ambiguous(cell, file, groups)
            by_file[file] = winner
        if by_file:
            chosen[cell.column.name] = _by_file(by_file)
    return chosen


def declared_way(cell: Cell) -> str | None:
    return cell.declared.decimal if cell.column.type.is_number else cell.declared.date_order


def as_before(cell: Cell, stored: str, otherwise: str) -> str:
    """SQL for the way that the column `stored` records for a row, unless the contract has since named one."""
    if not cell.stored_way or declared_way(cell):
        return otherwise
    cases = " ".join(f"WHEN {string(_tag(cell) + way)} THEN {string(way)}" for way in _options(cell))
    return f"(CASE {stored} {cases} ELSE {otherwise} END)"


def to_store(cell: Cell, stored: str, surveyed: str) -> str:
    """The contract's own way is never stored, as it may be a mistake that is taken out again."""
    return stored if declared_way(cell) else f"{string(_tag(cell))} || {as_before(cell, stored, surveyed)}"


def _tag(cell: Cell) -> str:
    """A stored way holds only for the text that the same cleaners give."""
    cleaning = cell.declared.clean, cell.declared.clean_sql
    return digest(repr(cleaning)) if any(cleaning) else ""


def may_matter(cell: Cell, text: str) -> str:
    """A condition that is false for text that no choice of this module would read in another way."""
    if cell.column.type.is_number and not cell.declared.decimal:
        return rf"regexp_matches({text}, '[,，．]|\.[0-9０-９]{{3}}([^0-9]|$)')"
    if cell.column.type.kind in DATE_KINDS and not cell.declared.date_order:
        return rf"regexp_matches({text}, '^[^0-9]*[0-9０-９]{{1,2}}[^0-9]')"
    return "false"


def _options(cell: Cell) -> tuple[str, ...]:
    return MARKS if cell.column.type.is_number else ORDERS


def _gather(work: Workspace, cell: Cell) -> _Evidence:
    kind, options = cell.column.type, _options(cell)
    file = "validate/number_spellings.sql" if kind.is_number else "validate/date_spellings.sql"
    found: _Evidence = defaultdict(list)
    text = cell.value
    if cell.stored_way:
        text = f"CASE WHEN {as_before(cell, cell.stored_way, 'NULL')} IS NULL THEN {text} END"
    rows = work.db.execute(work.sql(file, text=text, whole=kind.kind in INTEGER_DIGITS)).fetchall()
    for name, *fits, differs, cells, line, example in rows:
        if any(fits):
            readable = frozenset(option for option, fit in zip(options, fits, strict=True) if fit)
            found[name].append(_Group(readable, differs, cells, line, example))
    return found


def _winner(groups: Sequence[_Group], options: Sequence[str]) -> str | None:
    best = max(options, key=lambda option: sum(group.cells for group in groups if option in group.fits))
    for rival in (option for option in options if option != best):
        ours = sum(group.cells for group in groups if best in group.fits and rival not in group.fits)
        theirs = sum(group.cells for group in groups if rival in group.fits and best not in group.fits)
        disputed = any(group.differs and {best, rival} <= group.fits for group in groups)
        if (ours == theirs and (disputed or theirs)) or (disputed and ours < CLEAR_LEAD * theirs):
            return None
    return best


def _lone_mark(cell: Cell, groups: Sequence[_Group], shown: set[str]) -> str | None:
    """For a column whose marks are all like that of 1,234: what the file's other numbers show, or its type."""
    if shown:
        return shown.pop() if len(shown) == 1 else None
    kind = cell.column.type
    has_commas_only = all("," in group.example for group in groups)
    return "." if has_commas_only and kind.kind != "float" and kind.scale < 3 else None


def _ambiguous(cell: Cell, file: str | None, groups: Sequence[_Group]) -> StagepostError:
    def shown(group: _Group) -> str:
        return f"'{group.example}'" + (f" on line {group.line}" if group.line else "")

    groups = sorted(groups, key=lambda group: (group.line or 0, group.example))
    clash = next(((one, other) for one in groups for other in groups if not one.fits & other.fits), None)
    if cell.column.type.is_number:
        doubt, advice = "may have a decimal mark or a thousands separator", 'decimal: "." or decimal: ","'
    else:
        orders = (order for order in ORDERS if any(order in group.fits for group in groups))
        doubt, advice = "is a date in more than one order", " or ".join(f"date_order: {order}" for order in orders)
    if clash:
        found = f"{shown(clash[0])} and {shown(clash[1])} are written in different ways"
    else:
        found = (
            f"{shown(next((one for one in groups if one.differs), groups[0]))} {doubt}, and no other value settles it"
        )
    place = f"column {cell.column.name}" + (f" of {file}" if file else "")
    return StagepostError(f"In {place}, {found}. Set {advice} on the column or its table.")


def _by_file(choices: Mapping[str | None, str]) -> str:
    first, *others = dict.fromkeys(choices.values())
    cases = [
        f"WHEN {FILE} IN ({', '.join(string(file) for file, one in choices.items() if one == other)}) THEN '{other}'"
        for other in others
    ]
    return f"CASE {' '.join(cases)} ELSE '{first}' END" if cases else string(first)
