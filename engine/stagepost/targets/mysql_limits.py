"""Rules for the values that a MySQL column would refuse, or would store as something else."""

import re
from collections.abc import Sequence

from stagepost.core.names import string
from stagepost.core.schema import Column, Rule
from stagepost.databases.mysql_types import INTEGER_BITS, base_name, sizes
from stagepost.targets.mysql_columns import INLINE_BYTES, PAGE_BYTES, POINTER_BYTES, fixed_bytes, is_string, page_bytes
from stagepost.targets.placement import Placed

_LONGEST = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1}
_BEYOND_THE_BASIC_PLANE = r"[^\x00-\x{FFFF}]"
# MySQL's latin1 is Windows-1252.
_OUTSIDE_THE_CHARSET = {
    "ascii": r"[^\x00-\x7F]",
    "latin1": rf"[^\x00-\x7F\xA0-\xFF{bytes(range(0x80, 0xA0)).decode('cp1252', 'ignore')}]",
    "utf8": _BEYOND_THE_BASIC_PLANE,
    "utf8mb3": _BEYOND_THE_BASIC_PLANE,
    "ucs2": _BEYOND_THE_BASIC_PLANE,
}
_STATEMENT_OVERHEAD = 1 << 17


def column_limits(placed: Placed) -> list[Rule]:
    value, held, name = f"({placed.value})", placed.held, placed.column.name
    native, _, charset = held.native.partition(" character set ")
    invalid = _invalid_text(value, native) if is_string(held) else _invalid_value(value, native, held.type.kind)
    if charset in _OUTSIDE_THE_CHARSET:
        invalid.append(f"regexp_matches({value}, {string(_OUTSIDE_THE_CHARSET[charset])})")
    rules = [Rule(f"invalid_{name}", " OR ".join(invalid))] if invalid else []
    if longest := _most_bytes(native):
        length = f"length({value})" if charset == "latin1" else _bytes(value, held)
        rules.append(Rule(f"too_long_{name}", f"{length} > {longest}"))
    return rules


def row_limits(columns: Sequence[Placed], packet_bytes: int) -> list[Rule]:
    """A row must fit in one statement, where binary is written as hex, and what InnoDB keeps of it on one page."""
    held = [placed.held for placed in columns]
    # A stamp is never a string itself, and is not yet there when the rules run.
    strings = {
        one.held: _bytes(one.value, one.held) for one in columns if is_string(one.held) and is_string(one.column)
    }
    broken = []
    unbounded = [
        f"{size} * 2" if column.type.kind == "binary" else size
        for column, size in strings.items()
        if (column.type.size or packet_bytes) > _LONGEST[""] and column.type.kind != "uuid"
    ]
    if unbounded:
        broken.append(f"list_sum([{', '.join(unbounded)}]) > {packet_bytes - _STATEMENT_OVERHEAD}")
    if strings and page_bytes(held) > PAGE_BYTES:
        kept = (f"if({size} > {INLINE_BYTES}, {POINTER_BYTES}, {size} + 1)" for size in strings.values())
        fixed = sum(fixed_bytes(column) for column in held if not is_string(column)) + len(held) // 8
        broken.append(f"list_sum([{', '.join(kept)}]) > {PAGE_BYTES - fixed}")
    return [Rule("too_long_row", " OR ".join(broken))] if broken else []


def _bytes(value: str, column: Column) -> str:
    return f"octet_length({value})" if column.type.kind == "binary" else f"strlen({value})"


def _most_bytes(native: str) -> int | None:
    name = base_name(native)
    if name in ("binary", "varbinary"):
        return sizes(native)[0]
    return _LONGEST.get(name[:-4]) if name.endswith(("text", "blob")) else None


def _invalid_value(value: str, native: str, kind: str) -> list[str]:
    name, unsigned = base_name(native), "unsigned" in native
    if kind == "bool":
        return []
    if name in ("tinyint", "mediumint", "bit") or (name in INTEGER_BITS and unsigned):
        bits = sizes(native)[0] if name == "bit" else INTEGER_BITS[name]
        lowest = 0 if unsigned or name == "bit" else -(2 ** (bits - 1))
        return [f"{value} NOT BETWEEN {lowest} AND {lowest + 2**bits - 1}"]
    if name == "year":
        return [f"({value} <> 0 AND {value} NOT BETWEEN 1901 AND 2155)"]
    if name == "timestamp":
        return [f"epoch_us({value}) NOT BETWEEN {10**6} AND {2**31 * 10**6 - 1}"]
    if name in ("date", "datetime"):
        plain = f"make_timestamp(epoch_us({value}))" if kind == "timestamptz" else value
        return [f"{plain} NOT BETWEEN '0001-01-01' AND '9999-12-31 23:59:59.999999'"]
    if name == "time":
        return [f"hour({value}) > 23"]
    invalid = [f"{value} < 0"] if unsigned else []
    if kind == "float":
        invalid.append(f"NOT isfinite({value})")
        if name == "float":
            single = f"TRY_CAST({value} AS FLOAT)"
            same = f"{value} IN (CAST({single} AS DOUBLE), CAST(CAST({single} AS VARCHAR) AS DOUBLE))"
            invalid.append(f"({value} IS NOT NULL AND NOT coalesce({same}, false))")
        if len(sizes(native)) == 2:
            digits, places = sizes(native)
            invalid.append(f"round({value}, {places}) <> {value} OR abs({value}) >= 1e{digits - places}")
    return invalid


def _invalid_text(value: str, native: str) -> list[str]:
    name = base_name(native)
    if name == "char":
        # The server strips them when the value is read.
        return [f"ends_with({value}, ' ')"]
    if name == "binary":
        return [f"octet_length({value}) < {sizes(native)[0]}"]
    if name == "decimal":
        digits, places = sizes(native)
        sign = "" if "unsigned" in native else "-?"
        return [rf"NOT regexp_full_match({value}, '{sign}0*\d{{1,{max(digits - places, 1)}}}(\.\d{{0,{places}}}0*)?')"]
    if name == "json":
        # The server would turn a number of twenty digits into the nearest double.
        outside_strings = rf"""regexp_replace({value}, '"([^"\\]|\\.)*"', '', 'g')"""
        return [rf"regexp_matches({outside_strings}, '[1-9](\.?\d){{19}}')"]
    if name in ("enum", "set"):
        members = (member.replace("\\\\", "\\") for member in re.findall(r"'(?:[^']|'')*'", native))
        listed = f"[{', '.join(members)}]"
        if name == "enum":
            return [f"NOT list_contains({listed}, {value})"]
        # A set comes back in the order of its definition, so no other order is held unchanged.
        given = f"list_filter({listed}, lambda member: list_contains(string_split({value}, ','), member))"
        return [f"coalesce(array_to_string({given}, ','), '') <> {value}"]
    return []
