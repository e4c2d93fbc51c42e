"""Turns the rows of a target table, in the view `target_rows`, into the store's files."""

from dataclasses import replace

from stagepost.core.errors import StagepostError
from stagepost.core.names import FIRST_SEEN, INGESTED, LAST_SEEN, identifier
from stagepost.core.schema import Layout
from stagepost.staging.sqlfiles import column_list
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace

NO_RAW_FORM = "0::BIGINT"
"""The line of a version whose raw form is not known: it came from a target, or was pruned."""
_STAMP = "getvariable('stamp')::TIMESTAMP"
_BATCH = "getvariable('batch')::INTEGER AS _sp_batch, getvariable('run_id')::BIGINT AS _sp_run"


def adopt_rows(work: Workspace, state: State) -> State:
    layout = state.layout
    _refuse_unreadable(work, layout)
    stamps = [stamp.name for stamp in layout.stamps]
    work.view("adopted", work.sql("merge/adopted_versions.sql", layout=layout, stamps=stamps))
    if layout.key:
        key = column_list(layout.key)
        unsound = f"count(*) > 1 OR {' OR '.join(f'{identifier(name)} IS NULL' for name in layout.key)}"
        if bad := work.count(f"SELECT {key} FROM adopted WHERE _sp_ended_at IS NULL GROUP BY ALL HAVING {unsound}"):
            raise StagepostError(
                f"In the target's {layout.name}, {bad:,} values of the key ({', '.join(layout.key)}) are empty or have "
                "several current rows. Mend them there, and run this again."
            )
    ends = f"SELECT _sp_id, {_BATCH}, _sp_ended_at AS _sp_at, _sp_deleted FROM adopted WHERE _sp_ended_at IS NOT NULL"
    if state.current_rows:
        work.open(state)
        ends += f" UNION ALL SELECT _sp_id, {_BATCH}, {_STAMP}, false FROM current_rows"
    files = [
        work.write(
            "versions",
            f"SELECT {column_list(layout.names)}, _sp_id, _sp_run, _sp_at, {NO_RAW_FORM} AS _sp_line FROM adopted",
        )
    ]
    files.append(work.write("ends", ends))
    if layout.sightings:
        seen = ", ".join(f"coalesce({name}, {_STAMP}) AS {name}" for name in (FIRST_SEEN, LAST_SEEN))
        files.append(work.write("sightings", f"SELECT {column_list(layout.key)}, {seen} FROM target_rows"))
    if len(state.layouts) > 1:
        work.table("adopted_items", f"SELECT {column_list(layout.key)}, _sp_id, _sp_run, _sp_at FROM adopted")
    kept = tuple(file for file in state.files if file.kind in ("versions", "ends"))
    current = work.count("FROM adopted WHERE _sp_ended_at IS NULL")
    return replace(state, files=kept + tuple(file for file in files if file.rows), current_rows=current)


def adopt_child(work: Workspace, state: State, child: Layout) -> State:
    _refuse_unreadable(work, child)
    pairs = [*zip(child.key, state.layout.key, strict=False), *([(INGESTED, "_sp_at")] if child.stamps else [])]
    joined = " AND ".join(f"target_rows.{identifier(own)} = items.{identifier(items)}" for own, items in pairs)
    columns = ", ".join(f"target_rows.{identifier(name)}" for name in child.names)
    select = f"SELECT {columns}, _sp_id, _sp_run, _sp_at FROM target_rows JOIN adopted_items AS items ON {joined}"
    return replace(state, files=(*state.files, work.write("versions", select, child.name)))


def _refuse_unreadable(work: Workspace, layout: Layout) -> None:
    if count := work.count("FROM target_rows WHERE _sp_unreadable"):
        raise StagepostError(
            f"{count:,} rows of the target's {layout.name} hold values that are not of their column's type, so they "
            "cannot be taken over unchanged. Mend them there, or declare a wider type under `columns`."
        )
