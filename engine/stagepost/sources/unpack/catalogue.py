"""Gives each place in an item its table and column, and keeps those names the same from run to run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from stagepost.contract.api import EndpointOptions
from stagepost.core.errors import ContractError
from stagepost.core.names import CURRENT, EXPIRED, FIRST_SEEN, INGESTED, LAST_SEEN, digest, suggestion
from stagepost.core.schema import Column, Layout
from stagepost.core.types import BIGINT, INT, JSON, TEXT, Type
from stagepost.sources.base import SourceTable
from stagepost.sources.unpack.shape import Node, Path, json_path, parse_path, snake_case, unclaimed

RAW_JSON = "raw_json"
HASH = "hash"
ORD = "ord"
OCCURRENCE = "occurrence"
BY_CONTENT = (HASH, OCCURRENCE)
"""The key of items that have none of their own."""
MAX_COLUMNS = 1_000
MAX_TABLES = 2_000

TABLES = "tables"
_RAW_COLUMN = Column(RAW_JSON, JSON, compared=False)
_ITEM_COLUMNS = (RAW_JSON, HASH, FIRST_SEEN, LAST_SEEN, INGESTED, EXPIRED, CURRENT)
_word = cache(snake_case)


@dataclass(eq=False)
class Table:
    name: str
    path: Path
    parent: "Table | None" = None
    key: tuple[str, ...] = ()
    columns: dict[Path, Column] = field(default_factory=dict)


class Catalogue:
    """The tables of one endpoint or set of files. It starts as the spec describes them, and grows with the data."""

    def __init__(
        self, name: str, root: Node, key: Sequence[str], options: EndpointOptions, memory: Mapping[str, Any] | None
    ) -> None:
        memory = memory or {}
        self.root = root
        self.options = options
        self.by_content = tuple(key) == BY_CONTENT
        self.items = Table(name, (), key=tuple(key))
        self.tables: dict[Path, Table] = {(): self.items}
        self.notes: list[str] = []
        # Only names that can't be worked out again are kept in full: those from the data, and those that clashed.
        self._names: dict[str, dict[str, str]] = {scope: dict(of) for scope, of in memory.get("names", {}).items()}
        self._types: dict[str, str] = dict(memory.get("types", {}))
        self.kept_as: dict[str, str] = dict(memory.get("kept_as", {}))
        """Choices that the first data made about a place, which later data must follow."""
        self._taken = {scope: set(names.values()) for scope, names in self._names.items()}
        self._scope("$").update(_ITEM_COLUMNS, BY_CONTENT if self.by_content else ())
        self._scope(TABLES).add(name)
        self._described_before = set(memory.get("described", "").split())
        # With no spec, the depth alone says which places are unpacked.
        self._described = [f"depth{root.room}"] if root.is_free else []
        self._describe(self.items, root)
        if not root.is_free and self._described_before.difference(self._described):
            self.notes.append(
                "Less is unpacked than in the last run, as the spec or `max_depth` has changed. An item that is "
                "written again loses the columns and child rows that fell away. Their values stay in raw_json."
            )
        # The key is among these, and must keep its type even in a run that meets no item.
        for place, known in self._names.get("$", {}).items() if root.is_free else ():
            if kind := self._types.get(place):
                self.items.columns[parse_path(place)] = Column(known, Type.parse(kind), path=place)

    @property
    def memory(self) -> dict[str, Any]:
        described = " ".join(self._described)
        return {"names": self._names, "types": self._types, "kept_as": self.kept_as, "described": described}

    @property
    def is_reshaped(self) -> bool:
        """Whether the spec or `max_depth` describes other places than in the last run."""
        return bool(self._described_before) and self._described_before != set(self._described)

    def column(self, table: Table, path: Path, kind: Type | None, *, inferred: bool) -> Column | None:
        """The column for a value of this type, added or widened if need be; None where the table is full."""
        column = table.columns.get(path)
        if column is None:
            if len(table.columns) >= MAX_COLUMNS:
                return None
            name = self._claim(json_path(table.path), path, self._plain_name(table, path), keep=True)
            column = Column(name, kind or TEXT, path=json_path(path))
        if inferred:
            column = replace(column, type=self._widened(table, column, kind))
        table.columns[path] = column
        return column

    def child(self, parent: Table, path: Path, *, keep: bool = True) -> Table | None:
        """The table for the elements at `path`; None where there are too many tables."""
        if path not in self.tables and len(self.tables) < MAX_TABLES:
            plain = parent.name + self.options.array_table_separator + self._plain_name(parent, path[:-1])
            key = (*(f"{parent.name}_{name}" for name in parent.key), ORD)
            self.tables[path] = Table(self._claim(TABLES, path, plain, keep=keep), path, parent, key)
            self._scope(json_path(path)).update(key, (RAW_JSON, INGESTED))
        return self.tables.get(path)

    def key_columns(self, wanted: Sequence[str]) -> tuple[str, ...]:
        """The columns that a key names, whether by their own names or by those of their fields."""
        columns = self.items.columns
        known = {".".join(map(str, path)): column.name for path, column in columns.items()}
        known |= {column.name: column.name for column in columns.values()}
        known |= {name: name for name in BY_CONTENT if name not in known}
        for name in wanted:
            if columns and name not in known:
                raise ContractError(
                    f"{self.items.name}: the items have no field '{name}' for a key.{suggestion(name, known)}"
                )
        return tuple(known.get(name) or snake_case(name) for name in wanted)

    def source_table(self, origin: str) -> SourceTable:
        """The shape as it stands. A column that has only ever been null is text from here on."""
        own = [*self.items.columns.values(), _RAW_COLUMN, Column(HASH, Type("varchar", 64))]
        own += [Column(OCCURRENCE, INT)] if self.by_content else []
        by_name = {column.name: column for column in own}
        keys = {(): [by_name.pop(name, Column(name, TEXT)) for name in self.items.key]}
        inherited: dict[Path, list[Column]] = dict(keys.items())
        children = []
        for table in self.tables.values():
            if table.parent:
                types = [*(column.type for column in inherited[table.parent.path]), INT]
                key = inherited[table.path] = [
                    Column(*pair, required=True) for pair in zip(table.key, types, strict=True)
                ]
                children.append(
                    Layout(
                        table.name,
                        (*key, *table.columns.values(), _RAW_COLUMN),
                        table.key,
                        parent=table.parent.name,
                        indexed=self.options.create_indexes,
                        path=json_path(table.path),
                    )
                )
        return SourceTable(
            origin,
            (*keys[()], *by_name.values()),
            self.items.key,
            default_load="upsert",
            children=tuple(children),
            sightings=True,
            indexed=self.options.create_indexes,
        )

    def settle(self) -> None:
        """Fixes the type of each column that has held nothing but null, since the target now gets it as text."""
        self._types = {path: kind or str(TEXT) for path, kind in self._types.items()}

    def _describe(self, table: Table, node: Node) -> None:
        places = [(path, found, digest(repr(path), 7)) for path, found in _places(node, table.path)]
        self._described += [mark for _, _, mark in places]
        scope, columns = json_path(table.path), {}
        # A field that a new version of the spec brings must not take the name of an older one.
        for path, found, _ in sorted(places, key=lambda place: place[2] not in self._described_before):
            if found.scalar:
                name = self._claim(scope, path, self._plain_name(table, path), keep=False)
                columns[path] = Column(name, found.scalar, path=json_path(path))
            if found.element and not self.child(table, (*path, None), keep=False):
                raise ContractError(f"{self.items.name} would have over {MAX_TABLES:,} tables. Lower `max_depth`.")
        if len(columns) > MAX_COLUMNS:
            raise ContractError(f"{table.name} would have over {MAX_COLUMNS:,} columns. Lower `max_depth`.")
        table.columns = {path: columns[path] for path, _, _ in places if path in columns}
        for path, found, _ in places:
            if found.element:
                self._describe(self.tables[*path, None], found.element)

    def _plain_name(self, table: Table, path: Path) -> str:
        return self.options.prefix_separator.join(_word(key or "") for key in path[len(table.path) :]) or "value"

    def _scope(self, scope: str) -> set[str]:
        return self._taken.setdefault(scope, set())

    def _claim(self, scope: str, path: Path, plain: str, *, keep: bool) -> str:
        if scope in self._names and (known := self._names[scope].get(json_path(path))):
            return known
        name = unclaimed(plain, self._scope(scope))
        self._scope(scope).add(name)
        if keep or name != plain:
            self._names.setdefault(scope, {})[json_path(path)] = name
        if name != plain:
            self.notes.append(f"{json_path(path)} is named {name}, since {plain} is taken.")
        return name

    def _widened(self, table: Table, column: Column, kind: Type | None) -> Type:
        before = Type.parse(self._types[column.path]) if self._types.get(column.path) else None
        if kind == INT and column.name in table.key:
            kind = BIGINT  # A key is copied into every child table, where it is costly to widen.
        if before and kind:
            kind = before if before.holds(kind) else kind if kind.holds(before) else TEXT
            if kind == TEXT != before:
                self.notes.append(f"{table.name}.{column.name} was widened from {before} to text to hold every value.")
        kind = kind or before
        self._types[column.path] = str(kind or "")
        return kind or TEXT


def _places(node: Node, path: Path) -> Iterator[tuple[Path, Node]]:
    """The places that make up one table's row."""
    yield path, node
    for key, child in (node.fields or {}).items():
        yield from _places(child, (*path, key))
