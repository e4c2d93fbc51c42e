"""The type that holds each logical one in SQL Server, and what a column cannot hold, as rules for validation."""

import codecs
from collections.abc import Sequence
from functools import cache
from itertools import groupby

from stagepost.core.names import identifier
from stagepost.core.schema import Column, Rule
from stagepost.databases.mssql_types import BINARIES, TEXTS

NAME_LENGTH = 128
MOST_COLUMNS = 1024
MOST_KEY_COLUMNS = 31
KEY_BYTES = 1700
CLUSTERED_KEY_BYTES = 900
ROW_BYTES = 8060
UTF8 = 65001
_LONGEST_NVARCHAR = 4000
_OFF_ROW_POINTER = 24
_ROW_HEADER = 4 + 2 + 2 + 14
# For each kind of a fixed size: its type, and the bytes that it takes.
_FIXED = {
    "bool": ("BIT", 1),
    "smallint": ("SMALLINT", 2),
    "int": ("INT", 4),
    "bigint": ("BIGINT", 8),
    "float": ("FLOAT", 8),
    "date": ("DATE", 3),
    "time": ("TIME(6)", 5),
    "timestamp": ("DATETIME2(6)", 8),
    "timestamptz": ("DATETIMEOFFSET(6)", 10),
    "uuid": ("UNIQUEIDENTIFIER", 16),
}
_RANGES = {
    "tinyint": ("0", "255"),
    "money": ("-922337203685477.5808", "922337203685477.5807"),
    "smallmoney": ("-214748.3648", "214748.3647"),
    "datetime": ("TIMESTAMP '1753-01-01'", "TIMESTAMP '9999-12-31 23:59:59.997'"),
    "smalldatetime": ("TIMESTAMP '1900-01-01'", "TIMESTAMP '2079-06-06 23:59:00'"),
}
_SMALLEST = {"float": "2.2250738585072014e-308", "real": "1.1754943508222875e-38"}


def declaration(column: Column, *, in_key: bool = False) -> str:
    kind, size = column.type.kind, column.type.size
    if kind in _FIXED:
        return _FIXED[kind][0]
    if kind == "decimal":
        return str(column.type).upper()
    if kind == "binary":
        return f"VARBINARY({KEY_BYTES if in_key else 'MAX'})"
    # A character such as an emoji takes two of nvarchar's units.
    units = (size or 0) * 2
    if in_key:
        return f"NVARCHAR({min(units or KEY_BYTES, KEY_BYTES // 2)})"
    return f"NVARCHAR({units if 0 < units <= _LONGEST_NVARCHAR else 'MAX'})"


def split_native(native: str) -> tuple[str, str, str]:
    """The base type, size and collation of a type such as `varchar(10) COLLATE Latin1_General_CI_AS`."""
    base, _, size = native.split()[0].lower().rstrip(")").partition("(")
    return base, size, native.partition(" COLLATE ")[2]


def value_rules(name: str, value: str, native: str, code_page: int | None) -> list[Rule]:
    """What a column of that native type would change or refuse, among the values of its logical type."""
    base, size, _ = split_native(f"nvarchar({_LONGEST_NVARCHAR})" if native.startswith("sql_variant") else native)
    invalid, too_long = [], []
    if base in _RANGES:
        invalid.append("{} NOT BETWEEN {} AND {}".format(value, *_RANGES[base]))
    if base in _SMALLEST:
        invalid.append(f"NOT isfinite({value}) OR ({value} <> 0 AND abs({value}) < {_SMALLEST[base]})")
    if base == "real":
        single = f"TRY_CAST({value} AS FLOAT)"
        same = f"CAST({single} AS DOUBLE) = {value} OR CAST(CAST({single} AS VARCHAR) AS DOUBLE) = {value}"
        invalid.append(f"{value} IS NOT NULL AND NOT coalesce({same}, false)")
    if base == "datetime":
        invalid.append(f"microsecond({value}) % 10000 NOT IN (0, 3000, 7000)")
    if base == "smalldatetime":
        invalid.append(f"microsecond({value}) <> 0")
    if base == "binary":
        invalid.append(f"octet_length({value}) < {size}")
    if base in ("char", "varchar", "text") and code_page != UTF8:
        invalid.append(f"regexp_matches({value}, '[^{_characters(code_page)}]')")
    if base in BINARIES and size.isdigit():
        too_long.append(f"octet_length({value}) > {size}")
    if base in TEXTS and size.isdigit():
        too_long.append(f"strlen({value}) > {size} AND {_stored_length(value, base, code_page)} > {size}")
    return [Rule(f"invalid_{name}", test) for test in invalid] + [Rule(f"too_long_{name}", test) for test in too_long]


