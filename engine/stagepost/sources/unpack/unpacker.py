"""Turns a batch of items into rows for their table and its child tables, a whole column at a time."""

from collections import Counter
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from hashlib import sha256

import pyarrow as pa
import pyarrow.compute as pc

from stagepost.core.names import REJECT, ROW
from stagepost.core.types import BIGINT, BOOL, FLOAT, INT, JSON, TEXT, Type
from stagepost.sources.unpack.catalogue import HASH, MAX_COLUMNS, OCCURRENCE, RAW_JSON, Catalogue, Table
from stagepost.sources.unpack.document import BROKEN_MARK, EXACT_MARK, restored
from stagepost.sources.unpack.parser import (
    JSON_NULL,
    MAX_KEYS,
    Parser,
    Piece,
    one_value,
    only,
    pivot,
    positions,
    struct_members,
    without_nulls,
)
from stagepost.sources.unpack.shape import LOCALE, Node, Path, json_path, snake_case, translation_field

_MOST_NAMED = 20
_NUMBER_STARTS = frozenset(bytes([start]) for start in b"-0123456789")


@dataclass(eq=False)
class _Rows:
    """One table's share of a batch."""

    table: Table
    item: pa.Array
    """The position of the item that each row belongs to."""
    columns: dict[str, pa.Array] = field(default_factory=dict)
    arrays: list[tuple[Table, Node, Piece]] = field(default_factory=list)


