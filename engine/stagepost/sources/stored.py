"""The store's raw rows as a source, so that today's rules can run over them with the real source offline."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from stagepost.contract.model import TableSpec
from stagepost.core.errors import StagepostError, StoppedError
from stagepost.core.names import INGESTED, identifier
from stagepost.sources.base import Ending, Read, Sink, Source, SourceTable
from stagepost.staging.adopt import NO_RAW_FORM
from stagepost.staging.convert import convert
from stagepost.staging.state import State
from stagepost.staging.store import Store
from stagepost.staging.workspace import Workspace


class StoredSource(Source):
    identity = "the store"

    def __init__(self, store: Store) -> None:
        self.store = store

    def find_tables(self, listed: Mapping[str, TableSpec]) -> dict[str, TableSpec]:
        by_folded = {name.casefold(): spec for name, spec in listed.items()}
        by_origin = {spec.from_: spec for spec in listed.values()}
        return {
            name: by_folded.get(name.casefold()) or by_origin.get(state.origin.name) or TableSpec.model_construct()
            for name, state in self.store.states.items()
            if not state.is_model
        }

    def describe(self, name: str, spec: TableSpec) -> SourceTable:
        state = self.store.state(name)
        origin, layout = state.origin, state.layout
        if not origin.columns:
            raise StagepostError("Its rows came from the target, without their raw form. Run `stagepost ingest` first.")
        children = (
            replace(child, key=tuple(part for part in child.key if part != INGESTED)) for child in state.layouts[1:]
        )
        return SourceTable(
            origin.name,
            origin.columns,
            key=tuple(dict(origin.inputs).get(name, name) for name in layout.key),
            default_load=layout.load,
            keyless_load=layout.load,
            children=tuple(children),
            sightings=layout.sightings,
            indexed=layout.indexed,
            as_typed_by_people=origin.as_typed_by_people,
            rejects_expected=origin.rejects_expected,
            detail=state,
        )

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        state: State = table.detail
        relations = self.store.relations(state)
        with Workspace(self.store, state.name) as work:
            work.view("landed_versions", relations.landed())
            work.view("standing_rejects", relations.rejects())
            unknown = work.count(f"FROM landed_versions WHERE _sp_current AND _sp_line = {NO_RAW_FORM}")
            names = [column.name for column in table.columns]
            rows = work.sql("merge/latest_raw.sql", columns=names, key=_key(state))
            # Bytes are stored in their escaped spelling, which a cast undoes.
            blobs = [identifier(column.name) for column in table.columns if column.type.kind == "binary"]
            restored = ", ".join(f"coalesce(TRY_CAST({name} AS BLOB), encode({name})) AS {name}" for name in blobs)
            for batch in work.batches(
                f"SELECT * {f'REPLACE ({restored})' if blobs else ''} FROM (\n{rows}\n)", state.row_bytes
            ):
                if request.stop.is_set():
                    raise StoppedError
                _land(state, pa.Table.from_batches([batch]), sink)
        notes = (
            (f"{unknown:,} rows came from the target without their raw form, and stay as they are.",) if unknown else ()
        )
        return Ending(complete=not unknown, memory=state.memory, notes=notes)


def _key(state: State) -> list[str]:
    """Each key column of a raw row as text, in its type's own spelling where it can be read."""
    inputs, parts = dict(state.origin.inputs), []
    for name in (name for name in state.layout.key if name in inputs):
        raw = f"trim({identifier(inputs[name])})" if state.origin.as_typed_by_people else identifier(inputs[name])
        parts.append(f"coalesce(CAST({convert(raw, 'VARCHAR', state.layout.column(name).type)} AS VARCHAR), {raw})")
    return parts


def _land(state: State, rows: pa.Table, sink: Sink) -> None:
    sink.land(rows)
