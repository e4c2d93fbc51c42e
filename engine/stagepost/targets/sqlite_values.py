"""How each type is declared in SQLite, and how its values are bound."""

from dataclasses import dataclass

from stagepost.core.types import INTEGER_DIGITS, Type
from stagepost.targets.placement import Placed

DOUBLE_DIGITS = 15
# A name with TEXT or BLOB in it stops SQLite from turning text that looks like a number into one.
_NATIVE = {"bool": "BOOLEAN", "float": "REAL", "binary": "BLOB", "uuid": "TEXT", "json": "TEXT"}


@dataclass(frozen=True)
class Slot:
    """The parameters that carry a column, counted from 0. Of several, one is not NULL."""

    places: range

    def sql(self, skipped: int) -> str:
        marks = [f"?{skipped + place + 1}" for place in self.places]
        return marks[0] if len(marks) == 1 else f"coalesce({', '.join(marks)})"


def native_type(kind: Type) -> str:
    if may_be_text(kind):
        return f"DECIMAL_BLOB({kind.size},{kind.scale})"
    if kind.kind in INTEGER_DIGITS:
        return "INTEGER"
    return _NATIVE.get(kind.kind) or (str(kind) if kind.kind in ("decimal", "varchar") else kind.kind).upper()


def may_be_text(kind: Type) -> bool:
    return kind.kind == "decimal" and (kind.size or 0) > DOUBLE_DIGITS


def as_number(value: str, kind: Type) -> str:
    """A decimal as the SQLite number that reads back as it, or NULL."""
    if not kind.scale:
        return f"TRY_CAST({value} AS BIGINT)"
    double = f"CAST(CAST({value} AS VARCHAR) AS DOUBLE)"
    short = f"abs({value}) < {10 ** (DOUBLE_DIGITS - kind.scale)}" if kind.scale <= DOUBLE_DIGITS else "false"
    reads_back = f"TRY_CAST(CAST({double} AS VARCHAR) AS {kind.stored_as}) = {value}"
    return f"(CASE WHEN {short} THEN {double} WHEN {reads_back} THEN {double} END)"


def bind(placed: Placed, expressions: list[str]) -> Slot:
    """Adds the DuckDB expressions that carry a column."""
    value, kind, first = placed.value, placed.held.type, len(expressions)
    if may_be_text(kind):
        number = as_number(value, kind)
        expressions += [number, f"CASE WHEN {number} IS NULL THEN CAST({value} AS VARCHAR) END"]
    else:
        expressions.append(encoded(value, kind))
    return Slot(range(first, len(expressions)))


def encoded(value: str, kind: Type) -> str:
    """Dates and times are ISO text as Python writes it, with six digits after the second or none."""
    if kind.kind == "bool":
        return f"CAST({value} AS TINYINT)"
    if kind.kind == "decimal":
        return f"CAST({value} AS DOUBLE)"
    if kind.kind == "timestamptz":
        return f"{encoded(f'make_timestamp(epoch_us({value}))', Type('timestamp'))} || '+00:00'"
    text = f"CAST({value} AS VARCHAR)"
    if kind.kind in ("time", "timestamp"):
        whole = 8 if kind.kind == "time" else 19
        return f"(CASE WHEN microsecond({value}) % 1000000 = 0 THEN {text} ELSE ({text} || '00000')[:{whole + 7}] END)"
    return text if kind.kind == "date" else value
