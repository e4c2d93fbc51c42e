"""Finds the field that identifies an item."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from stagepost.contract.api import EndpointOptions
from stagepost.sources.unpack.catalogue import BY_CONTENT, Catalogue
from stagepost.sources.unpack.shape import Node, snake_case
from stagepost.sources.unpack.unpacker import Unpacker

NO_KEY = "The items have no known key, so they are told apart by content, and a changed item is a new one. Set `key`."


def likely_key(catalogue: Catalogue, also: Sequence[str] = ()) -> tuple[str, ...]:
    """The column of the first field that is named as keys are, or else as in `also`; failing that, the content."""
    noun = catalogue.items.name.rpartition("_")[2].removesuffix("s")
    columns = {path[0]: column.name for path, column in catalogue.items.columns.items() if len(path) == 1 and path[0]}
    for wanted in ("uuid", "id", "guid", f"{noun}_id", *map(snake_case, also)):
        fields = sorted((key for key in columns if snake_case(key) == wanted), key=lambda key: key != wanted)
        if fields:
            return (columns[fields[0]],)
    return BY_CONTENT


def shape_of_sample(
    name: str, items: pa.Array, key: Sequence[str], options: EndpointOptions, also: Sequence[str] = (), *, sure: bool
) -> Catalogue:
    """The tables that some items suggest. Unless `sure`, a field is taken for the key only if it tells them apart."""
    catalogue = Catalogue(name, Node.free(options.max_depth), (), options, None)
    unpacker = Unpacker(catalogue)
    try:
        rows = unpacker.unpack(items)[0] if len(items) else None
        found = catalogue.key_columns(key) if key else likely_key(catalogue, also)
        if rows and not key and not sure and found != BY_CONTENT:
            distinct = found[0] in rows.column_names and pc.count_distinct(rows[found[0]], mode="all").as_py() == len(
                rows
            )
            found = found if distinct else BY_CONTENT
        unpacker.catalogue = Catalogue(name, catalogue.root, found, options, None)
        if rows:
            unpacker.unpack(items)
    finally:
        unpacker.parser.close()
    return unpacker.catalogue
