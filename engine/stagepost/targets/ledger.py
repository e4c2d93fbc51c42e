"""Bookkeeping tables in a target: runs, what each changed, the contract's settings, and who owns each table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from stagepost.core.clock import now
from stagepost.core.errors import RefusedDataError, StagepostError
from stagepost.core.schema import Column, Layout, find_column
from stagepost.core.types import BIGINT, BOOL, FLOAT, TEXT, TIMESTAMP, Type
from stagepost.databases.base import Database
from stagepost.staging.state import from_json, to_json
from stagepost.targets.base import Target
from stagepost.targets.fit import fit_new

MARKERS = "stagepost_tables"
NAMES = "stagepost_names"
RESERVED = ("history", "entity_params", "run_history", MARKERS, NAMES)
_WORD, _NAME = Type("varchar", 32), Type("varchar", 400)


@dataclass(frozen=True)
class Marker:
    """The target's own record of a table: whose it is, and which batch it holds."""

    table: str
    contract: str
    store_id: str
    layouts: tuple[Layout, ...]
    ours: bool
    """Whether Stagepost created the table."""
    sample: bool = False
    batch_id: str = ""
    stamp: datetime | None = None
    rows: int = 0
    indexed: bool = False
    displaced: tuple[str, ...] = ()
    identity: str = ""
    """As in the store's State, for a store that is rebuilt from here."""


@dataclass(frozen=True)
class Entity:
    """A row of entity_params."""

    table_name: str
    entity_name: str
    business_key: str | None
    modified_field: str | None
    load_method: str | None
    chunksize: int
    active: bool


def _layout(name: str, key: tuple[str, ...], **columns: Type) -> Layout:
    return Layout(name, tuple(Column(*pair) for pair in columns.items()), key, "upsert")


