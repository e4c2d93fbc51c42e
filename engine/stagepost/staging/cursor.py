"""The cursor index: the key and cursor of every source row that staging holds, to check a shortcut against.

It is one file. A large one may have a second, of the rows read since it was written, whose entries win.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

from stagepost.core.batches import MANY_ROWS
from stagepost.core.clock import now
from stagepost.core.names import MARK, ROW, identifier, string
from stagepost.core.schema import Column
from stagepost.staging.convert import convert
from stagepost.staging.design import Design
from stagepost.staging.landing import Landing
from stagepost.staging.relations import stored_types
from stagepost.staging.sqlfiles import column_list
from stagepost.staging.state import State, StoredFile
from stagepost.staging.workspace import Workspace

MAX_LATE_KEYS = 2000
MOST_RECENT = 0.1
"""The second file's greatest size, as a share of the first."""


class _Sums(NamedTuple):
    rows: int
    marks: int
    hashes: int


_NOTHING = _Sums(0, 0, 0)


@dataclass
class CursorIndex:
    work: Workspace
    design: Design
    cursor: Column
    is_stale: bool = True
    """Whether the stored index no longer describes the source."""
    _scanned: Mapping[str, str] | None = None
    _is_new: bool = True
    _unread: _Sums = _NOTHING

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
        files = relations.state.stored("cursor")
        whole = relations.read(files[:1], types)
        if files[1:]:
            self.work.view("recent", relations.read(files[1:], types))
            whole = f"FROM ({whole}) ANTI JOIN recent USING ({self._key}) UNION ALL FROM recent"
        self.work.view("cursor_index", whole)
        self._scanned, self.is_stale = None, state is None
        self.work.db.execute("DROP TABLE IF EXISTS just_read")
        self._is_new, self._unread = state is None, _NOTHING
        if state is None or state.cursor is None:
            return None
        self.work.set(since=f"CAST({string(state.cursor)} AS {self.cursor.type.stored_as})")
        return self.work.db.sql("SELECT getvariable('since')").to_arrow_table()[0][0].as_py()

    def note_read(self, landing: Landing) -> None:
        """Defines `just_read`; `not_read`, the rest of the index; and `present`, every key that the source has."""
        self._define(landing, "just_read", keep=not self._is_new)
        rest = f"FROM cursor_index ANTI JOIN just_read USING ({self._key})"
        self.work.view("not_read", f"{rest} SEMI JOIN scanned USING ({self._key})" if self._scanned else rest)
        others = "scanned" if self._scanned else "cursor_index"
        self.work.view("present", f"SELECT {self._key} FROM {others} UNION ALL SELECT {self._key} FROM just_read")
        if not self._is_new:
            self._unread = self._sums("not_read")

    @property
    def rows_not_read(self) -> int:
        return self._unread.rows

    def expects(self, fingerprint: tuple[int, int]) -> bool:
        """Whether that is the source's fingerprint if the cursor missed nothing."""
        read = self._sums("just_read")
        return fingerprint == (self._unread.rows + read.rows, self._unread.marks + read.marks)

    def explains(self, scan: Landing) -> bool:
        """Whether a scan of the source's keys and cursors found just what the index and the rows read add up to."""
        scanned = self._define(scan, "scanned")
        read, found = self._sums("just_read"), self._sums("scanned")
        if (found.rows, found.hashes) == (self._unread.rows + read.rows, self._unread.hashes + read.hashes):
            return True
        self._scanned, self.is_stale = scanned, True
        return False

    def late_keys(self, *, may_repeat: bool) -> dict[str, list[object]] | None:
        """Values of key columns that fetch the rows which the cursor missed; None if only reading all will."""
        layout = self.design.layout
        assert self._scanned
        late = self.work.table("late", self.work.sql("merge/late_rows.sql", key=layout.key, may_repeat=may_repeat))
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

    def has_read_the_late(self, first: int) -> bool:
        """Whether the rows from number `first` on hold them all, and none that was read before and has moved since."""
        earlier = f"(FROM just_read WHERE {ROW} < {first})"
        if self.work.count(f"FROM just_read SEMI JOIN {earlier} USING ({self._key}) WHERE {ROW} >= {first}"):
            return False
        same = [
            f"late.{name} IS NOT DISTINCT FROM just_read.{name}" for name in map(identifier, self.design.layout.key)
        ]
        return not self.work.count(f"FROM late ANTI JOIN just_read ON {' AND '.join(same)}")

    def write(self, state: State, *, rows_changed: bool) -> State:
        """The state with the index and the cursor that the rows just validated lead to."""
        moved = f"FROM just_read ANTI JOIN cursor_index USING ({self._key}, _sp_cursor)"
        if not (self.is_stale or rows_changed or self.work.count(moved)):
            return state
        files, rest = state.stored("cursor"), "not_read"
        kept = files[:1] if self._can_add_to(files) else ()
        if kept:
            rest = f"recent ANTI JOIN just_read USING ({self._key})" if files[1:] else "just_read WHERE false"
        file = self.work.write("cursor", self.work.sql("merge/cursor_index.sql", key=self.design.layout.key, rest=rest))
        state = replace(state, files=(*state.files_with("cursor", None), *kept, file))
        index = self.work.store.relations(state).read([file], {"_sp_cursor": self.cursor.type.stored_as})
        # One row stamped in the far future must not hold the cursor there. A day allows for any time zone.
        is_time = self.cursor.type.kind in ("date", "timestamp", "timestamptz")
        sane = f"WHERE _sp_cursor <= '{(now() + timedelta(days=2)).date()}'" if is_time else ""
        (highest,) = self.work.row(f"SELECT CAST(max(_sp_cursor) AS VARCHAR) FROM ({index}) {sane}")
        return replace(state, cursor=highest)

    def _can_add_to(self, files: Sequence[StoredFile]) -> bool:
        """A second file can replace an entry of the first, but can't take one away."""
        if self.is_stale or files[0].rows < MANY_ROWS or self.work.count("FROM failures"):
            return False
        return sum(file.rows for file in files[1:]) + self.work.count("FROM just_read") <= files[0].rows * MOST_RECENT

    def _sums(self, rows: str) -> _Sums:
        sums = f"coalesce(sum({MARK}), 0), coalesce(sum(hash({self._key}, _sp_cursor)), 0)"
        return _Sums(*self.work.row(f"SELECT count(*), {sums} FROM {rows}"))

    def _define(self, landing: Landing, view: str, *, keep: bool = False) -> Mapping[str, str]:
        layout, inputs = self.design.layout, self.design.inputs
        types = landing.define(self.work, f"{view}_raw", self.source_columns)
        wanted = [(name, inputs[name], layout.column(name).type) for name in layout.key]
        wanted.append(("_sp_cursor", self.cursor.name, self.cursor.type))
        columns = [
            f"{convert(f'raw.{identifier(source)}', types[source], kind)} AS {identifier(name)}"
            for name, source, kind in wanted
        ]
        has_cursor = f"raw.{identifier(self.cursor.name)} IS NOT NULL AS _sp_has_cursor"
        # DuckDB does not know the size of Arrow data, and would build its joins on the index instead.
        (self.work.table if keep else self.work.view)(
            view, f"SELECT {', '.join(columns)}, {has_cursor}, {MARK}, {ROW} FROM {view}_raw AS raw"
        )
        return types
