"""The store: immutable Parquet files, and a manifest whose one row commits a batch."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from threading import RLock
from typing import Any
from uuid import uuid4

import duckdb

from stagepost.contract.model import Contract
from stagepost.core.clock import now
from stagepost.core.names import file_name, identifier, string
from stagepost.core.schema import Layout
from stagepost.staging.migrations import migrate
from stagepost.staging.relations import Relations
from stagepost.staging.sqlfiles import Statement
from stagepost.staging.state import State, StoredFile, from_json, to_json


@dataclass(frozen=True)
class Batch:
    number: int
    id: str
    run_id: int
    published: bool


class Store:
    """Any thread may use it. Open one through staging.access."""

    def __init__(
        self,
        engine: duckdb.DuckDBPyConnection,
        contract: Contract,
        path: Path,
        folder: Path,
        scratch: Path,
        memory: int,
    ) -> None:
        self.engine, self.contract, self.memory = engine, contract, memory
        self.path, self.folder, self.scratch = path, folder, scratch
        self.is_copy = path.parent == scratch
        """Whether the manifest is a private copy. New files then go beside it, and none of the real ones is removed."""
        self._lock = RLock()
        self._manifest = engine.cursor().execute("USE stagepost_store")
        self._published: dict[str, int] = {}
        migrate(self._manifest, f"staging/{contract.name}.duckdb")
        identity = "SELECT store_id, sample FROM meta.store"
        if not self.rows(identity):
            self.rows(f"INSERT INTO meta.store VALUES ('{uuid4().hex}', {bool(contract.spec.source.sample)})")
        self.id, self.sample = self.rows(identity)[0]
        latest = "SELECT max(rowid) FROM meta.batches WHERE NOT voided GROUP BY table_name"
        saved = self.rows(f"SELECT state FROM meta.batches WHERE rowid IN ({latest}) ORDER BY table_name")
        self.states = {state.name: state for state in (from_json(State, text) for (text,) in saved)}

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Runs SQL on the manifest, in which `meta` needs no prefix."""
        with self._lock:
            return self._manifest.execute(sql).fetchall()

    def state(self, table: str) -> State:
        return self.states.get(table) or State(table)

    def relations(self, state: State) -> Relations:
        return Relations(state, self.folder)

    def find(self, table: str) -> tuple[State, Layout] | None:
        """A table or child table by its name, in any letter case."""
        tables = ((state, layout) for state in list(self.states.values()) for layout in state.layouts)
        return next((pair for pair in tables if pair[1].name.casefold() == table.casefold()), None)

    def batches(self, table: str) -> list[Batch]:
        listed = self.rows(f"SELECT batch, batch_id, run_id, published {self._batches_of(table)} ORDER BY batch")
        return [Batch(*row) for row in listed]

    def shapes(self, table: str) -> dict[int, State]:
        """The states after which the table's origin or layout changed, and its last, by their batch."""
        shape = "(state ->> '$.origin', state ->> '$.layouts[0]')"
        is_last = f"{shape} IS DISTINCT FROM lead({shape}) OVER (ORDER BY batch)"
        ending = self.rows(f"SELECT batch, state {self._batches_of(table)} QUALIFY {is_last} ORDER BY batch")
        return {batch: from_json(State, text) for batch, text in ending}

    def state_at(self, table: str, batch: int) -> State:
        saved = self.rows(f"SELECT state {self._batches_of(table)} AND batch <= {batch} ORDER BY batch DESC LIMIT 1")
        return from_json(State, saved[0][0]) if saved else State(table)

    def state_after_run(self, table: str, run_id: int) -> State:
        return self.state_at(
            table, max((batch.number for batch in self.batches(table) if batch.run_id <= run_id), default=0)
        )

    def commit(self, state: State, run_id: int) -> None:
        """Makes a batch's rows, rejects and cursor part of the table, all at once."""
        values = f"{string(state.name)}, {state.batch}, {string(state.batch_id)}, {run_id}, false, false"
        self._change(state, f"INSERT INTO meta.batches VALUES ({values}, {string(to_json(state))})")

    def void_after(self, table: str, batch: int) -> State:
        """Takes back the newest batches, down to `batch` or to one that a target has held."""
        batch = max([batch, *(kept.number for kept in self.batches(table) if kept.published)])
        state = self.state_at(table, batch)
        self._change(
            state, f"UPDATE meta.batches SET voided = true WHERE table_name = {string(table)} AND batch > {batch}"
        )
        return state

    def note_published(self, state: State, replaced: State) -> None:
        """Frees the files that no batch needs now. Those of `replaced` stay a while, for a shell that is open."""
        self._published[state.name] = state.batch
        self.sweep(state, replaced)

    def sweep(self, state: State, *also_kept: State, rejects_before: float = 0) -> None:
        """Removes the table's other files. Earlier rejects go only if written before that time, in epoch seconds."""
        if self.is_copy:
            return
        kept = {file.path for file in state.files}
        kept |= {file.path for other in also_kept for file in other.files if file.kind in ("versions", "ends")}
        folder = file_name(state.name)
        for path in (self.folder / folder).glob("*.parquet"):
            if f"{folder}/{path.name}" not in kept and (
                "-rejects-" not in path.name or path.stat().st_mtime < rejects_before
            ):
                with suppress(PermissionError):
                    path.unlink()

    def damaged(self, state: State, *, thorough: bool = False) -> list[StoredFile]:
        """The table's files that are missing or of the wrong size; if `thorough`, also those whose checksum differs."""
        return [
            file
            for file in state.files
            for path in [self.folder / file.path]
            if not path.is_file() or path.stat().st_size != file.bytes or (thorough and checksum(path) != file.sha256)
        ]

    def note_unstarted(self, command: str, error: str) -> None:
        """Records a run that failed before it could take a run id."""
        self.rows(
            f"INSERT INTO meta.runs VALUES (0, {string(command)}, NULL, '{now()}', '{now()}', 'failed', "
            f"{string(error)})"
        )

    def last_run_id(self) -> int:
        return int(self.rows("SELECT coalesce(max(run_id), 0) FROM meta.runs")[0][0])

    def start_run(self, run_id: int, command: str, parent_id: int | None) -> None:
        parent = "NULL" if parent_id is None else parent_id
        self._transaction(
            "UPDATE meta.runs SET status = 'failed', error = 'The process died.' WHERE status = 'running'",
            f"INSERT INTO meta.runs VALUES ({run_id}, {string(command)}, {parent}, '{now()}', NULL, 'running', NULL)",
        )

    def finish_run(
        self,
        run_id: int,
        status: str,
        error: str | None,
        results: Mapping[str, Mapping[str, object]],
        statements: Mapping[str, Iterable[Statement]],
    ) -> None:
        ran = {table: {statement.id: statement for statement in listed} for table, listed in statements.items()}
        known = {id for (id,) in self.rows("SELECT id FROM meta.statements")}
        new = {id: statement for listed in ran.values() for id, statement in listed.items() if id not in known}
        outcomes = [
            (run_id, name, json.dumps(result), json.dumps([*ran.get(name, ())])) for name, result in results.items()
        ]
        redact = self.contract.secrets.redact
        texts = [(id, statement.file, statement.checksum, redact(statement.rendered)) for id, statement in new.items()]
        self._transaction(
            f"UPDATE meta.runs SET finished = '{now()}', status = {string(status)}, "
            f"error = {string(error) if error else 'NULL'} WHERE run_id = {run_id}",
            f"INSERT INTO meta.results {_values(outcomes)}" if outcomes else "",
            f"INSERT INTO meta.statements {_values(texts)}" if texts else "",
            f"UPDATE meta.batches SET published = true FROM ({_values(self._published.items())}) AS sent "
            "(name, number) "
            "WHERE table_name = name AND batch <= number::INTEGER AND NOT published AND NOT voided"
            if self._published
            else "",
        )

    def close(self) -> None:
        self.engine.close()

    def _batches_of(self, table: str) -> str:
        return f"FROM meta.batches WHERE table_name = {string(table)} AND NOT voided"

    def _change(self, state: State, statement: str) -> None:
        with self._lock:
            self._transaction(statement, *self._view_statements(self.state(state.name), state))
            self.states[state.name] = state
            if not state.layouts:
                del self.states[state.name]

    def _view_statements(self, before: State, after: State) -> list[str]:
        was, wanted = self._views(before, after), self._views(after, before)
        return [f"DROP VIEW IF EXISTS {name}" for name in was.keys() - wanted.keys()] + [
            f"CREATE OR REPLACE VIEW {name} WITH (defer_binding) AS {sql}"
            for name, sql in wanted.items()
            if was.get(name) != sql
        ]

    def _views(self, state: State, other: State) -> dict[str, str]:
        """The state's views, less those of child tables that are empty and alike in both states."""
        # Paths are relative to the project, so that the folder can move.
        relations = Relations(state, PurePosixPath("staging", self.contract.name))
        filled, same = {file.table for file in state.files + other.files}, set(other.layouts[1:])
        return {
            f"{identifier(schema)}.{identifier(layout.name)}": sql
            for layout in state.layouts
            if layout.name in filled or layout not in same
            for schema, sql in relations.views(layout).items()
        }

    def _transaction(self, *statements: str) -> None:
        with self._lock:
            try:
                self._manifest.execute(";\n".join(filter(None, ["BEGIN", *statements, "COMMIT"])))
            except duckdb.Error:
                with suppress(duckdb.Error):
                    self._manifest.execute("ROLLBACK")
                raise


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _values(rows: Iterable[Iterable[object]]) -> str:
    return "VALUES " + ", ".join(f"({', '.join(map(string, row))})" for row in rows)
