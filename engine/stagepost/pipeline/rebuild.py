"""Fills the store from a target's tables: for a staging area that was lost or is behind, and for adopted tables."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from uuid import uuid4

from stagepost.contract.model import TableSpec
from stagepost.core.clock import now_after
from stagepost.core.errors import StagepostError
from stagepost.core.names import ROW, identifier, string
from stagepost.core.schema import Column, Layout, find_column
from stagepost.pipeline.run import Run
from stagepost.sources.base import Read, Source
from stagepost.sources.database import open_database
from stagepost.staging.adopt import adopt_child, adopt_rows
from stagepost.staging.convert import convert
from stagepost.staging.landing import Landing
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace
from stagepost.targets.publisher import Found


def rebuild(run: Run, work: Workspace, state: State, found: Found, layouts: tuple[Layout, ...] = ()) -> State:
    """Commits the target's contents as the store's next batch, under the id that the target has for them."""
    marker = found.marker
    layouts = layouts or (marker.layouts if marker else ())
    _refuse_unrecognisable(run, layouts[0], found)
    batch = state.batch + 1
    # Only a table with history has its earlier versions in the target. Those of any other stay in the store.
    keeps_own = layouts[0].load != "incremental" and state.layouts == layouts
    rebuilt = replace(
        state if keeps_own else State(state.name),
        layouts=layouts,
        batch=batch,
        base=batch,
        batch_id=marker.batch_id if marker and marker.batch_id else uuid4().hex,
        stamp=marker.stamp if marker and marker.stamp else now_after(state.stamp),
        displaced=(*marker.displaced, marker.store_id) if marker else (),
        signature="",
        identity=marker.identity if marker else "",
        version=None,
        schema_changes=(),
        memory=state.memory if keeps_own and state.memory else _names_in_json(run, layouts),
        after=tuple(dict.fromkeys(link.table for link in layouts[0].references)),
    )
    work.set(batch=batch, run_id=run.id, stamp=string(rebuilt.stamp))
    with target_as_source(run) as source:
        landing = read_target(run, work, source, layouts[0], layouts[0].columns + layouts[0].stamps)
        rebuilt = adopt_rows(work, replace(rebuilt, row_bytes=landing.row_bytes))
        for child in layouts[1:]:
            if read_target(run, work, source, child, child.columns + child.stamps).rows:
                rebuilt = adopt_child(work, rebuilt, child)
    if marker and run.publisher.look(state.name).marker != marker:
        raise StagepostError(f"Another run wrote {state.name} in the target while it was being read. Run it again.")
    run.store.commit(rebuilt, run.id)
    return rebuilt


def _refuse_unrecognisable(run: Run, layout: Layout, found: Found) -> None:
    """An appended row is known by all of its values, so one that comes back without some would be loaded again."""
    if layout.load != "append" or found.ours or not found.table:
        return
    spec = run.contract.spec.tables.get(layout.name, TableSpec.model_construct()).under(run.contract.spec.defaults)
    reads_all = not spec.columns or spec.other_columns == "keep"
    wanted = (one.name for one in layout.columns if one.compared and (reads_all or one.name in spec.columns))
    if lacking := [name for name in wanted if not find_column(found.table.columns, run.publisher.target.name(name))]:
        raise StagepostError(
            f"The target's {layout.name} lacks {', '.join(lacking)}, so its rows cannot be matched with the source's "
            "and would be added again. List under `columns` only those that it has, and run this again."
        )


def _names_in_json(run: Run, layouts: tuple[Layout, ...]) -> dict[str, object] | None:
    """Which place in the JSON each name stands for. Given out afresh, two names that clashed could change places."""
    root = layouts[0]
    if not any(column.path for column in root.columns):
        return None
    from stagepost.sources.unpack.catalogue import TABLES

    spec = run.contract.spec.tables.get(root.name)
    renamed = {name: column.from_ for name, column in spec.columns.items()} if spec else {}
    names = {child.path: {one.path: one.name for one in child.columns if one.path} for child in layouts[1:]}
    names["$"] = {one.path: renamed.get(one.name) or one.name for one in root.columns if one.path}
    names[TABLES] = {child.path: child.name for child in layouts[1:]}
    return {"shape": {"names": names}}


@contextmanager
def target_as_source(run: Run) -> Iterator[Source]:
    with closing(open_database(run.publisher.target.address, run.contract.project)) as source:
        yield source


def read_target(run: Run, work: Workspace, source: Source, layout: Layout, columns: Sequence[Column]) -> Landing:
    """Defines `target_rows`: the table's rows as `columns`, with ROW and `_sp_unreadable`."""
    target = run.publisher.target
    landing = Landing(work.scratch, 1_000_000, run.landing_bytes)
    table = source.describe(layout.name, TableSpec.model_construct(from_=str(target.table(layout.name))))
    held = {
        column.name: one.name for column in columns if (one := find_column(table.columns, target.name(column.name)))
    }
    source.read(table, Read(tuple(held.values()), landing.chunksize, run.options.stop), landing)
    types = landing.define(work, "target_raw", held.values())
    values = {
        column.name: convert(f"raw.{identifier(name)}", types.get(name, "NULL"), column.type)
        for column in columns
        for name in [held.get(column.name, "")]
    }
    lost = " OR ".join(f"(raw.{identifier(held[name])} IS NOT NULL AND ({values[name]}) IS NULL)" for name in held)
    typed = ", ".join(f"{value} AS {identifier(name)}" for name, value in values.items())
    work.view("target_rows", f"SELECT {typed}, {ROW}, {lost} AS _sp_unreadable FROM target_raw AS raw")
    return landing
