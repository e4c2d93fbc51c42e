"""The columns of a new MySQL table, chosen by stable rules so that the server's limits on keys and rows are met."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from stagepost.core.errors import StagepostError
from stagepost.core.schema import Column, Layout
from stagepost.core.types import MICROSECOND_DIGITS, Type
from stagepost.databases.mysql_types import base_name, sizes

KEY_BYTES = 3072
KEY_PARTS = 16
# What text parts of a key share. The rest of KEY_BYTES holds any other parts, so a child's key fits as its parent's.
KEY_CHARACTERS = 700
ROW_BYTES = 65_535
# Half of an InnoDB page, less its headers and each row's own.
PAGE_BYTES = 8_090
# InnoDB moves a longer value off the page when it must, and leaves a pointer.
INLINE_BYTES, POINTER_BYTES = 40, 22
_LONGEST_INLINE_COLUMN = 255
_LONGEST_SCALE = 30
_LONG = ("LONGTEXT", "LONGBLOB")
# A JSON column would reorder keys and round numbers, so JSON is kept as its text.
_NATIVE = {"bool": "TINYINT(1)", "float": "DOUBLE", "text": "LONGTEXT", "json": "LONGTEXT", "binary": "LONGBLOB"}
_FIXED_BYTES = {"bool": 1, "smallint": 2, "int": 4, "date": 3, "time": 6}


def native_columns(layout: Layout) -> list[Column]:
    columns = {column.name: _native(column) for column in layout.columns + layout.stamps}
    if len(layout.key) >= KEY_PARTS:
        raise StagepostError(
            f"The key of {layout.name} has {len(layout.key)} columns, and MySQL allows {KEY_PARTS - 1}."
        )
    indexed = [*(reference.columns for reference in layout.references), layout.key]
    for names in indexed:
        columns |= {column.name: column for column in _indexable([columns[name] for name in names])}
    movable = [
        column
        for column in columns.values()
        if column.native.startswith("VARCHAR") and not any(column.name in names for names in indexed)
    ]
    row, page = sum(map(_row_bytes, columns.values())), page_bytes(columns.values())
    # From the last, so that a column which is added later leaves the earlier ones as they are.
    for column in reversed(movable):
        long = replace(column, native="LONGTEXT")
        is_over = row + len(columns) > ROW_BYTES or page > PAGE_BYTES
        if is_over and _key_bytes(column) > INLINE_BYTES:
            row += _row_bytes(long) - _row_bytes(column)
            page += _page_bytes(long) - _page_bytes(column)
            columns[column.name] = long
    return list(columns.values())


def page_bytes(columns: Iterable[Column]) -> int:
    """The most that a row can need on its page."""
    needs = list(map(_page_bytes, columns))
    return sum(needs) + len(needs) // 8


def is_string(column: Column) -> bool:
    return column.type.is_text or column.type.kind == "binary"


def fixed_bytes(column: Column) -> int:
    if column.type.kind == "decimal":
        return (column.type.size or 0) // 2 + 2
    return _FIXED_BYTES.get(column.type.kind, 8)


def _native(column: Column) -> Column:
    kind = column.type
    if kind.kind == "decimal" and kind.scale > _LONGEST_SCALE:
        kind = Type("varchar", (kind.size or 0) + len("-0."))
    if kind.kind in ("time", "timestamp", "timestamptz"):
        # TIMESTAMP ends in 2038, so an instant is a DATETIME in UTC.
        digits = MICROSECOND_DIGITS if kind.size is None else kind.size
        return replace(column, native=f"{'TIME' if kind.kind == 'time' else 'DATETIME'}({digits})")
    native = "VARCHAR(36)" if kind.kind == "uuid" else _NATIVE.get(kind.kind, str(kind).upper())
    return replace(column, type=kind, native=native)


def _indexable(columns: Sequence[Column]) -> list[Column]:
    """Where the parts of a key are too long, short ones keep their length and the others share what is left."""
    stamp = 8
    if not any(column.native in _LONG for column in columns) and sum(map(_key_bytes, columns)) + stamp <= KEY_BYTES:
        return []
    strings = sorted(filter(is_string, columns), key=_key_bytes)
    left, shortened = KEY_CHARACTERS, []
    for position, column in enumerate(strings):
        length = min(_key_bytes(column) // 4, left // (len(strings) - position))
        left -= length
        if column.type.kind == "binary":
            shortened.append(replace(column, native=f"VARBINARY({length * 4})"))
        elif length * 4 < _key_bytes(column):
            shortened.append(replace(column, type=Type("varchar", length), native=f"VARCHAR({length})"))
    return shortened


def _key_bytes(column: Column) -> int:
    if not is_string(column):
        return fixed_bytes(column)
    if not sizes(column.native):
        return ROW_BYTES
    return sizes(column.native)[0] * (1 if base_name(column.native) == "varbinary" else 4)


def _row_bytes(column: Column) -> int:
    return 12 if column.native in _LONG else _key_bytes(column) + 2 * is_string(column)


def _page_bytes(column: Column) -> int:
    size = _key_bytes(column)
    return (INLINE_BYTES if size > _LONGEST_INLINE_COLUMN else size) + is_string(column)
