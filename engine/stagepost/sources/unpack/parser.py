"""Parses columns of JSON text with DuckDB, and proves that nothing in them was passed over."""

import json
from collections.abc import Iterator
from functools import cache, lru_cache, reduce
from threading import Lock
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from stagepost.core.names import string
from stagepost.sources.unpack.shape import Node, Path

Piece = Any
"""An Arrow array of JSON texts, of lists of them, or of structs of pieces. JSON's null is Arrow's."""

MAX_KEYS = 200
PARSED_AT_ONCE = 128 << 10
"""Bytes of JSON. Parsing takes several times as much, which then stays in the processor's cache and is used again."""
_QUERIES_KEPT = 128
_SAMPLE_ROWS = (32, 512, 4_096)
_TEXT = "JSON"
_LIST = [_TEXT]
_STARTING = Lock()
# Each time that Arrow infers the type of a Python value, it searches the disk for optional packages.
JSON_NULL = pa.scalar("null", pa.string())


@cache
def _engine() -> duckdb.DuckDBPyConnection:
    """It holds no data, and is slow to start. Each query runs on the thread that asks."""
    return duckdb.connect(config={"autoinstall_known_extensions": False, "enable_external_access": False, "threads": 1})


class _Feed:
    """The texts that a query reads. They are swapped for each use, since setting a query up costs more than a page."""

    rows = pa.schema({"j": pa.string()}).empty_table()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.rows.__arrow_c_stream__()


class Parser:
    """DuckDB is fastest when it is told which keys to expect, but it then skips any others without a word.

    So the keys are learnt from a few rows, and the lengths of the pieces are added up: they match the length of a
    row's compact text only if every byte of it was taken. One thread at a time may use a parser.
    """

    def __init__(self) -> None:
        with _STARTING:
            self._connection = _engine().cursor()
        # Each query is one expression over one column, and there is one for every page.
        self._connection.execute("PRAGMA disable_optimizer")
        self._structures: dict[Path, dict[str, Any]] = {}
        self._feed = _Feed()
        self._relation = lru_cache(_QUERIES_KEPT)(self._connection.from_arrow(self._feed).project)

    def close(self) -> None:
        self._connection.close()

    def apply(self, expression: str, texts: pa.Array) -> pa.Array:
        """A DuckDB expression's value for each text, which it calls j."""
        values = self._query(expression, texts).to_arrow_table()[0]
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()

    def stream(self, expression: str, texts: pa.Array) -> Iterator[pa.Array]:
        """The same values, a few at a time."""
        with self._query(expression, texts).to_arrow_reader(_rows_at_once(texts)) as reader:
            yield from (batch[0] for batch in reader)

    def transform(self, structure: object, texts: pa.Array) -> Piece:
        return self.apply(f"json_transform(j, {string(json.dumps(structure))})", texts)

    def elements(self, arrays: pa.Array) -> Piece:
        return self.transform(_LIST, arrays)

    def members(self, objects: pa.Array, node: Node, path: Path, most: int) -> dict[str, Piece] | None:
        """Each key's values, row for row; None where there are more than `most` keys. The texts are compact."""
        structure = self._structures.setdefault(path, {})
        unknown = objects.drop_null()
        for rows in (0, *_SAMPLE_ROWS) if structure else _SAMPLE_ROWS:
            for text in _sample(unknown, rows):
                _learn(structure, json.loads(text, parse_int=str), node)
            if not _is_struct(structure, most):
                break
            parsed = self.transform(_typed(structure), objects)
            unknown = _not_accounted(objects, parsed)
            if len(unknown):
                # A member that is null can't be told from one that is absent, and holds nothing that could be lost.
                unknown = self.apply("json_strip_nulls(j)", unknown)
                unknown = _not_accounted(unknown, self.transform(_typed(structure), unknown))
            if not len(unknown):
                return struct_members(parsed)
        return self._members_one_by_one(objects, most)

    def _query(self, expression: str, texts: pa.Array) -> duckdb.DuckDBPyRelation:
        rows = pa.table({"j": texts})
        self._feed.rows = pa.Table.from_batches(rows.to_batches(_rows_at_once(texts)), self._feed.rows.schema)
        return self._relation(expression)

    def _members_one_by_one(self, objects: pa.Array, most: int) -> dict[str, Piece] | None:
        """Slower, but it takes any keys: empty ones, repeated ones, and those that differ only in case."""
        keys = self.apply("json_keys(j)", objects)
        if len(pc.unique(keys.flatten())) > most:
            return None
        values = self.apply("json_extract(j, '$.*')", objects).flatten()
        values = without_nulls(values)
        return pivot(pc.list_parent_indices(keys), keys.flatten(), values, len(objects))