class Ledger:
    def __init__(self, target: Target[Any], *, run_table: str | None = "run_history", tables: bool = True) -> None:
        """An orchestration database has the run table alone, and its target then has all but that."""
        self.target, self.run_table = target, run_table
        self.layouts = self._table_layouts() if tables else []
        if run_table:
            times = {"dttm_started": TIMESTAMP, "dttm_finished": TIMESTAMP, "time_taken": FLOAT}
            columns = {"run_id": BIGINT, "job": _NAME, "parent_id": BIGINT, **times, "run_status": _WORD}
            self.layouts.append(_layout(run_table, ("run_id",), **columns, store_id=_WORD))

    def _table_layouts(self) -> list[Layout]:
        times = {"start_time": TIMESTAMP, "end_time": TIMESTAMP, "time_taken": FLOAT}
        history = _layout(
            "history", ("id",), run_id=BIGINT, table_name=_NAME, **times, rows_processed=BIGINT, modifieddate=_NAME
        )
        settings = {"business_key": TEXT, "modified_field": _NAME, "load_method": _WORD, "chunksize": BIGINT}
        return [
            replace(history, columns=(Column("id", BIGINT, native=self.target.serial), *history.columns)),
            _layout("entity_params", (), table_name=_NAME, entity_name=TEXT, **settings, active=BOOL, contract=_NAME),
            _layout(
                MARKERS, ("table_name",), table_name=_NAME, contract=_NAME, store_id=_WORD, batch_id=_WORD, details=TEXT
            ),
            _layout(NAMES, (), table_name=_NAME, column_name=_NAME, full_name=TEXT, json_path=TEXT, root_table=_NAME),
        ]

    def statements(self) -> list[str]:
        created = [self.target.create_table(fit_new(self.target, layout)) for layout in self.layouts]
        return [*self.target.schema_statements(), *(statement for listed in created for statement in listed)]

    def set_up(self) -> None:
        with self.target.pool.lend() as database:
            self.target.set_up(database)
            existing = self.target.describe(database, self.layouts)
            for layout in self.layouts:
                if layout.name not in existing:
                    self._create(database, layout)
                elif missing := [name for name in layout.names if not find_column(existing[layout.name].columns, name)]:
                    raise StagepostError(
                        f"{existing[layout.name].name} in {self.target.address} has the name of a "
                        "bookkeeping table, but "
                        f"lacks its columns {', '.join(missing)}. Add them, rename that table, or use another schema."
                    )

    def _create(self, database: Database, layout: Layout) -> None:
        try:
            self.target.define(database, self.target.create_table(fit_new(self.target, layout)))
        except StagepostError:
            # Another process may have been quicker.
            if not self.target.describe(database, [layout]):
                raise

    # Runs

    def start_run(self, job: str, store_id: str, parent_id: int | None, above: int) -> tuple[int, datetime]:
        """Takes the next free run id, and marks the store's runs that died."""
        started = now()
        with self.target.pool.lend() as database:
            self.fail_runs_of(store_id)
            for _ in range(100):
                (highest,) = database.rows(f"SELECT MAX(run_id) FROM {self._table(self.run_table)}")[0]
                run_id = max(int(highest or 0), above) + 1
                row = {"job": job, "parent_id": parent_id, "dttm_started": started, "store_id": store_id}
                try:
                    with self.target.transaction(database):
                        self._insert(database, self.run_table, [{"run_id": run_id, **row, "run_status": "running"}])
                except RefusedDataError:
                    continue
                return run_id, started
        raise StagepostError(f"{self._table(self.run_table)} refuses new runs. Check its constraints.")

    def fail_runs_of(self, store_id: str) -> None:
        self._update_alone(self.run_table, {"run_status": "failed"}, {"store_id": store_id, "run_status": "running"})

    def finish_run(self, run_id: int, started: datetime, status: str) -> None:
        finished = max(now(), started)
        values = {"dttm_finished": finished, "time_taken": (finished - started).total_seconds(), "run_status": status}
        self._update_alone(self.run_table, values, {"run_id": run_id})

    # Tables

    def add_history(
        self, database: Database, run_id: int, table: str, started: datetime, rows: int, cursor: str | None
    ) -> None:
        ended = max(now(), started)
        times = {"start_time": started, "end_time": ended, "time_taken": (ended - started).total_seconds()}
        row = {"run_id": run_id, "table_name": table, **times, "rows_processed": rows, "modifieddate": cursor}
        self._insert(database, "history", [row])

    def mirror(self, contract: str, entities: Sequence[Entity], keep: Iterable[str]) -> None:
        """Makes entity_params say what the contract says. The rows of the tables in `keep` stay as they are."""
        with self.target.pool.lend() as database:
            fields = list(Entity.__dataclass_fields__)
            where = self._equal({"contract": contract}, " AND ")
            listed = database.rows(f"SELECT {', '.join(fields)} FROM {self._table('entity_params')} WHERE {where}")
            held = {row[0]: Entity(*row) for row in listed}
            wanted = {name: held[name] for name in keep if name in held} | {one.table_name: one for one in entities}
            if wanted != held:
                with self.target.transaction(database):
                    self._delete(database, "entity_params", {"contract": contract})
                    self._insert(
                        database, "entity_params", [vars(one) | {"contract": contract} for one in wanted.values()]
                    )

    def map_names(self, database: Database, layouts: Sequence[Layout]) -> None:
        """Records each name that stands for a JSON path or was shortened."""
        name = self.target.name
        rows = [
            {"table_name": name(layout.name), "column_name": None if item is layout else name(item.name)}
            | {"full_name": item.name, "json_path": item.path or None, "root_table": name(layouts[0].name)}
            for layout in layouts
            for item in list[Layout | Column]((layout, *layout.columns))
            if item.path or name(item.name) != item.name
        ]
        if rows:
            self._delete(database, NAMES, {"root_table": name(layouts[0].name)})
            self._insert(database, NAMES, rows)

    # Markers

    def markers(self, database: Database, **equal: object) -> list[Marker]:
        listed = database.rows(f"SELECT details FROM {self._table(MARKERS)} WHERE {self._equal(equal, ' AND ')}")
        return [from_json(Marker, details) for (details,) in listed]

    def marker(self, database: Database, table: str) -> Marker | None:
        return next(iter(self.markers(database, table_name=self._marker_key(table))), None)

    def swap_marker(self, database: Database, before: Marker | None, after: Marker) -> None:
        """Compare and set. Inside a transaction, it also holds off any other writer of the table."""
        row = {
            "contract": after.contract,
            "store_id": after.store_id,
            "batch_id": after.batch_id,
            "details": to_json(after),
        }
        key = {"table_name": self._marker_key(after.table)}
        try:
            if before is None:
                return self._insert(database, MARKERS, [key | row])
            if self._update(database, MARKERS, row, key | {"store_id": before.store_id, "batch_id": before.batch_id}):
                return None
        except RefusedDataError:
            pass
        raise StagepostError(
            f"Another run wrote {after.table} in the target meanwhile. Nothing was sent; run it again."
        )

    def forget(self, database: Database, marker: Marker) -> None:
        self._delete(database, "history", {"table_name": marker.table})
        self._delete(database, NAMES, {"root_table": self.target.name(marker.table)})
        self._delete(database, MARKERS, {"table_name": self._marker_key(marker.table)})

    def _marker_key(self, table: str) -> str:
        return self.target.name(table).lower()

    def _table(self, name: str | None) -> str:
        assert name
        return str(self.target.dialect.qualified(self.target.table(name)))

    def _equal(self, values: Mapping[str, object], joint: str) -> str:
        dialect = self.target.dialect
        return joint.join(f"{dialect.quote(name)} = {dialect.literal(value)}" for name, value in values.items())

    def _insert(self, database: Database, table: str | None, rows: Sequence[Mapping[str, object]]) -> None:
        for start in range(0, len(rows), 500):
            values = ", ".join(
                f"({', '.join(map(database.literal, row.values()))})" for row in rows[start : start + 500]
            )
            database.execute(
                f"INSERT INTO {self._table(table)} ({', '.join(map(database.quote, rows[0]))}) VALUES {values}"
            )

    def _update(
        self, database: Database, table: str | None, values: Mapping[str, object], where: Mapping[str, object]
    ) -> int:
        assignments, condition = self._equal(values, ", "), self._equal(where, " AND ")
        return database.execute(f"UPDATE {self._table(table)} SET {assignments} WHERE {condition}")

    def _update_alone(self, table: str | None, values: Mapping[str, object], where: Mapping[str, object]) -> None:
        with self.target.pool.lend() as database, self.target.transaction(database):
            self._update(database, table, values, where)

    def _delete(self, database: Database, table: str, where: Mapping[str, object]) -> None:
        database.execute(f"DELETE FROM {self._table(table)} WHERE {self._equal(where, ' AND ')}")