class Unpacker:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.parser = Parser()
        self.occurrences: Counter[str] = Counter()
        self._left_in_raw: dict[str, set[str]] = {}
        self._rejects: dict[int, str] = {}
        self._marked = False

    @property
    def notes(self) -> tuple[str, ...]:
        notes = list(self.catalogue.notes)
        for reason, paths in self._left_in_raw.items():
            more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
            notes.append(f"Kept only in raw_json, {reason}: {', '.join(sorted(paths)[:_MOST_NAMED])}{more}.")
        return tuple(notes)

    def unpack(self, items: pa.Array, hashes: pa.Array | None = None) -> tuple[pa.Table, dict[str, pa.Table]]:
        """The rows for `Sink.land`, from compact JSON texts that `document.prepared` has passed."""
        hashes = content_hashes(items) if hashes is None else hashes
        self._rejects, self._marked = {}, _holds(items, EXACT_MARK[0])
        rows = _Rows(self.catalogue.items, positions(len(items)), {RAW_JSON: self._as_sent(items), HASH: hashes})
        if self.catalogue.by_content:
            rows.columns[OCCURRENCE] = pa.array(map(self._occurrence, hashes.to_pylist()), pa.int32())
        if self._marked:
            self._reject(rows, pc.match_substring(items, BROKEN_MARK), RAW_JSON)
        self._visit(rows, self.catalogue.root, (), without_nulls(items))
        for name in rows.table.key:
            rows.columns.setdefault(name, pa.nulls(len(items), pa.string()))
        children: dict[str, pa.Table] = {}
        self._descend(rows, children)
        if self._rejects:
            rejected = pc.index_in(rows.item, pa.array(self._rejects.keys(), pa.int64()))
            rows.columns[REJECT] = pa.array(self._rejects.values(), pa.string()).take(rejected)
        return pa.table(rows.columns), children

    def _occurrence(self, content: str) -> int:
        self.occurrences[content] += 1
        return self.occurrences[content] - 1

    def _descend(self, parent: _Rows, children: dict[str, pa.Table]) -> None:
        for table, node, lists in parent.arrays:
            elements, owner = lists.flatten(), pc.list_parent_indices(lists)
            order = pc.subtract(positions(len(elements)), lists.offsets.take(owner)).cast(pa.int32())
            key = [*(parent.columns[name].take(owner) for name in parent.table.key), order]
            rows = _Rows(table, parent.item.take(owner), dict(zip(table.key, key, strict=True)))
            self._visit(rows, node, table.path, elements)
            raw = self._as_sent(elements.fill_null(JSON_NULL) if elements.null_count else elements)
            children[table.name] = pa.table(rows.columns | {RAW_JSON: raw, ROW: rows.item})
            self._descend(rows, children)

    def _visit(self, rows: _Rows, node: Node, path: Path, piece: Piece) -> None:
        if piece.null_count == len(piece):
            if node.is_free and pa.types.is_string(piece.type) and path[len(rows.table.path) :]:
                self._note_null(rows.table, path)
        elif pa.types.is_struct(piece.type):
            self._object(rows, node, path, struct_members(piece))
        elif pa.types.is_list(piece.type):
            self._array(rows, node, path, piece)
        elif node.stays_json:
            self._store(rows, node, path, self._as_sent(piece), JSON)
        else:
            self._sort_out(rows, node, path, piece)

    def _note_null(self, table: Table, path: Path) -> None:
        """A field that has only been null gets a column too, unless it is known to hold objects or arrays."""
        if self.catalogue.kept_as.get(json_path(path)) in (None, "json"):
            self.catalogue.column(table, path, None, inferred=True)

    def _sort_out(self, rows: _Rows, node: Node, path: Path, texts: pa.Array) -> None:
        """Sends the objects, arrays and scalars among JSON texts each their own way."""
        first = pc.binary_slice(texts.view(pa.binary()), 0, 1)
        starts = set(pc.unique(first).drop_null().to_pylist())
        for start, taken in ((b"{", node.takes_objects), (b"[", node.takes_arrays)):
            if start in starts and taken:
                chosen = pc.equal(first, pa.scalar(start, pa.binary()))
                these = texts if starts == {start} else only(texts, chosen)
                if start == b"[":
                    self._array(rows, node, path, self.parser.elements(these))
                elif not self._objects(rows, node, path, these):
                    continue
                starts.remove(start)
                if not starts:
                    return
                texts = only(texts, pc.invert(chosen))
        if node.scalar or node.is_free:
            self._scalars(rows, node, path, texts, starts)
        else:
            # Servers write an empty object as [] and the other way round, which loses nothing.
            wrong = pc.and_(texts.is_valid(), pc.invert(pc.is_in(texts, pa.array(["[]", "{}"]))))
            self._reject(rows, wrong, "_".join(snake_case(key) for key in path if key) or "item")

    def _objects(self, rows: _Rows, node: Node, path: Path, texts: pa.Array) -> bool:
        """False where they stay as JSON, because their keys are data, such as ids, more than names."""
        kept_as = self.catalogue.kept_as.get(json_path(path))
        if kept_as == "json":
            return False
        may_stay = node.is_free and path != rows.table.path and kept_as is None
        members = self.parser.members(texts, node, path, MAX_KEYS if may_stay else 2 * MAX_COLUMNS)
        if members is not None:
            self._object(rows, node, path, members)
        elif may_stay:
            self.catalogue.kept_as[json_path(path)] = "json"
            return False
        else:
            self._leave(path, "for having too many keys")
        return True

    def _object(self, rows: _Rows, node: Node, path: Path, members: Mapping[str, Piece]) -> None:
        if node.is_free:
            self.catalogue.kept_as.setdefault(json_path(path), "columns")
        for key, piece in members.items():
            if place := node.field(key):
                self._visit(rows, place, (*path, key), piece)
            elif piece.null_count < len(piece):
                self._leave((*path, key), "as the spec lacks them")

    def _array(self, rows: _Rows, node: Node, path: Path, lists: Piece) -> None:
        elements = lists.flatten()
        if not len(elements) and self.catalogue.options.skip_empty_arrays:
            return
        if node.translated or (node.is_free and self._are_translations(path, elements)):
            self._translations(rows, node, path, lists)
        elif not (table := self.catalogue.child(rows.table, (*path, None))):
            self._leave(path, "for making too many tables")
        elif len(elements):
            # An array of arrays is one level deeper; an array of objects is not.
            element = node.element or Node.free((node.room or 0) - (path[-1:] == (None,)))
            rows.arrays.append((table, element, lists))

    def _are_translations(self, path: Path, elements: pa.Array) -> bool:
        kept_as, place = self.catalogue.kept_as, json_path(path)
        if place not in kept_as and len(elements):
            likely = pc.all(pc.match_substring(elements[:1], f'"{LOCALE}":'), min_count=1).as_py()
            keys = self.parser.apply("json_keys(j)", elements).flatten() if likely else pa.array([], pa.string())
            kept_as[place] = "translations" if translation_field(pc.unique(keys).to_pylist()) else "table"
        return kept_as.get(place) == "translations"

    def _translations(self, rows: _Rows, node: Node, path: Path, lists: Piece) -> None:
        self.catalogue.kept_as[json_path(path)] = "translations"
        pairs = struct_members(self.parser.transform(dict.fromkeys((LOCALE, "value", "text"), "JSON"), lists.flatten()))
        locales, values = self.parser.apply("j ->> '$'", pairs[LOCALE]), pc.coalesce(pairs["value"], pairs["text"])
        if len(pc.unique(locales)) > MAX_COLUMNS:
            self._leave(path, "for having too many keys")
            return
        members = pivot(pc.list_parent_indices(lists), locales, values, len(lists))
        placed = sum(len(piece) - piece.null_count for piece in members.values())
        keys = self.parser.apply("json_keys(j)", lists.flatten()).flatten()
        if placed < len(values) - values.null_count or len(pc.unique(keys)) > 2:
            self._leave(path, "where they are not one value for each locale")
        self._object(rows, node, path, members)

    def _scalars(self, rows: _Rows, node: Node, path: Path, texts: pa.Array, starts: set[bytes]) -> None:
        if node.is_free and starts <= {b"{", b"["}:
            self._store(rows, node, path, self._as_sent(texts), JSON)
        elif starts <= {b"t", b"f"}:
            self._store(rows, node, path, pc.equal(texts, "true") if node.scalar == BOOL else texts, BOOL)
        elif starts <= _NUMBER_STARTS:
            self._store(rows, node, path, *_numbers(texts, node.scalar))
        elif starts == {b'"'} and not self._marked and not _holds(texts, "\\"):
            self._store(rows, node, path, pc.binary_slice(texts.view(pa.binary()), 1, -1).view(pa.string()), TEXT)
        else:
            values = self.parser.apply("j ->> '$'", texts)
            if self._marked:
                values = pc.replace_substring(restored(values), EXACT_MARK, "")
            self._store(rows, node, path, values, TEXT)

    def _store(self, rows: _Rows, node: Node, path: Path, values: pa.Array, kind: Type) -> None:
        if column := self.catalogue.column(rows.table, path, node.scalar or kind, inferred=node.is_free):
            rows.columns[column.name] = values
        else:
            self._leave(path, f"as a table has at most {MAX_COLUMNS:,} columns")

    def _as_sent(self, texts: pa.Array) -> pa.Array:
        return restored(texts) if self._marked else texts

    def _reject(self, rows: _Rows, wrong: pa.Array, name: str) -> None:
        self._rejects = dict.fromkeys(rows.item.filter(wrong).to_pylist(), f"invalid_{name}") | self._rejects

    def _leave(self, path: Path, reason: str) -> None:
        self._left_in_raw.setdefault(reason, set()).add(json_path(path))


