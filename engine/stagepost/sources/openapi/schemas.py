"""Merges a schema with all of its variants, and lays it out as the shape of an item."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from stagepost.core.errors import ContractError
from stagepost.core.types import BIGINT, BOOL, DATE, FLOAT, INT, JSON, TEXT, TIMESTAMPTZ, UUID, Type
from stagepost.sources.openapi.spec_file import Object, SpecFile, as_list, as_object, as_text
from stagepost.sources.unpack.shape import Node, translation_field

MAX_PLACES = 100_000
_PLAIN = {"string": TEXT, "integer": BIGINT, "number": FLOAT, "boolean": BOOL}
_FORMATTED = {
    ("integer", "int32"): INT,
    ("string", "date"): DATE,
    ("string", "date-time"): TIMESTAMPTZ,
    ("string", "uuid"): UUID,
}
_LOCALE = re.compile(r"[a-z]{2,3}[_-][A-Z]{2}")


@dataclass
class Merged:
    """Everything that any variant of a schema allows."""

    scalars: set[Type] = field(default_factory=set)
    properties: dict[str, list[Object]] = field(default_factory=dict)
    others: list[Object] = field(default_factory=list)
    elements: list[Object] = field(default_factory=list)
    is_array: bool = False
    is_object: bool = False
    locales: list[str] = field(default_factory=list)
    """Those in a map's example, whose columns exist before any data does."""

    @property
    def scalar(self) -> Type | None:
        if len(self.scalars) < 2:
            return next(iter(self.scalars), None)
        if self.scalars <= {INT, BIGINT, FLOAT}:
            return FLOAT if FLOAT in self.scalars else BIGINT
        return TEXT


class Schemas:
    def __init__(self, spec: SpecFile) -> None:
        self.spec = spec
        self._merged: dict[tuple[int, ...], tuple[Sequence[Object], Merged]] = {}

    def merge(self, schemas: Sequence[Object]) -> Merged:
        key = tuple(map(id, schemas))
        if key not in self._merged:
            merged = Merged()
            for part in self._parts(schemas):
                _add(merged, part)
            # The schemas are held too, so that no other object can come to have their ids.
            self._merged[key] = schemas, merged
        return self._merged[key][1]

    def shape(self, schemas: Sequence[Object], max_depth: int, label: str) -> Node:
        """The places in an item. A schema that contains itself is unrolled down to `max_depth`."""
        places = 0

        def lay_out(schemas: Sequence[Object], room: int) -> Node:
            nonlocal places
            places += 1
            if places > MAX_PLACES:
                raise ContractError(f"{label} has over {MAX_PLACES:,} fields at depth {max_depth}. Lower `max_depth`.")
            merged = self.merge(schemas)
            has_fields = bool(merged.properties or merged.others)
            if not (has_fields or merged.is_array):
                return Node(merged.scalar if merged.scalar and not merged.is_object else JSON)
            if room < 0:
                return Node(JSON)
            node = Node(merged.scalar)
            if has_fields:
                node.fields = {key: lay_out(parts, room - 1) for key, parts in merged.properties.items()}
            if merged.others:
                node.other = lay_out(merged.others, room - 1)
                node.fields = dict.fromkeys(merged.locales, node.other) | (node.fields or {})
            if merged.is_array:
                element = self.merge(merged.elements)
                if not has_fields and (value := translation_field(element.properties)):
                    node.fields, node.other, node.translated = {}, lay_out(element.properties[value], room - 1), True
                else:
                    node.element = lay_out(merged.elements, room - element.is_array)
            return node

        return lay_out(schemas, max_depth)

    def _parts(self, schemas: Sequence[Object]) -> Iterator[Object]:
        """The schemas, what they extend, and their variants. Extending a base does not bring in its other heirs."""
        waiting = [(schema, True) for schema in reversed(schemas)]
        seen: set[tuple[int, bool]] = set()
        while waiting:
            schema, with_heirs = waiting.pop()
            if (id(schema), with_heirs) in seen:
                continue
            if (id(schema), not with_heirs) not in seen:
                yield schema
            seen.add((id(schema), with_heirs))
            found = [(as_object(base), with_heirs and _only_wraps(schema)) for base in as_list(schema.get("allOf"))]
            if isinstance(schema.get("$ref"), str):
                found.append((self.spec.target(schema["$ref"]), with_heirs))
            found += [(variant, True) for variant in _variants(schema)]
            if with_heirs:
                found += [(heir, True) for heir in self._mapped(schema) + self._heirs.get(id(schema), [])]
            waiting += reversed(found)

    def _mapped(self, schema: Object) -> list[Object]:
        names = map(as_text, as_object(as_object(schema.get("discriminator")).get("mapping")).values())
        return [self.spec.target(name) if "#" in name else as_object(self._named.get(name)) for name in names]

    @cached_property
    def _named(self) -> Object:
        root = self.spec.root
        return as_object(root.get("definitions")) | as_object(as_object(root.get("components")).get("schemas"))

    @cached_property
    def _heirs(self) -> dict[int, list[Object]]:
        """The schemas that extend each schema, in the families that have a discriminator."""
        named = {name: as_object(schema) for name, schema in self._named.items()}
        extending: dict[int, list[Object]] = {}
        for schema in named.values():
            for base in as_list(schema.get("allOf")):
                name = as_text(as_object(base).get("$ref")).rpartition("/")[2]
                if name in named:
                    extending.setdefault(id(named[name]), []).append(schema)
        heirs: dict[int, list[Object]] = {}
        waiting = [schema for schema in named.values() if "discriminator" in schema]
        while waiting:
            if id(schema := waiting.pop()) not in heirs:
                heirs[id(schema)] = extending.get(id(schema), [])
                waiting += heirs[id(schema)]
        return heirs


def _only_wraps(schema: Object) -> bool:
    """Whether `allOf` is there only so that a reference can have a description or be nullable."""
    return len(as_list(schema.get("allOf"))) == 1 and not {"properties", "type", "required"} & schema.keys()


def _variants(schema: Object) -> list[Object]:
    variants = [*as_list(schema.get("oneOf")), *as_list(schema.get("anyOf")), schema.get("then"), schema.get("else")]
    if "type" not in schema:
        # OpenAPI 2 has no oneOf, and converters write it as a list of `items` with no type.
        variants += as_list(schema.get("items"))
    return [variant for variant in variants if isinstance(variant, dict)]


def _add(merged: Merged, schema: Object) -> None:
    kinds = {as_text(kind) for kind in as_list(schema.get("type")) or [schema.get("type")]}
    form = as_text(schema.get("format"))
    merged.scalars |= {_FORMATTED.get((kind, form), _PLAIN[kind]) for kind in kinds & _PLAIN.keys()}
    if kinds == {""} and not merged.scalars and ("enum" in schema or "const" in schema):
        merged.scalars.add(TEXT)
    merged.is_object |= "object" in kinds
    for name, part in as_object(schema.get("properties")).items():
        merged.properties.setdefault(name, []).append(as_object(part))
    others = [schema.get("additionalProperties"), *as_object(schema.get("patternProperties")).values()]
    if described := list(filter(None, map(as_object, others))):
        merged.others += described
        merged.locales += filter(_LOCALE.fullmatch, as_object(schema.get("example")))
    items = schema.get("items")
    if "array" in kinds or (kinds == {""} and isinstance(items, dict)):
        merged.is_array = True
        merged.elements += filter(None, map(as_object, [items, *as_list(items), *as_list(schema.get("prefixItems"))]))
