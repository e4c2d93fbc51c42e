"""Reads text as people spell it: first by a plain cast, and then the long way for the cells that this leaves."""

from dataclasses import dataclass

from stagepost.core.types import DATE_KINDS, INTEGER_DIGITS, Type
from stagepost.staging.cells import Cell, Steps
from stagepost.staging.convert import convert

# Up to 15 digits, a double is written back with the digits that it was read from.
_SHORTEST_FLOAT = r"-?([1-9]\d*\.\d*[1-9]|0\.0{0,3}[1-9](\d*[1-9])?)"
_SHORT_YEAR = r"^\D*\d\d?(?:[^\d:]+\d\d?)?[^\d:]+\d\d(?:\s*$|,? +(?:at )?\d\d?[:apAP ])"
_SERIAL_DATE = r"^\s*[1-7]\d{4}([.,]\d+)?\s*$"
_PLAIN_FLOAT = r"-?\d{1,15}(\.\d+)?"


@dataclass(frozen=True)
class Plain:
    value: str
    """NULL for a cell that is not written in the standard way."""
    is_exact: str
    """The condition that the value, cast to text, gives the cell back."""
    shows_point: str | None = None
    """For a number with a point, whether that can't be a thousands separator."""


def is_spelled_type(kind: Type) -> bool:
    return not kind.is_text and kind.kind != "binary"


def is_parsed(cell: Cell) -> bool:
    return cell.spelled and is_spelled_type(cell.column.type)


def read_plainly(cell: Cell, steps: Steps) -> Plain:
    """A cast may round or guess, so it counts only where its result is written as the cell is."""
    kind, text = cell.column.type, cell.value
    has_comma = kind.is_number and cell.declared.decimal == ","
    if has_comma and kind.kind not in INTEGER_DIGITS:
        return Plain(f"NULL::{kind.stored_as}", "false")
    stored = "TIMESTAMP" if kind.kind == "timestamptz" else kind.stored_as
    if kind.kind == "float":
        exact = steps.add(cell, "exact", f"strlen({text}) <= 15 AND regexp_full_match({text}, '{_SHORTEST_FLOAT}')")
        is_plain = f"CASE WHEN {exact} THEN true ELSE regexp_full_match({text}, '{_PLAIN_FLOAT}') END"
        value = steps.add(cell, "plain", f"CASE WHEN {is_plain} THEN CAST({text} AS DOUBLE) END")
    else:
        cast = steps.add(cell, "cast", _cast(kind, text, stored))
        shown = steps.add(cell, "shown", f"CAST({cast} AS VARCHAR)")
        exact = steps.add(cell, "exact", f"{shown} = {text}")
        is_plain = {"decimal": f"starts_with({shown}, {text})", "bool": "true"}.get(kind.kind, exact)
        value = steps.add(cell, "plain", f"CASE WHEN {is_plain} THEN {convert(cast, stored, kind)} END")
    shows_point = None
    if not cell.declared.decimal and (kind.kind == "float" or kind.scale >= 3):
        is_clear = f"{text} NOT LIKE '%.___' OR abs({value}) NOT BETWEEN 1 AND 999.999"
        shows_point = f"CASE WHEN {value} IS NOT NULL AND contains({text}, '.') THEN {is_clear} END"
    # A column may widen, and 5 then reads back as 5.000, which a decimal comma would take for thousands.
    is_exact = "false" if has_comma or stored != kind.stored_as else f"{exact} AND {value} IS NOT NULL"
    return Plain(value, is_exact, shows_point)


def read_spelled(cell: Cell, text: str, spelling: str, steps: Steps) -> str:
    """`text` is trimmed, and `spelling` is SQL that gives the row's date order or decimal mark."""
    kind, ways = cell.column.type, {}
    signs = steps.add(cell, "signs", f"CASE WHEN {text} IS NOT NULL THEN plain_signs({text}) END")
    if kind.kind in DATE_KINDS:
        usual = steps.add(cell, "usual", f"usual_date({signs}, {spelling})")
        day = f"CASE WHEN CAST({usual} AS DATE) = {usual} THEN CAST({usual} AS DATE) END"
        ways[usual] = day if kind.kind == "date" else convert(usual, "TIMESTAMP", kind)
        iso = steps.add(cell, "iso", f"CASE WHEN {signs} LIKE '____-%' THEN {convert(signs, 'VARCHAR', kind)} END")
        ways[iso] = iso
        is_left = f"{usual} IS NULL AND {iso} IS NULL AND may_be_date({signs})"
        parts = steps.add(cell, "parts", f"CASE WHEN {is_left} THEN date_parts({signs}) END")
        standard = f"CASE WHEN {parts}['a'] <> '' THEN standard_date({parts}, {spelling}) END"
    elif kind.is_number:
        bare = steps.add(cell, "bare", f"CASE WHEN {signs} IS NOT NULL THEN bare_number({signs}) END")
        is_whole = f" AND NOT has_lost_digits({bare})" if kind.kind in INTEGER_DIGITS else ""
        standard = f"CASE WHEN {bare} IS NOT NULL{is_whole} THEN standard_number({bare}, {spelling}) END"
    else:
        standard = f"CASE WHEN {signs} IS NOT NULL THEN standard_{kind.kind}({signs}) END"
    standard = steps.add(cell, "standard", standard)
    ways[standard] = convert(standard, "VARCHAR", kind)
    return f"CASE {' '.join(f'WHEN {found} IS NOT NULL THEN {value}' for found, value in ways.items())} END"


def assumption(cell: Cell, text: str) -> tuple[str, str] | None:
    """A condition on text that was read, and the note that people get if it holds for any cell."""
    name, kind = cell.column.name, cell.column.type
    if kind.is_number:
        return f"regexp_matches({text}, '[$€£¥₹]')", f"{name}: currency signs were dropped."
    if kind.kind in DATE_KINDS:
        return f"regexp_matches({text}, '{_SHORT_YEAR}')", f"{name}: two-digit years were read as 1969 to 2068."
    return None


def likely_cause(cell: Cell, text: str) -> tuple[str, str] | None:
    """A condition on text that could not be read, and the note that people get if it holds for any cell."""
    if cell.column.type.kind not in DATE_KINDS:
        return None
    return f"regexp_matches({text}, '{_SERIAL_DATE}')", (
        f"{cell.column.name}: a spreadsheet's serial numbers, such as 45292, were rejected, as they count from 1900 "
        "or from 1904. Give the column a date format in the sheet, and save it again."
    )


def _cast(kind: Type, text: str, stored: str) -> str:
    """A cast that fails costs ten times as much as one that works, so the commonest failures are not tried."""
    if kind.kind in DATE_KINDS:
        may_work = f"{text} LIKE '____-%'"
    elif kind.kind == "time":
        may_work = f"{text} BETWEEN '0' AND '24'"
    else:
        may_work = f"{text} <> ''" + (f" AND NOT contains({text}, ',')" if kind.kind == "decimal" else "")
    return f"CASE WHEN {may_work} THEN TRY_CAST({text} AS {stored}) END"
