"""The cursor index: the key and cursor of every source row that staging holds, to check a shortcut against."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

from stagepost.core.clock import now
from stagepost.core.names import MARK, ROW, identifier, string
from stagepost.core.schema import Column
from stagepost.staging.convert import convert
from stagepost.staging.design import Design
from stagepost.staging.landing import Landing
from stagepost.staging.relations import stored_types
from stagepost.staging.sqlfiles import column_list
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace

MAX_LATE_KEYS = 2000


@dataclass
class CursorIndex:
    work: Workspace
    design: Design
    cursor: Column
    is_stale: bool = True
    """Whether the stored index no longer describes the source."""
    _scanned: Mapping[str, str] | None = None

    @property
    def source_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(self.design.inputs[name] for name in self.design.layout.key), self.cursor.name]))

    @property
    def _key(self) -> str:
        return column_list(self.design.layout.key)

    def open(self, state: State | None) -> object:
        """Opens the index of `state`, or an empty one, and returns the value to read from."""
        layout = self.design.layout
        types = stored_types(layout, layout.key) | {"_sp_cursor": self.cursor.type.stored_as, MARK: "BIGINT"}
        relations = self.work.store.relations(state or State(layout.name))
        self.work.view("cursor_index", relations.read(relations.state.stored("cursor"), types))
        self._scanned, self.is_stale = None, state is None
        if state is None or state.cursor is None:
            return None
        self.work.set(since=f"CAST({string(state.cursor)} AS {self.cursor.type.stored_as})")
        return self.work.db.sql("SELECT getvariable('since')").to_arrow_table()[0][0].as_py()

    def note_read(self, landing: Landing) -> None:
        """Defines `just_read`; `not_read`, the rest of the index; and `present`, every key that the source has."""
        self._define(landing, "just_read")
        rest = f"FROM cursor_index ANTI JOIN just_read USING ({self._key})"
        self.work.view("not_read", f"{rest} SEMI JOIN scanned USING ({self._key})" if self._scanned else rest)
        others = "scanned" if self._scanned else "cursor_index"
        self.work.view("present", f"SELECT {self._key} FROM {others} UNION ALL SELECT {self._key} FROM just_read")

    def fingerprint(self) -> tuple[int, int]:
        """What the source's fingerprint is if the cursor missed nothing."""
        marks = f"SELECT {MARK} FROM not_read UNION ALL SELECT {MARK} FROM just_read"
        count, total = self.work.row(f"SELECT count(*), coalesce(sum({MARK}), 0) FROM ({marks})")
        return count, total

    def late_keys(self, scan: Landing, *, may_repeat: bool) -> dict[str, list[object]] | None:
        """Values of key columns that fetch the rows which the cursor missed; None if only reading all will."""
        layout = self.design.layout
        self._scanned = self._define(scan, "scanned")
        late = self.work.table("late", self.work.sql("merge/late_rows.sql", key=layout.key, may_repeat=may_repeat))
        self.is_stale |= bool(late) or scan.rows != self.work.count("FROM cursor_index")
        if not late:
            return {}
        # A value of another type may not be spelled as the source holds it.
        sources = [self.design.inputs[name] for name in layout.key]
        exact = [name for name in sources if self._scanned[name] == "VARCHAR" or "INT" in self._scanned[name]]
        if late > MAX_LATE_KEYS or not exact:
            return None
        rows = f"FROM scanned_raw SEMI JOIN late USING ({ROW})"
        found = self.work.row(f"SELECT {', '.join(f'list(DISTINCT {identifier(name)})' for name in exact)} {rows}")
        return dict(zip(exact, found, strict=True))

    def has_read_the_late(self) -> bool:
        same = [
            f"late.{name} IS NOT DISTINCT FROM just_read.{name}" for name in map(identifier, self.design.layout.key)
        ]
        return not self.work.count(f"FROM late ANTI JOIN just_read ON {' AND '.join(same)}")

    def write(self, state: State, *, rows_changed: bool) -> State:
        """The state with the index and the cursor that the rows just validated lead to."""
        moved = f"SELECT {self._key}, _sp_cursor FROM just_read EXCEPT SELECT {self._key}, _sp_cursor FROM cursor_index"
        if not (self.is_stale or rows_changed or self.work.count(moved)):
            return state
        file = self.work.write("cursor", self.work.sql("merge/cursor_index.sql", key=self.design.layout.key))
        state = replace(state, files=state.files_with("cursor", file))
        index = self.work.store.relations(state).read([file], {"_sp_cursor": self.cursor.type.stored_as})
        # One row stamped in the far future must not hold the cursor there. A day allows for any time zone.
        is_time = self.cursor.type.kind in ("date", "timestamp", "timestamptz")
        sane = f"WHERE _sp_cursor <= '{(now() + timedelta(days=2)).date()}'" if is_time else ""
        (highest,) = self.work.row(f"SELECT CAST(max(_sp_cursor) AS VARCHAR) FROM ({index}) {sane}")
        return replace(state, cursor=highest)

    def _define(self, landing: Landing, view: str) -> Mapping[str, str]:
        layout, inputs = self.design.layout, self.design.inputs
        types = landing.define(self.work, f"{view}_raw", self.source_columns)
        wanted = [(name, inputs[name], layout.column(name).type) for name in layout.key]
        wanted.append(("_sp_cursor", self.cursor.name, self.cursor.type))
        columns = [
            f"{convert(f'raw.{identifier(source)}', types[source], kind)} AS {identifier(name)}"
            for name, source, kind in wanted
        ]
        has_cursor = f"raw.{identifier(self.cursor.name)} IS NOT NULL AS _sp_has_cursor"
        self.work.view(view, f"SELECT {', '.join(columns)}, {has_cursor}, {MARK}, {ROW} FROM {view}_raw AS raw")
        return types
