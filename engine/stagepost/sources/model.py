"""A model's SELECT over the staging area, as the source of a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from stagepost.contract.model import TableSpec
from stagepost.core import types
from stagepost.core.batches import BATCH_BYTES, BATCH_ROWS
from stagepost.core.errors import StagepostError, StoppedError
from stagepost.core.names import digest, identifier, suggestion
from stagepost.core.schema import Column, Layout
from stagepost.core.types import Type
from stagepost.sources.base import Ending, Read, Sink, Source, SourceTable
from stagepost.staging.convert import as_text
from stagepost.staging.models import Model
from stagepost.staging.models_catalog import catalog, relation, running
from stagepost.staging.state import State
from stagepost.staging.store import Store

_TYPES = {
    types.BOOL: ("boolean",),
    types.SMALLINT: ("tinyint", "utinyint", "smallint"),
    types.INT: ("usmallint", "integer"),
    # Every sum of whole numbers is a hugeint. One that is beyond bigint is rejected, not cut.
    types.BIGINT: ("uinteger", "bigint", "hugeint"),
    Type("decimal", 20): ("ubigint",),
    types.FLOAT: ("float", "double"),
    types.DATE: ("date",),
    types.TIME: ("time",),
    types.TIMESTAMP: ("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"),
    types.TIMESTAMPTZ: ("timestamp with time zone",),
    types.UUID: ("uuid",),
    types.BINARY: ("blob",),
    types.JSON: ("list", "array", "struct", "map", "json"),
}


class ModelSource(Source):
    identity = "model"

    def __init__(self, store: Store, model: Model, owners: Sequence[str]) -> None:
        """`owners` are the contract's tables and models. The store may hold others, which are no longer kept up."""
        self.store, self.model, self.owners = store, model, owners

    def describe(self, name: str, spec: TableSpec) -> SourceTable:
        inputs = self._inputs()
        with self._rows(Event()) as rows:
            columns = tuple(Column(name, _logical(kind)) for name, kind in zip(rows.columns, rows.types, strict=True))
        macros = [path.read_bytes() for path in sorted((self.store.contract.project / "sql" / "macros").glob("*.sql"))]
        kinds_read = {"versions", "ends"} | {schema for schema, _ in self.model.select.tables}
        files = [[file.sha256 for file in state.files if file.kind in kinds_read] for state, _ in inputs]
        version = digest(repr((self.model.select.sql, macros, [layout for _, layout in inputs], files)), 32)
        return SourceTable(
            self.model.label,
            columns,
            default_load="truncate",
            guarded=False,
            version=None if self.model.select.volatile else version,
        )

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        row_bytes = sum(state.row_bytes for state, _ in self._inputs())
        size = max(1, min(request.chunksize, BATCH_ROWS, BATCH_BYTES // max(row_bytes, 1)))
        with self._rows(request.stop) as rows:
            values = (_value(column, str(has)) for column, has in zip(table.columns, rows.types, strict=True))
            with rows.project(", ".join(values)).to_arrow_reader(size) as batches:
                for batch in batches:
                    if request.stop.is_set():
                        raise StoppedError
                    sink.land(pa.table(batch))
        return Ending()

    def _inputs(self) -> list[tuple[State, Layout]]:
        inputs = {}
        for _, name in self.model.select.tables:
            found = self.store.find(name)
            if not found or found[0].name not in self.owners:
                if name.casefold() in map(str.casefold, self.owners):
                    raise StagepostError(
                        f"{self.model.label} reads {name}, which has never been loaded. Load it first."
                    )
                raise StagepostError(unknown_table(self.model, name, self.owners))
            inputs[found[1].name] = found
        return list(inputs.values())

    @contextmanager
    def _rows(self, stop: Event) -> Iterator[duckdb.DuckDBPyRelation]:
        with catalog(self.store, self._inputs()) as db, running(db, self.model.label, stop):
            yield relation(db, self.model.select.sql)


def unknown_table(model: Model, name: str, known: Sequence[str]) -> str:
    advice = suggestion(name.rpartition(".")[2], known) or " A model reads the contract's tables and other models."
    return f"{model.label}: there is no table '{name}'.{advice}"


def _logical(kind: DuckDBPyType) -> Type:
    name = "json" if str(kind) == "JSON" else kind.id
    if name == "decimal":
        return Type.parse(str(kind))
    return next((logical for logical, names in _TYPES.items() if name in names), types.TEXT)


def _value(column: Column, has: str) -> str:
    """What Arrow has no exact type for travels as text."""
    name = identifier(column.name)
    if has == "HUGEINT" or column.type.is_text:
        return f"{as_text(name, has)} AS {name}"
    return name
