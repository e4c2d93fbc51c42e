"""Unpacks stored raw_json a second time, from the tables' own description, with the source offline."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa

from stagepost.contract.api import EndpointOptions
from stagepost.core.schema import Layout
from stagepost.sources.unpack.catalogue import TABLES, Catalogue
from stagepost.sources.unpack.document import prepared
from stagepost.sources.unpack.shape import Node, Path, json_path, parse_path
from stagepost.sources.unpack.unpacker import Unpacker


def unpack_again(
    layouts: Sequence[Layout], raw_json: pa.Array, memory: Mapping[str, Any] | None
) -> tuple[pa.Table, dict[str, pa.Table]]:
    """The rows for `Sink.land`. The first layout has the source's own columns and key; no text is null."""
    kept_as = (memory or {}).get("shape", {}).get("kept_as", {})
    root = Node()
    names: dict[str, dict[str, str]] = {TABLES: {layout.path: layout.name for layout in layouts[1:]}}
    for layout in layouts:
        _reach(root, parse_path(layout.path))
        columns = [column for column in layout.columns if column.path]
        names[layout.path or json_path(())] = {column.path: column.name for column in columns}
        for column in columns:
            _reach(root, parse_path(column.path)).scalar = column.type
    for place, choice in kept_as.items():
        if choice in ("translations", "columns"):
            node = _reach(root, parse_path(place))
            node.fields, node.translated = node.fields or {}, choice == "translations"
    unpacker = Unpacker(
        Catalogue(layouts[0].name, root, layouts[0].key, EndpointOptions.model_construct(), {"names": names})
    )
    with closing(unpacker.parser):
        listed = f"[{','.join(raw_json.to_pylist())}]".encode()
        items = unpacker.parser.elements(pa.array([prepared(listed)], pa.string())).flatten()
        return unpacker.unpack(items.fill_null("null"))


def _reach(node: Node, path: Path) -> Node:
    for key in path:
        if key is None:
            node.element = node.element or Node()
            node = node.element
        else:
            node.fields = node.fields or {}
            node = node.fields.setdefault(key, Node())
    return node
