"""Exact conversion between types: SQL that gives the same value in the new type, or NULL."""

from stagepost.core.types import CLOCK_KINDS, INTEGER_DIGITS, MICROSECOND_DIGITS, Type

SENT_NULL = "chr(0) || 'NULL'"
"""The raw form of a NULL that a cleaner filled in."""
_WHOLE = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT"}


def convert(value: str, has: str, wanted: Type) -> str:
    """`value` is an expression of the DuckDB type `has`. It comes back as it is where nothing needs doing."""
    converted = _convert(value, has, wanted)
    if wanted.kind in CLOCK_KINDS and wanted.size is not None and wanted.size < MICROSECOND_DIGITS:
        tick = 10 ** (MICROSECOND_DIGITS - wanted.size)
        return f"CASE WHEN microsecond({converted}) % {tick} = 0 THEN {converted} END"
    return converted


def may_respell(has: str, wanted: Type) -> bool:
    """Whether a value that is not text may have another text once it is converted."""
    types = {has, wanted.stored_as}
    return len(types) > 1 and not (types <= _WHOLE or types & {"NULL", "VARCHAR", "BLOB"})


def as_text(value: str, has: str) -> str:
    if has == "VARCHAR":
        return value
    if has == "BLOB":
        return f"TRY(decode({value}))"
    if has.endswith("]") or has.startswith(("STRUCT", "MAP")):
        return f"CAST(to_json({value}) AS VARCHAR)"
    return f"CAST({value} AS VARCHAR)"


def _convert(value: str, has: str, wanted: Type) -> str:
    stored = wanted.stored_as
    if has == "NULL":
        return f"NULL::{stored}"
    if has == stored and wanted.kind not in ("uuid", "json"):
        return value
    if has in _WHOLE | {"BOOLEAN"} and wanted.kind in (*INTEGER_DIGITS, "decimal"):
        return f"TRY_CAST({value} AS {stored})"
    if has in _WHOLE and wanted.kind == "bool":
        return f"CASE {value} WHEN 0 THEN false WHEN 1 THEN true END"
    if (has, stored) in (("DATE", "TIMESTAMP"), ("TIMESTAMP_S", "TIMESTAMP"), ("TIMESTAMP_MS", "TIMESTAMP")):
        return f"TRY_CAST({value} AS TIMESTAMP)"
    if (has, stored) == ("TIMESTAMP", "TIMESTAMPTZ"):
        return f"make_timestamptz(epoch_us({value}))"
    parsed = _parse(as_text(value, has), wanted)
    if has == "DOUBLE" and wanted.kind == "decimal" and wanted.scale <= 15:
        # Up to 15 digits, a double stands for exactly one decimal, and finding it needs no text.
        near = f"TRY_CAST({value} AS {stored})"
        short = f"abs({value}) < 1e{15 - wanted.scale} AND CAST({near} AS DOUBLE) = {value}"
        return f"CASE WHEN {short} THEN {near} ELSE {parsed} END"
    return parsed


def _parse(text: str, wanted: Type) -> str:
    if wanted.kind in ("text", "varchar"):
        return text
    if wanted.kind == "binary":
        return f"encode({text})"
    if wanted.kind in INTEGER_DIGITS:
        return f"TRY_CAST(as_whole_number({text}) AS {wanted.stored_as})"
    if wanted.kind == "decimal":
        plain = rf"regexp_full_match({text}, '[+-]?\d+(\.\d{{0,{wanted.scale}}})?')"
        cast = f"TRY_CAST({text} AS {wanted.stored_as})"
        fits = f"is_number({text}) AND decimal_places({text}) <= {wanted.scale}"
        return f"CASE WHEN {plain} THEN {cast} WHEN {fits} THEN {cast} END"
    if wanted.kind == "timestamptz":
        return f"make_timestamptz(epoch_us(as_timestamp({text})))"
    return f"as_{wanted.kind}({text})"