def struct_members(structs: Piece) -> dict[str, Piece]:
    return {field.name: values for field, values in zip(structs.type, structs.flatten(), strict=True)}


def positions(count: int) -> pa.Array:
    return pa.arange(0, count)


def one_value(data: bytes | pa.Buffer) -> pa.Array:
    """An array of just these bytes, without a copy."""
    ends = pa.array([0, len(data)], pa.int32()).buffers()[1]
    return pa.Array.from_buffers(pa.binary(), 1, [None, ends, pa.py_buffer(data)])


def only(values: pa.Array, wanted: pa.Array) -> pa.Array:
    """The values, with null in place of those that are not wanted."""
    return values if wanted.true_count == len(values) else pc.if_else(wanted, values, pa.scalar(None, values.type))


def without_nulls(texts: pa.Array) -> pa.Array:
    return only(texts, pc.not_equal(texts, JSON_NULL))


def pivot(rows: pa.Array, keys: pa.Array, values: pa.Array, count: int) -> dict[str, Piece]:
    """For each key, its value in each of `count` rows. Where a row has a key twice the last wins, as in JSON."""
    rows, keys, values, every_row = rows[::-1], keys[::-1], values[::-1], positions(count)
    columns = {}
    for key in sorted(pc.unique(keys).drop_null().to_pylist()):
        chosen = pc.equal(keys, key)
        columns[key] = values.filter(chosen).take(pc.index_in(every_row, rows.filter(chosen)))
    return columns


def _rows_at_once(texts: pa.Array) -> int:
    return max(1, len(texts) * PARSED_AT_ONCE // max(int(texts.nbytes), PARSED_AT_ONCE))


def _sample(texts: pa.Array, most: int) -> list[str]:
    return texts.take(pa.arange(0, len(texts), -(-len(texts) // most))).to_pylist() if most else []


def _learn(structure: dict[str, Any], content: dict[str, Any], node: Node) -> None:
    """Adds an object's keys. A place that holds values of several kinds is taken as text, and sorted out later."""
    for key, value in content.items():
        known, place = structure.get(key), node.field(key)
        if value is None:
            structure.setdefault(key, None)
        elif isinstance(value, list) and place and place.takes_arrays and not place.scalar and known in (None, _LIST):
            structure[key] = _LIST
        elif (
            isinstance(value, dict)
            and place
            and place.takes_objects
            and not place.scalar
            and known not in (_TEXT, _LIST)
        ):
            inner = known or {}
            _learn(inner, value, place)
            structure[key] = inner if _is_struct(inner, MAX_KEYS) else _TEXT
        else:
            structure[key] = _TEXT


def _typed(structure: Any) -> Any:
    """The structure, with text for each place that has only been null so far."""
    return (
        {key: _typed(inner) for key, inner in structure.items()} if isinstance(structure, dict) else structure or _TEXT
    )


def _is_struct(structure: dict[str, Any], most: int) -> bool:
    """Whether DuckDB can have a struct with these names."""
    names = {key.lower() for key in structure if key and key.isprintable()}
    return 0 < len(names) == len(structure) <= most


def _not_accounted(texts: pa.Array, parsed: Piece) -> pa.Array:
    return texts.filter(pc.not_equal(pc.binary_length(texts), _length(parsed).fill_null(0)))


def _length(piece: Piece) -> pa.Array:
    """The bytes that each value takes as compact JSON."""
    if pa.types.is_struct(piece.type):
        members = (
            pc.add(
                _length(values), _int32(len(json.dumps(key, ensure_ascii=False).encode("utf-8")) + len(":,"))
            ).fill_null(0)
            for key, values in struct_members(piece).items()
        )
        inside = reduce(pc.add, members)
    elif pa.types.is_list(piece.type):
        each = pc.add(pc.binary_length(piece.values).fill_null(len("null")), _int32(len(",")))
        ends = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(each)]).take(piece.offsets)
        inside = pc.subtract(ends[1:], ends[:-1])
    else:
        return pc.binary_length(piece)
    # The comma counted after the last value stands for the closing bracket.
    return only(pc.add(pc.max_element_wise(inside, _int32(1)), _int32(1)), piece.is_valid())


def _int32(number: int) -> pa.Scalar:
    return pa.scalar(number, pa.int32())
