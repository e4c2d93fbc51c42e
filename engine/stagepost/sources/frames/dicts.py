"""Dicts as Arrow. Where a column's values differ in type they travel as text, so that none is coerced on the way."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

import pyarrow as pa

from stagepost.core import types
from stagepost.core.types import Type
from stagepost.sources.files.parquet import logical_type

_NESTED = (dict, list, tuple)
_PLAIN = {bool, int, float, str, bytes, date}


class _Json(str):
    """A nested value, as its text."""


def snapshot(row: Mapping[str, Any]) -> dict[str, Any]:
    """A copy, since a generator may change one dict and yield it again."""
    return {
        key: _Json(json.dumps(value, ensure_ascii=False, default=_text)) if isinstance(value, _NESTED) else value
        for key, value in row.items()
    }


def to_arrow(rows: Sequence[Mapping[str, Any]]) -> tuple[pa.Table, dict[str, set[Type]]]:
    """The rows, and the types that each column's values have."""
    arrays, found = {}, {}
    for name in dict.fromkeys(key for row in rows for key in row):
        if not isinstance(name, str):
            raise TypeError(f"the key {name!r} is not text")
        try:
            arrays[name], found[name] = _column([row.get(name) for row in rows])
        except (TypeError, ValueError) as error:
            raise TypeError(f"column '{name}': {error}") from error
    return pa.table(arrays), found


def _column(values: list[Any]) -> tuple[pa.Array, set[Type]]:
    classes = set(map(type, values)) - {type(None)}
    if not classes:
        return pa.nulls(len(values)), set()
    if len(classes) == 1 and classes <= _PLAIN:
        with suppress(OverflowError):
            array = pa.array(values)
            return array, {logical_type(array.type)}
    values = [_plain(value) for value in values]
    found = {_type_of(value) for value in values if value is not None}
    as_cell: Callable[[Any], object] = _bytes if types.BINARY in found else _text
    cells = [None if value is None else as_cell(value) for value in values]
    return pa.array(cells, pa.binary() if types.BINARY in found else pa.string()), found


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    # NumPy's numbers and truth values.
    return value.item() if getattr(getattr(value, "dtype", None), "kind", "") in tuple("biuf") else value


def _type_of(value: Any) -> Type:
    if isinstance(value, datetime):
        return types.TIMESTAMP if value.utcoffset() is None else types.TIMESTAMPTZ
    if isinstance(value, time):
        return types.TIME if value.tzinfo is None else types.TEXT
    if isinstance(value, Decimal) or (isinstance(value, int) and not -(2**63) <= value < 2**63):
        return _decimal(Decimal(value))
    classes = (
        (bool, types.BOOL),
        (int, types.BIGINT),
        (float, types.FLOAT),
        (date, types.DATE),
        (UUID, types.UUID),
        (_Json, types.JSON),
        (bytes | bytearray | memoryview, types.BINARY),
    )
    return next((kind for known, kind in classes if isinstance(value, known)), types.TEXT)


def _decimal(value: Decimal) -> Type:
    """It leaves room before the point, so that next week's larger amount has the same type."""
    exponent = value.as_tuple().exponent
    if not isinstance(exponent, int):
        return types.TEXT
    scale, whole = max(-exponent, 0), max(value.adjusted() + 1, 0)
    if whole + scale > types.MAX_PRECISION:
        return types.TEXT
    return Type("decimal", min(max(whole, types.INTEGER_DIGITS["bigint"]) + scale, types.MAX_PRECISION), scale)


def _text(value: Any) -> str:
    value = _plain(value)
    if isinstance(value, Decimal) and _decimal(value).is_number:
        return format(value, "f")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int | float | Decimal | date | time | timedelta | UUID | PurePath):
        return str(value)
    raise TypeError(f"a {type(value).__name__} cannot be stored. Turn it into text, a number, a list or a dict")


def _bytes(value: Any) -> bytes:
    return bytes(value) if isinstance(value, bytes | bytearray | memoryview) else _text(value).encode("utf-8")
