"""A project folder for a test: a SQLite source to change, a contract, runs, and the target to look at."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from stagepost.contract.load import load_contract
from stagepost.pipeline.ingest import ingest
from stagepost.pipeline.run import Options
from stagepost.staging.access import read_store
from stagepost.targets.registry import open_target

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
STAGEPOST = [sys.executable, "-m", "stagepost"]


def counts(table):
    """A table's result as (read, rejected, inserted, updated, unchanged, deleted)."""
    return table.read, table.rejected, table.inserted, table.updated, table.unchanged, table.deleted


class Project:
    def __init__(self, folder, target=None):
        self.folder = Path(folder)
        self.target = target or {"url": "sqlite:///target.sqlite"}
        (self.folder / "contracts").mkdir(parents=True, exist_ok=True)

    def write(self, relative, text):
        path = self.folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
        return path

    def contract(self, tables=None, name="job", **sections):
        """Writes a contract from source.sqlite into the target. With no tables, it includes every one."""
        source = {"url": "sqlite:///source.sqlite", **({} if tables else {"include": ["*"]})}
        content = {"source": source, "target": self.target, "tables": tables or {}, **sections}
        self.write(f"contracts/{name}.yaml", json.dumps(content, ensure_ascii=False))

    def load(self, name="job"):
        return load_contract(name, self.folder)

    def source(self, script, rows=None):
        """Runs statements on source.sqlite; with `rows`, one statement for each of them."""
        with closing(sqlite3.connect(self.folder / "source.sqlite")) as connection, connection:
            connection.execute("PRAGMA synchronous = OFF")
            connection.executescript(script) if rows is None else connection.executemany(script, rows)

    def run(self, job=ingest, name="job", **options):
        """Runs a job of the pipeline in this process, and returns its result whatever it is."""
        return job(self.load(name), Options(**options))

    def ingest(self, name="job", **options):
        """Runs an ingest that must succeed, and returns its tables' results."""
        result = self.run(ingest, name, **options)
        assert result.ok, f"{result.reason}\n{(self.folder / result.log).read_text(encoding='utf-8')}"
        return result.tables

    def cli(self, *arguments, env=None, stdin=""):
        return subprocess.run(
            [*STAGEPOST, *arguments],
            cwd=self.folder,
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )

    def rows(self, sql, name="job"):
        """Queries the target. `{table}` stands for a table's full name there."""
        return self._on_target(
            name, lambda database, names: [tuple(row) for row in database.rows(sql.format_map(names))]
        )

    def execute(self, *statements, name="job"):
        """Changes the target behind Stagepost's back. `{table}` stands for a table's full name there."""
        return self._on_target(
            name, lambda database, names: [database.execute(sql.format_map(names)) for sql in statements]
        )

    def staged(self, sql, name="job"):
        """Queries the staging area's schemas."""
        with read_store(self.load(name)) as store:
            store.rows(f"SET file_search_path = '{self.folder.as_posix()}'")
            return store.rows(sql)

    def _on_target(self, name, use):
        contract = self.load(name)
        with closing(open_target(contract.spec.target, contract.project)) as target, target.pool.lend() as database:
            target.set_up(database)

            class Names(dict):
                def __missing__(self, table):
                    return database.qualified(target.table(table))

            return use(database, Names())
