"""The logical type of each MySQL and MariaDB type."""

import re
from typing import Any

from pymysql.constants import FIELD_TYPE, FLAG

from stagepost.core import types
from stagepost.core.types import Type

UNSIGNED_BIGINT = Type("decimal", 20, 0)
INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_CLOCKS = {"time": "time", "datetime": "timestamp", "timestamp": "timestamptz"}
_PLAIN = {
    "year": types.SMALLINT,
    "float": types.FLOAT,
    "double": types.FLOAT,
    "date": types.DATE,
    "json": types.JSON,
    "uuid": types.UUID,
}
_BINARY = re.compile(r"binary|blob|geom|point|linestring|polygon|vector")
_BINARY_CHARSET = 63
_BYTES_PER_CHARACTER = 4
_LONGEST_VARCHAR = 16_383
_FIELDS = {
    FIELD_TYPE.TINY: "tinyint",
    FIELD_TYPE.SHORT: "smallint",
    FIELD_TYPE.INT24: "mediumint",
    FIELD_TYPE.LONG: "int",
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.YEAR: "year",
    FIELD_TYPE.FLOAT: "float",
    FIELD_TYPE.DOUBLE: "double",
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.JSON: "json",
    FIELD_TYPE.GEOMETRY: "geometry",
    FIELD_TYPE.NULL: "text",
}
_CLOCK_FIELDS = {FIELD_TYPE.TIME: "time", FIELD_TYPE.DATETIME: "datetime", FIELD_TYPE.TIMESTAMP: "timestamp"}


def base_name(native: str) -> str:
    """`decimal` for `decimal(9,2) unsigned`."""
    return re.split(r"\W", native.lower(), maxsplit=1)[0]


def sizes(native: str) -> list[int]:
    """[9, 2] for `decimal(9,2) unsigned`."""
    found = re.match(r"\w+\(([\d,]+)\)", native)
    return [int(size) for size in found[1].split(",")] if found else []


def logical_type(native: str) -> Type:
    """TINYINT(1) is an integer like any other, since nothing stops it from holding 3."""
    name, (size, scale) = base_name(native), [*sizes(native), 0, 0][:2]
    if name in INTEGER_BITS:
        return _integer(INTEGER_BITS[name] + ("unsigned" in native))
    if name == "bit":
        return types.BOOL if size == 1 else _integer(size + 1)
    if name == "decimal" and size <= types.MAX_PRECISION:
        return Type("decimal", size, scale)
    if name in _CLOCKS:
        return Type(_CLOCKS[name], size if size < types.MICROSECOND_DIGITS else None)
    if name in ("char", "varchar") and size:
        return Type("varchar", size)
    return types.BINARY if _BINARY.search(name) else _PLAIN.get(name, types.TEXT)


def native_type(field: Any) -> str:
    """A result column's type, as the catalogue would spell it."""
    unsigned = bool(field.flags & FLAG.UNSIGNED)
    if field.type_code in _FIELDS:
        return _FIELDS[field.type_code] + " unsigned" * unsigned
    if field.type_code in _CLOCK_FIELDS:
        return f"{_CLOCK_FIELDS[field.type_code]}({min(field.scale, types.MICROSECOND_DIGITS)})"
    if field.type_code == FIELD_TYPE.BIT:
        return f"bit({field.length})"
    if field.type_code == FIELD_TYPE.NEWDECIMAL:
        precision = field.length - bool(field.scale) - (not unsigned)
        # SUM declares 22 digits more than its argument has, and a total should stay a number.
        if field.scale <= 10:
            precision = min(precision, types.MAX_PRECISION)
        return f"decimal({max(precision, field.scale, 1)},{field.scale})"
    if field.charsetnr == _BINARY_CHARSET:
        return "blob"
    length = field.length // _BYTES_PER_CHARACTER
    is_sized = field.type_code in (FIELD_TYPE.STRING, FIELD_TYPE.VAR_STRING) and 0 < length <= _LONGEST_VARCHAR
    return f"varchar({length})" if is_sized else "text"


def _integer(signed_bits: int) -> Type:
    widths = ((16, types.SMALLINT), (32, types.INT), (64, types.BIGINT))
    return next((logical for bits, logical in widths if signed_bits <= bits), UNSIGNED_BIGINT)