def content_hashes(items: pa.Array) -> pa.Array:
    """The SHA-256 of each item's compact text with its keys in order. Any thread may call it."""
    hashes, is_marked = [], _holds(items, EXACT_MARK[0])
    with closing(Parser()) as parser:
        for texts in parser.stream("json_normalize(j)", items):
            # hashlib uses the processor's SHA instructions, which makes it several times as fast as DuckDB's sha256.
            contents = (restored(texts) if is_marked else texts).view(pa.binary()).to_pylist()
            hashes += [sha256(content).hexdigest() for content in contents]
    return pa.array(hashes, pa.string())


def _holds(texts: pa.Array, character: str) -> bool:
    """A quick look at all of the array's bytes. It may err only by saying yes."""
    pattern = "".join(f"\\x{byte:02x}" for byte in character.encode("utf-8"))
    return bool(pc.match_substring_regex(one_value(texts.buffers()[2] or b""), pattern)[0].as_py())


def _numbers(texts: pa.Array, declared: Type | None) -> tuple[pa.Array, Type]:
    """JSON numbers, as integers where that is certainly right, and the narrowest type that holds them."""
    if declared not in (None, INT, BIGINT):
        return texts, TEXT
    with suppress(pa.ArrowInvalid):
        texts[:64].cast(pa.int64())  # Arrow goes on after a failure, and each one is slow.
        whole = texts.cast(pa.int64())
        least, most = pc.min_max(whole).as_py().values()
        return whole, INT if least >= -(2**31) and most < 2**31 else BIGINT
    beyond_float = pc.any(
        pc.match_substring_regex(texts, r"^-?\d{16,}$|[eE]\+?(30[89]|3[1-9]\d|[4-9]\d\d|\d{4,})$")
    ).as_py()
    return texts, TEXT if beyond_float else FLOAT