def most_key_bytes(key: Sequence[Column]) -> int:
    return sum(_fixed_bytes(column) or _most_bytes(column) for column in key)


def key_rules(key: Sequence[Column], stamp_bytes: int) -> list[Rule]:
    """`key` has the native types that `declaration` gave, and `stamp_bytes` more stand beside it in an index."""
    room = KEY_BYTES - stamp_bytes
    if most_key_bytes(key) <= room:
        return []
    sizes = [str(_fixed_bytes(column) or _variable_bytes(column)) for column in key]
    return [Rule(f"too_long_{'_'.join(column.name for column in key)}", f"{' + '.join(sizes)} > {room}")]


def least_row_bytes(columns: Sequence[Column]) -> int:
    return _ROW_HEADER + -(-len(columns) // 8) + sum(_fixed_bytes(column) or 2 for column in columns)


def row_rules(columns: Sequence[Column]) -> list[Rule]:
    """Long values move out of the row but leave a pointer, so a row with hundreds of them can still be too wide."""
    variable = [column for column in columns if not _fixed_bytes(column)]
    room = ROW_BYTES - least_row_bytes(columns)
    if len(variable) * _OFF_ROW_POINTER <= room:
        return []
    sizes = ", ".join(f"least(coalesce({_variable_bytes(column)}, 0), {_OFF_ROW_POINTER})" for column in variable)
    return [Rule("too_long_row", f"list_sum([{sizes}]) > {room}")]


def _fixed_bytes(column: Column) -> int:
    if column.type.kind == "decimal":
        return next(size for digits, size in ((9, 5), (19, 9), (28, 13), (38, 17)) if (column.type.size or 0) <= digits)
    return _FIXED.get(column.type.kind, ("", 0))[1]


def _most_bytes(column: Column) -> int:
    base, size, _ = split_native(column.native)
    return int(size) * (2 if base == "nvarchar" else 1) if size.isdigit() else ROW_BYTES


def _variable_bytes(column: Column) -> str:
    value = identifier(column.name)
    return f"octet_length({value})" if column.type.kind == "binary" else f"2 * {_stored_length(value, 'nchar', None)}"


def _stored_length(value: str, base: str, code_page: int | None) -> str:
    """In the units that the type's length counts: those of UTF-16, or bytes."""
    if base.startswith("n"):
        return rf"length(regexp_replace({value}, '[\x{{10000}}-\x{{10FFFF}}]', '..', 'g'))"
    if code_page == UTF8:
        return f"strlen({value})"
    return f"length(regexp_replace({value}, '[^{_characters(code_page, most_bytes=1)}]', '..', 'g'))"


@cache
def _characters(code_page: int | None, most_bytes: int = 2) -> str:
    """The characters of a code page, for a regular expression. The server would store a ? for any other."""
    try:
        encoding = codecs.lookup(f"cp{code_page}").name
    except LookupError:
        encoding = "ascii"

    def is_held(point: int) -> bool:
        encoded = chr(point).encode(encoding, "ignore")
        return len(encoded) <= most_bytes and encoded.decode(encoding) == chr(point)

    runs = (list(points) for held, points in groupby(range(0x10000), is_held) if held)
    return "".join(rf"\x{{{run[0]:X}}}-\x{{{run[-1]:X}}}" for run in runs)
