"""The store's raw rows as a source, so that today's rules can run over them with the real source offline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from stagepost.contract.model import TableSpec
from stagepost.core.errors import StagepostError, StoppedError
from stagepost.core.names import FILE, INGESTED, LINE, MARK, READ_IN, ROW, counted, identifier
from stagepost.core.schema import Column, Layout
from stagepost.sources.base import Ending, Read, Sink, Source, SourceTable
from stagepost.staging.raw import RawRows
from stagepost.staging.state import State
from stagepost.staging.store import Store
from stagepost.staging.workspace import Workspace


class StoredSource(Source):
    identity = "the store"

    def __init__(self, store: Store, today: Sequence[Column] = ()) -> None:
        """`today` are the columns that the table's real source has, where it has been asked."""
        self.store, self._today = store, today

    def find_tables(self, listed: Mapping[str, TableSpec]) -> dict[str, TableSpec]:
        by_folded = {name.casefold(): spec for name, spec in listed.items()}
        by_origin = {spec.from_: spec for spec in listed.values()}
        source = self.store.contract.spec.source
        finds_tables = source.include or source.paths or source.discover
        found = {}
        for name, state in self.store.states.items():
            spec = by_folded.get(name.casefold()) or by_origin.get(state.origin.name)
            # A table that was taken out of the contract has lost its types and cleaners there, so it is left alone.
            if not state.is_model and (spec or finds_tables or state.origin.is_from_python):
                found[name] = spec or TableSpec.model_construct()
        if not found:
            raise StagepostError(
                f"None of the contract's tables is staged. Run `stagepost ingest {self.store.contract.name}`."
            )
        return found

    def describe(self, name: str, spec: TableSpec) -> SourceTable:
        state = self.store.state(name)
        if not state.origin.columns:
            raise StagepostError("Its rows came from the target, without their raw form. Run `stagepost ingest` first.")
        raw = RawRows(self.store, state, spec, self._today)
        origin, layout = raw.origin, state.layout
        # A database or JSON may have given the key and the load method. For any other file only the contract can.
        is_plain_file = origin.rejects_expected and not origin.is_json
        return SourceTable(
            origin.name,
            origin.columns,
            key=() if is_plain_file else tuple(dict(origin.inputs).get(name, name) for name in layout.key),
            default_load="upsert" if is_plain_file else layout.load if layout.key else "incremental",
            keyless_load="append" if is_plain_file else layout.load,
            children=_children(state),
            sightings=layout.sightings,
            indexed=layout.indexed,
            as_typed_by_people=origin.as_typed_by_people,
            rejects_expected=origin.rejects_expected,
            detail=raw,
        )

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        raw: RawRows = table.detail
        state = raw.state
        with Workspace(self.store, state.name) as work:
            work.view("held_rows", raw.held())
            names, telling = raw.names, raw.origin.telling
            digest = work.sql("merge/row_digest.sql", columns=telling)
            appends, keyed = state.layout.load == "append", bool(state.layout.key)
            work.view("all_rejects", raw.rejects(numbered=appends))
            if appends:
                work.table("held_rejects", work.sql("merge/held_rejects.sql", digest=digest, keyed=keyed))
            unknown = work.count(raw.unknown())
            # Bytes are stored in their escaped spelling, which a cast undoes.
            blobs = [
                identifier(one.name)
                for one in table.columns
                if one.type.kind == "binary" and one.name not in raw.origin.carried
            ]
            restored = ", ".join(f"coalesce(TRY_CAST({name} AS BLOB), encode({name})) AS {name}" for name in blobs)
            for rows in (
                work.sql("merge/held_raw.sql", columns=names, keyed=keyed, digest=state.stored("rejects") and digest),
                work.sql("merge/rejected_raw.sql", columns=names, appends=appends),
            ):
                select = f"SELECT * {f'REPLACE ({restored})' if blobs else ''} FROM (\n{rows}\n)"
                for batch in work.batches_in_order(select, state.row_bytes):
                    if request.stop.is_set():
                        raise StoppedError
                    _land(state, _each_once(pa.Table.from_batches([batch]), keyed), sink)
        note = f"{counted(unknown, 'row')} stayed unchanged, as the raw form that the source sent is not known."
        return Ending(complete=not unknown, memory=state.memory, notes=(note,) if unknown else ())


def _each_once(rows: pa.Table, keyed: bool) -> pa.Table:
    """With no key, a rejected row that loaded before is one row, and its held copy stands for it."""
    if keyed or MARK not in rows.column_names:
        return rows
    return rows.filter(rows[MARK].cast(pa.bool_())).drop_columns(MARK)


def _land(state: State, rows: pa.Table, sink: Sink) -> None:
    if not (state.origin.is_json and "raw_json" in rows.column_names):
        return sink.land(rows)
    from stagepost.sources.unpack.again import unpack_again

    inputs = dict(state.origin.inputs)
    root = replace(state.layout, columns=state.origin.columns, key=tuple(inputs[name] for name in state.layout.key))
    is_item = rows["raw_json"].is_valid()
    sink.land(rows.filter(pc.invert(is_item)))
    if (rows := rows.filter(is_item)).num_rows:
        items, children = unpack_again((root, *_children(state)), rows["raw_json"].combine_chunks(), state.memory)
        # Where a row stood, and which copy of an item with no key it is, cannot be told from its JSON.
        for name in {
            FILE,
            LINE,
            *{MARK, READ_IN}.intersection(rows.column_names),
            *(column.name for column in root.columns if column.name in root.key and not column.path),
        }:
            items = items.drop_columns([name] * (name in items.column_names)).append_column(name, rows[name])
        for at, name in enumerate(root.key):
            for child in (one for one in _children(state) if one.name in children):
                held = children[child.name]
                children[child.name] = held.drop_columns(child.key[at]).append_column(
                    child.key[at], items[name].take(held[ROW])
                )
        sink.land(items, children)
    return None


def _children(state: State) -> tuple[Layout, ...]:
    """The child tables as a source describes them, without the version that history adds to their keys."""
    return tuple(
        replace(child, key=tuple(part for part in child.key if part != INGESTED)) for child in state.layouts[1:]
    )
