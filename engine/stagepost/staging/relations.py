"""A table's Parquet files as SQL relations."""

import glob
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from stagepost.core.names import CURRENT, EXPIRED, FILE, FIRST_SEEN, INGESTED, LAST_SEEN, LINE, RAW, identifier, string
from stagepost.core.schema import Layout
from stagepost.staging.convert import SENT_NULL
from stagepost.staging.sqlfiles import column_list, render
from stagepost.staging.state import Origin, State, StoredFile

VERSION_COLUMNS = {"_sp_id": "BIGINT", "_sp_run": "BIGINT", "_sp_at": "TIMESTAMP", FILE: "VARCHAR", LINE: "BIGINT"}
REJECT_COLUMNS = {
    FILE: "VARCHAR",
    LINE: "BIGINT",
    "_sp_reject": "VARCHAR",
    "_sp_text": "VARCHAR",
    "_sp_reasons": "VARCHAR[]",
    "_sp_key": "VARCHAR",
}
_END_COLUMNS = {
    "_sp_id": "BIGINT",
    "_sp_batch": "INTEGER",
    "_sp_run": "BIGINT",
    "_sp_at": "TIMESTAMP",
    "_sp_deleted": "BOOLEAN",
}


def read_parquet(paths: Iterable[PurePath]) -> str:
    listed = ", ".join(string(glob.escape(path.as_posix())) for path in paths)
    return f"read_parquet([{listed}], union_by_name = true, hive_partitioning = false)"


def no_rows(columns: Mapping[str, str]) -> str:
    return f"SELECT {', '.join(f'NULL::{kind} AS {identifier(name)}' for name, kind in columns.items())} WHERE false"


def key_text(key: Iterable[str]) -> str:
    """A typed row's key as text, by which a rejected row finds its held version."""
    return f"[{', '.join(f'CAST({name} AS VARCHAR)' for name in map(identifier, key))}]::VARCHAR"


def sent_text(origin: Origin, source: str, raw: str, typed: Callable[[str], str] = identifier) -> str:
    """A version's cell as it was sent: its raw form `raw`, or else the typed value, which then gives that back."""
    filled = [f"CAST({typed(name)} AS VARCHAR)" for name, one in origin.inputs if one.casefold() == source.casefold()]
    return f"nullif(coalesce({', '.join([raw, *filled[-1:]])}), {SENT_NULL})"


def stored_types(layout: Layout, names: Iterable[str] | None = None) -> dict[str, str]:
    types = {column.name: column.type.stored_as for column in layout.columns}
    return types if names is None else {name: types[name] for name in names}


@dataclass(frozen=True)
class Relations:
    """Each method gives a SELECT. Those that take a layout serve child tables too."""

    state: State
    folder: PurePath

    def versions(self, layout: Layout, *, raw: Iterable[str] = ()) -> str:
        raw_columns = dict.fromkeys(raw, "VARCHAR")
        return self.read(
            self.state.stored("versions", layout.name), stored_types(layout) | VERSION_COLUMNS | raw_columns
        )

    def ends(self) -> str:
        return self.read(self.state.stored("ends"), _END_COLUMNS)

    def sightings(self) -> str:
        key = stored_types(self.state.layout, self.state.layout.key)
        return self.read(self.state.stored("sightings"), key | {FIRST_SEEN: "TIMESTAMP", LAST_SEEN: "TIMESTAMP"})

    def history(self, layout: Layout, *, raw: Iterable[str] = ()) -> str:
        return render(
            "merge/history.sql", versions=f"({self.versions(layout, raw=raw)})", ends=f"({self.ends()})"
        ).rendered

    def current(self, layout: Layout) -> str:
        if not self.state.stored("ends"):
            return self.versions(layout)
        return render("merge/current.sql", versions=f"({self.versions(layout)})", ends=f"({self.ends()})").rendered

    def rejects(self) -> str:
        """The rejected rows as text, with _sp_file, _sp_line, _sp_reject, _sp_text and the list _sp_reasons."""
        columns = {column.name: "VARCHAR" for column in self.state.origin.columns} | REJECT_COLUMNS
        rows = self.read(self.state.stored("rejects"), columns)
        return f"SELECT * EXCLUDE (_sp_key) FROM ({rows}) WHERE _sp_reasons IS NOT NULL"

    def _landed(self, others: str) -> str:
        """Every version as the source sent it, in the columns that the source has now."""
        origin = self.state.origin
        raw = {column.name: RAW + column.name for column in origin.columns}
        columns = [f"{sent_text(origin, name, identifier(one))} AS {identifier(name)}" for name, one in raw.items()]
        return f"SELECT {', '.join([*columns, others])} FROM ({self.history(self.state.layout, raw=raw.values())})"

    def views(self, layout: Layout) -> dict[str, str]:
        """What people query, by schema."""
        names = column_list(layout.names)
        stamps = f"_sp_at AS {INGESTED}, _sp_ended_at AS {EXPIRED}, _sp_current AS {CURRENT}, _sp_run AS ingest_run_id"
        views = {
            "models" if self.state.is_model else "current": f"SELECT {names} FROM ({self.current(layout)})",
            "history": f"SELECT {names}, {stamps} FROM ({self.history(layout)})",
        }
        if layout.parent:
            return views
        places = f"{FILE} AS source_file, {LINE} AS source_line"
        return views | {
            "rejects": f"SELECT * EXCLUDE ({FILE}, {LINE}, _sp_reject, _sp_text, _sp_reasons), {places}, "
            "_sp_text AS source_text, "
            f"array_to_string(_sp_reasons, '; ') AS rejection_reason FROM ({self.rejects()})",
            "landing": self._landed(f"{places}, _sp_run AS ingest_run_id"),
        }

    def read(self, files: Iterable[StoredFile], columns: Mapping[str, str], *, numbered: bool = False) -> str:
        """The files with exactly these columns: older files may lack a column, or hold it in a narrower type.

        `numbered` adds _sp_place. Only right above the scan does DuckDB count rows in order without gathering them.
        """
        paths = [self.folder / file.path for file in files]
        place = ", row_number() OVER () AS _sp_place" * numbered
        columns = {**columns, "_sp_place": "BIGINT"} if numbered else columns
        if not paths:
            return no_rows(columns)
        union = f"{no_rows(columns)} UNION ALL BY NAME SELECT *{place} FROM {read_parquet(paths)}"
        return f"SELECT {column_list(columns)} FROM ({union})"
