"""SQL Server's types: the logical type of each, and the SQL that reads and compares its values without loss."""

import re
from datetime import UTC, date, datetime, time

import pyarrow as pa
import pyarrow.compute as pc

from stagepost.core import types
from stagepost.core.schema import Column
from stagepost.core.types import Type

ROWVERSION = "rowversion"
EXACT_COLLATION = "Latin1_General_100_BIN2"
TEXTS = ("char", "varchar", "nchar", "nvarchar")
BINARIES = ("binary", "varbinary")
_CLOCKS = {"time": "time", "datetime2": "timestamp", "datetimeoffset": "timestamptz"}
_PLAIN = {
    "bit": types.BOOL,
    "tinyint": types.SMALLINT,
    "smallint": types.SMALLINT,
    "int": types.INT,
    "bigint": types.BIGINT,
    ROWVERSION: types.BIGINT,
    "real": types.FLOAT,
    "float": types.FLOAT,
    "money": Type("decimal", 19, 4),
    "smallmoney": Type("decimal", 10, 4),
    "date": types.DATE,
    "datetime": Type("timestamp", 3),
    "smalldatetime": Type("timestamp", 0),
    "uniqueidentifier": types.UUID,
    "json": types.JSON,
    **dict.fromkeys(("text", "ntext", "xml", "sql_variant", "vector"), types.TEXT),
}
_FINEST_DIGITS = 7
# A plain cast would round a float to six digits and money to two places, and drop the seconds of a datetime.
_VARIANT_AS_TEXT = """CASE
    WHEN {base} IN ('float', 'real') THEN LTRIM(RTRIM(CONVERT(nvarchar(max), CAST({name} AS float), 3)))
    WHEN {base} IN ('money', 'smallmoney') THEN CAST(CAST({name} AS decimal(19, 4)) AS nvarchar(max))
    WHEN {base} IN ('datetime', 'smalldatetime') THEN CONVERT(nvarchar(max), CAST({name} AS datetime), 121)
    WHEN {base} IN ('binary', 'varbinary') THEN CONVERT(nvarchar(max), CAST({name} AS varbinary(8000)), 1)
    WHEN {base} IN ('datetime2') THEN CONVERT(nvarchar(max), CAST({name} AS datetime2), 121)
    WHEN {base} IN ('datetimeoffset') THEN CONVERT(nvarchar(max), CAST({name} AS datetimeoffset), 121)
    WHEN {base} IN ('time') THEN CONVERT(nvarchar(max), CAST({name} AS time), 121)
    WHEN {base} IN ('date') THEN CONVERT(nvarchar(max), CAST({name} AS date), 23)
    ELSE CAST({name} AS nvarchar(max)) END"""


def column(name: str, base: str, length: int, precision: int, scale: int, *, required: bool = False) -> Column:
    """`length` is in characters, or -1 for max; `scale` is also the digits after the second."""
    base = ROWVERSION if base == "timestamp" else base
    if base in ("decimal", "numeric"):
        return Column(name, Type("decimal", precision, scale), required, f"{base}({precision},{scale})")
    if base in _CLOCKS:
        size = scale if scale < types.MICROSECOND_DIGITS else None
        return Column(name, Type(_CLOCKS[base], size), required, f"{base}({scale})")
    if base in TEXTS + BINARIES:
        text = Type("varchar", length) if length > 0 else types.TEXT
        native = f"{base}({length if length > 0 else 'max'})"
        return Column(name, text if base in TEXTS else types.BINARY, required, native)
    # What is left are image and the CLR types, such as hierarchyid and geography.
    return Column(name, _PLAIN.get(base, types.BINARY), required, base)


def base_type(column: Column) -> str:
    return column.native.partition("(")[0]


def has_seventh_digit(column: Column) -> bool:
    return base_type(column) in _CLOCKS and column.native.endswith(f"({_FINEST_DIGITS})")


def _is_clock_read_as_text(column: Column) -> bool:
    """The drivers drop a seventh digit without a word, and pyodbc cannot read an offset."""
    return has_seventh_digit(column) or base_type(column) == "datetimeoffset"


