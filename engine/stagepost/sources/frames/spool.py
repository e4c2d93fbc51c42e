"""Takes all of a program's rows before a run starts, so that their shape is known and a retry can read them again."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby, islice
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa

from stagepost.core import types
from stagepost.core.errors import ContractError
from stagepost.core.types import Type
from stagepost.sources.files.parquet import flat, logical_type
from stagepost.sources.frames.dicts import snapshot, to_arrow

DICTS_AT_A_TIME = 8192
HELD_BYTES = 64 << 20


@dataclass
class Spool:
    folder: Path
    found: dict[str, set[Type]] = field(default_factory=dict)
    """The types of each column's values."""
    parts: list[pa.Table | Path] = field(default_factory=list)
    rows: int = 0
    held_bytes: int = 0
    from_dicts: bool = False

    def add(self, rows: pa.Table, found: Mapping[str, set[Type]], *, in_memory: bool = False) -> None:
        for name, kinds in found.items():
            self.found.setdefault(name, set()).update(kinds)
        self.rows += rows.num_rows
        self.held_bytes += 0 if in_memory else rows.nbytes
        if self.held_bytes <= HELD_BYTES:
            self.parts.append(rows)
            return
        path = self.folder / f"{uuid4().hex}.arrow"
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, rows.schema) as writer:
            writer.write_table(rows)
        self.parts.append(path)

    def batches(self, size: int) -> Iterator[pa.Table]:
        for part in self.parts:
            if isinstance(part, Path):
                with pa.OSFile(str(part)) as file:
                    part = pa.ipc.open_stream(file).read_all()
            for batch in part.to_batches(size):
                yield pa.table([flat(_without_views(column)) for column in batch.columns], names=batch.schema.names)

    def type_of(self, name: str) -> Type | None:
        """The type that holds all of a column's values; None where it has none."""
        return reduce(_wider, sorted(self.found[name], key=str)) if self.found[name] else None


def take(spool: Spool, table: str, rows: Any) -> None:
    """Reads `rows` on the caller's thread, to which a generator's cursor or session may be tied."""
    where = f"sources['{table}']"
    if inspect.isgenerator(rows) and inspect.getgeneratorstate(rows) != inspect.GEN_CREATED:
        raise ContractError(f"{where} is a generator that has been read already, in whole or in part. Make a new one.")
    if hasattr(rows, "collect_schema") and not isinstance(rows, Sized):
        _take_arrow(spool, rows.clear().collect(), where)
        _take_items(spool, rows.collect_batches(), where)
        return
    if _is_arrow(rows):
        _take_arrow(spool, rows, where, in_memory=isinstance(rows, Sized))
    elif isinstance(rows, Iterable) and not isinstance(rows, str | bytes | Mapping):
        _take_items(spool, rows, where)
    else:
        raise ContractError(f"{where} is a {type(rows).__name__}. Give a frame, an Arrow stream, or dicts, one a row.")
    if not spool.found or not (spool.rows or isinstance(rows, Sized)):
        raise ContractError(
            f"{where} gave no rows, as a stream does that has been read already. "
            "If the table really is empty, give an empty frame that has its columns."
        )


def _take_items(spool: Spool, items: Iterable[Any], where: str) -> None:
    for are_dicts, group in groupby(items, lambda item: isinstance(item, Mapping)):
        if are_dicts:
            _take_dicts(spool, group, where)
            continue
        for item in group:
            if not _is_arrow(item):
                raise ContractError(f"{where}: row {spool.rows + 1:,} is a {type(item).__name__}, not a dict.")
            _take_arrow(spool, item, where)


def _take_dicts(spool: Spool, dicts: Iterator[Mapping[str, Any]], where: str) -> None:
    def copy(row: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return snapshot(row)
        except (TypeError, ValueError) as error:
            raise ContractError(f"{where}: in a nested value, {error}.") from error

    spool.from_dicts = True
    while batch := list(map(copy, islice(dicts, DICTS_AT_A_TIME))):
        try:
            rows, found = to_arrow(batch)
        except TypeError as error:
            raise ContractError(f"{where}: {error}.") from error
        if not found:
            raise ContractError(f"{where}: row {spool.rows + 1:,} is an empty dict.")
        spool.add(rows, found)


def _take_arrow(spool: Spool, rows: Any, where: str, *, in_memory: bool = False) -> None:
    # Polars would hand over the objects' addresses.
    if "Object" in map(str, getattr(rows, "dtypes", ())):
        raise ContractError(f"{where} has a column of Python objects. Cast it to a type of its own.")
    try:
        reader = pa.RecordBatchReader.from_stream(rows)
    except pa.ArrowInvalid as error:
        raise ContractError(
            f"{where} is not a table in Arrow's own types: {error}. Give a frame, and cast Int128."
        ) from error
    with reader:
        schema = reader.schema
        if len(set(schema.names)) < len(schema):
            raise ContractError(f"{where} has two columns of one name. Rename one.")
        found = {one.name: set() if one.type == pa.null() else {logical_type(one.type)} for one in schema}
        spool.add(schema.empty_table(), found)
        for batch in reader:
            spool.add(pa.Table.from_batches([batch]), found, in_memory=in_memory)


def _without_views(values: pa.Array) -> pa.Array:
    """Polars sends text and bytes as views, which few of Arrow's functions take."""
    if pa.types.is_dictionary(values.type):
        return _without_views(values.dictionary).take(values.indices)
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(values.type)
    return values.cast(plain) if plain else values


def _is_arrow(rows: object) -> bool:
    return hasattr(rows, "__arrow_c_stream__")


def _wider(one: Type, other: Type) -> Type:
    pair = {one.kind, other.kind}
    if "binary" in pair:
        return types.BINARY
    if one.holds(other) or other.holds(one):
        return one if one.holds(other) else other
    if "float" in pair and pair & set(types.INTEGER_DIGITS):
        # Validation rejects a whole number that a float cannot hold exactly.
        return types.FLOAT
    if pair <= {"decimal", *types.INTEGER_DIGITS}:
        scale = max(one.scale, other.scale)
        whole = max(types.INTEGER_DIGITS.get(kind.kind) or (kind.size or 0) - kind.scale for kind in (one, other))
        return Type("decimal", whole + scale, scale) if whole + scale <= types.MAX_PRECISION else types.TEXT
    return types.TEXT
