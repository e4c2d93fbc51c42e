"""A new file's first large table goes without the write-ahead log, and the file always ends up with it."""

import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from queue import Queue
from types import SimpleNamespace

import pytest

from stagepost.pipeline.verify import verify
from stagepost.targets import sqlite_journal
from stagepost.targets.ledger import Ledger

ROWS = 400


@pytest.fixture
def large(project):
    project.source(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); "
        f"WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {ROWS}) "
        "INSERT INTO t SELECT i, hex(zeroblob(50000)) FROM n"
    )
    project.contract({"t": {}})
    return project


@pytest.fixture
def modes(monkeypatch):
    """The journal mode inside each transaction that publishes."""
    seen, add_history = [], Ledger.add_history

    def noting(self, database, *arguments):
        seen.append(database.rows("PRAGMA journal_mode")[0][0])
        add_history(self, database, *arguments)

    monkeypatch.setattr(Ledger, "add_history", noting)
    return seen


def assert_whole_and_logged(project):
    with closing(sqlite3.connect(project.folder / "target.sqlite")) as target:
        asked = ("PRAGMA journal_mode", "PRAGMA application_id", "PRAGMA integrity_check", "SELECT count(*) FROM t")
        assert [target.execute(sql).fetchone()[0] for sql in asked] == ["wal", 0, "ok", ROWS]
    assert project.run(verify).ok


def test_only_the_first_table_of_a_new_file_goes_without_the_log(large, modes):
    large.contract({"t": {}, "again": {"from": "t"}, "third": {"from": "t"}})
    large.ingest(tables=("t",))
    large.ingest()
    assert modes == ["delete", "wal", "wal"]
    assert_whole_and_logged(large)


@pytest.mark.parametrize(("key", "kilobytes"), [("i", 2_000), ("i * 7919 % 1000", 65_536)])
def test_rows_out_of_the_order_of_their_key_get_a_larger_cache(project, monkeypatch, key, kilobytes):
    seen = []
    monkeypatch.setattr(
        Ledger, "add_history", lambda _, database, *rest: seen.extend(database.rows("PRAGMA cache_size"))
    )
    project.source(
        "CREATE TABLE t (id INT); WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000) "
        f"INSERT INTO t SELECT {key} FROM n"
    )
    project.contract({"t": {"key": "id"}})
    project.ingest()
    assert seen == [(-kilobytes,)]


def test_tables_that_load_side_by_side_into_a_new_file_all_arrive(large, modes):
    large.contract({"t": {}, **{f"t{number}": {"from": "t"} for number in range(3)}})
    assert [table.inserted for table in large.ingest().values()] == [ROWS] * 4
    assert modes[1:] == ["wal"] * 3
    assert_whole_and_logged(large)


def test_a_reader_who_has_the_new_file_open_is_not_shut_out(large, modes, monkeypatch):
    start_run = Ledger.start_run
    script = "import sqlite3; c = sqlite3.connect('target.sqlite'); print(*c.execute('SELECT count(*) FROM history'))"
    readers = []

    def opening(self, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        readers.append(subprocess.Popen([sys.executable, "-uc", f"{script}; input()"], cwd=large.folder, **pipes))
        assert readers[0].stdout.readline().strip() == b"(0,)"
        return start_run(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "start_run", opening)
        large.ingest()
    readers[0].communicate(b"\n")
    assert modes == ["wal"]
    assert_whole_and_logged(large)


@pytest.mark.parametrize("place", ["targets.ledger:Ledger.add_history", "targets.base:Target.deliver"])
def test_the_run_after_a_kill_finishes_the_load_and_puts_the_log_back(large, place):
    command = [sys.executable, "-m", "tests.support.killed", large.folder, place, "after"]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode not in (0, 1)
    with closing(sqlite3.connect(large.folder / "target.sqlite")) as target:
        assert target.execute("PRAGMA journal_mode").fetchone() == ("delete",)
        assert target.execute("SELECT count(*) FROM t").fetchone() == (ROWS if "deliver" in place else 0,)
    large.ingest()
    assert_whole_and_logged(large)


@pytest.mark.parametrize(("has_reader", "file"), [(False, "target.sqlite"), (True, "target.sqlite-wal")])
def test_pages_go_to_disk_before_the_commit_but_never_by_a_handle_on_a_file_that_others_have_locked(
    large, monkeypatch, has_reader, file
):
    synced, is_that_file, add_history = Queue(), [], Ledger.add_history

    def waiting(*arguments):
        is_that_file.append(os.path.samestat(synced.get(timeout=60), (large.folder / file).stat()))
        add_history(*arguments)

    monkeypatch.setattr(Ledger, "add_history", waiting)
    monkeypatch.setattr(sqlite_journal, "os", SimpleNamespace(fsync=lambda handle: synced.put(os.fstat(handle))))
    script = "import sqlite3; c = sqlite3.connect('target.sqlite'); c.execute('PRAGMA journal_mode = WAL'); "
    script += "c.execute('SELECT * FROM sqlite_schema'); print(flush=True); input()"
    with ExitStack() as running:
        if has_reader:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            reader = running.enter_context(subprocess.Popen([sys.executable, "-c", script], cwd=large.folder, **pipes))
            running.callback(reader.communicate, b"\n")
            reader.stdout.readline()
        large.ingest()
    assert is_that_file == [True]
    assert_whole_and_logged(large)