def selected(column: Column, name: str) -> str:
    """The expression that reads the quoted `name` in a form that every driver hands over whole."""
    base = base_type(column)
    if base == ROWVERSION:
        return f"CAST({name} AS bigint)"
    if _is_clock_read_as_text(column):
        return f"CONVERT(varchar(34), {name}, 121)"
    if base == "sql_variant":
        return _VARIANT_AS_TEXT.format(name=name, base=f"CAST(SQL_VARIANT_PROPERTY({name}, 'BaseType') AS sysname)")
    if column.type.kind in ("text", "json") and base not in TEXTS:
        return f"CAST({name} AS nvarchar(max))"
    if column.type.kind == "binary" and base not in BINARIES:
        return f"CAST({name} AS varbinary(max))"
    return name


def received(values: pa.ChunkedArray, column: Column) -> pa.ChunkedArray:
    """What `selected` read, in its logical type. A batch in which a seventh digit counts stays text."""
    if values.null_count == len(values):
        return pa.chunked_array([pa.nulls(len(values))])
    if column.type.kind == "uuid":
        return pc.ascii_lower(values)
    if column.native == "real":
        # By way of the shortest text that gives the same number, so that 0.1 does not become 0.10000000149.
        return values.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    if _is_clock_read_as_text(column):
        return _clock(values, column.type.kind)
    return values.cast(pa.time64("us")) if pa.types.is_time(values.type) else values


def _clock(text: pa.ChunkedArray, kind: str) -> pa.ChunkedArray:
    if kind == "timestamptz":
        text = pc.replace_substring_regex(text, " ([+-])", r"\1")
    text = pc.replace_substring_regex(text, r"(\.\d{6})0", r"\1")
    if kind == "time" or pc.any(pc.match_substring_regex(text, r"\.\d{7}")).as_py():
        return text
    return text.cast(pa.timestamp("us", "UTC" if kind == "timestamptz" else None))


def exact_text(column: Column, name: str) -> str:
    """Text that differs whenever the value does, whatever the session's language."""
    value = selected(column, name)
    if column.type.kind == "binary":
        return short_hash(value)
    if column.type.kind in ("date", *types.CLOCK_KINDS):
        return f"CONVERT(varchar(34), {name}, 121)"
    if base_type(column) in TEXTS:
        # Columns whose collations differ can't be joined into one text as they are.
        return f"CAST({name} AS nvarchar(max)) COLLATE {EXACT_COLLATION}"
    if column.type.kind == "float":
        return f"CONVERT(varchar(30), CAST({name} AS float), 3)"
    return f"CAST({name} AS decimal(19, 4))" if "money" in column.native else value


def short_hash(value: str) -> str:
    """CHECKSUM and BINARY_CHECKSUM give equal results for too many values that differ."""
    return f"CAST(SUBSTRING(HASHBYTES('SHA2_256', {value}), 1, 7) AS bigint)"


def clock_literal(value: date | time) -> str:
    """A date, time or timestamp that reads the same under every language and DATEFORMAT."""
    if isinstance(value, time):
        return f"CAST('{value.isoformat()}' AS time(6))"
    if not isinstance(value, datetime):
        return f"CAST('{value.isoformat()}' AS date)"
    if value.tzinfo:
        return f"CAST('{value.astimezone(UTC).isoformat(' ')}' AS datetimeoffset(6))"
    return f"CAST('{value.isoformat(' ')}' AS datetime2(6))"


def comparable(column: Column, value: object, literal: str) -> str:
    """The literal in its column's own type, where the server would otherwise convert the column."""
    base = base_type(column)
    if base == ROWVERSION and isinstance(value, int):
        return f"0x{value:016X}"
    # A datetime counts in 1/300 s: as a datetime2, the .003 that was read from it is .0033333.
    if base in ("datetime", "smalldatetime"):
        return f"CAST({literal} AS {base})"
    # Against Unicode, an index on a varchar column is scanned and not searched.
    if base in ("char", "varchar") and re.fullmatch(r"N'[ -~]*'", literal):
        return literal[1:]
    return literal
