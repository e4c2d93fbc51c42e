"""A cursor is only a shortcut: whatever it misses still arrives."""

import json
import os
import random
import sqlite3
import sys
from contextlib import closing

import pyarrow.parquet as pq
import pytest

from stagepost.pipeline import extract
from stagepost.sources.database import sqlite
from stagepost.staging import cursor, merge
from tests.support.project import counts
from tests.support.soak import shortened

CURRENT = "SELECT id, v FROM t WHERE current_record ORDER BY id"


@pytest.fixture(params=["small", "large"])
def stamped(project, request, monkeypatch):
    """A large table is scanned while it is read, compared in two steps, and has a second file in its index."""
    for module in (extract, merge, cursor) if request.param == "large" else ():
        monkeypatch.setattr(module, "MANY_ROWS", 1)
    monkeypatch.setattr(cursor, "MOST_RECENT", 1)
    project.source("CREATE TABLE t (id INT PRIMARY KEY, v TEXT, at DATETIME)")
    project.contract({"t": {"cursor": "at"}})
    project.put = lambda *rows: project.source("INSERT OR REPLACE INTO t VALUES (?, ?, ?)", rows)
    return project


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2025-01-01 09:00:00", "2025-01-01 09:00:00"),
        ("2025-01-01 09:01:00", "2025-01-01 09:00:00"),
        ("2999-01-01 00:00:00", "2025-01-01 09:00:00"),
        ("2025-01-01 09:00:00.25", "2025-01-01 09:00:05.75"),
        ("2025-01-01T09:00:00", "2025-01-01 10:00:00"),
        ("2025-01-01 09:00:00.0000009", "2025-01-01 09:00:00.0000009"),
        ("2025-01-01 09:00:00", None),
        (None, "2025-01-01 09:00:00"),
        ("2025-01-02 01:00:00+09:00", "2025-01-01 17:00:00Z"),
    ],
)
def test_a_second_row_arrives_once_whatever_its_stamp(stamped, first, second):
    stamped.put((1, "a", first))
    stamped.ingest()
    stamped.put((2, "b", second))
    assert [stamped.ingest()["t"].inserted for _ in range(2)] == [1, 0]
    assert stamped.rows("SELECT id, current_record FROM t ORDER BY id") == [(1, 1), (2, 1)]


def test_only_changed_and_late_rows_are_read_and_deletes_are_found(stamped):
    stamped.put(*((at, "a", f"2025-01-{at:02} 09:00:00") for at in range(1, 21)))
    stamped.ingest()
    stamped.put((3, "changed", "2025-02-01T00:00:00"), (30, "late", "2024-01-01 00:00:00"))
    stamped.source("DELETE FROM t WHERE id = 5")
    assert counts(stamped.ingest()["t"]) == (3, 0, 1, 1, 1, 1)
    assert counts(stamped.ingest()["t"]) == (1, 0, 0, 0, 1, 0)
    assert stamped.rows("SELECT modifieddate FROM history ORDER BY id") == [
        ("2025-01-20 09:00:00",),
        ("2025-02-01 00:00:00",),
    ]


def test_more_late_rows_than_a_list_can_fetch_are_all_read(stamped, monkeypatch):
    monkeypatch.setattr(cursor, "MAX_LATE_KEYS", 1)
    stamped.put((1, "a", "2025-01-02"))
    stamped.ingest()
    stamped.put((2, "b", "2025-01-01"), (3, "c", "2025-01-01"))
    assert counts(stamped.ingest()["t"]) == (3, 0, 2, 0, 1, 0)


def test_a_row_that_moves_behind_the_cursor_during_a_run_is_no_duplicate(project, monkeypatch):
    project.source("CREATE TABLE t (id INT PRIMARY KEY, v TEXT, at INT); INSERT INTO t VALUES (1, 'a', 5), (2, 'b', 9)")
    project.contract({"t": {"cursor": "at"}})
    project.ingest()
    note_read = cursor.CursorIndex.note_read

    def then_move(index, landing):
        note_read(index, landing)
        project.source("UPDATE t SET v = 'moved', at = 1 WHERE id = 2")

    monkeypatch.setattr(cursor.CursorIndex, "note_read", then_move)
    project.ingest()
    assert project.rows(CURRENT) == [(1, "a"), (2, "moved")]


def test_a_late_row_under_a_key_in_another_spelling_arrives(project):
    project.source("CREATE TABLE t (day DATETIME PRIMARY KEY, n INT); INSERT INTO t VALUES ('2025-01-01T10:00', 5)")
    project.contract({"t": {"cursor": "n"}})
    project.ingest()
    project.source("INSERT INTO t VALUES ('2025-01-02T10:00', 1)")
    assert project.ingest()["t"].inserted == 1


def test_only_a_change_that_leaves_the_cursor_alone_needs_full(stamped):
    stamped.put((1, "a", "2025-01-01"), (2, "b", "2025-01-02"))
    stamped.ingest()
    stamped.source("UPDATE t SET v = 'quiet' WHERE id = 1")
    assert stamped.ingest()["t"].updated == 0
    assert counts(stamped.ingest(full=True)["t"]) == (2, 0, 0, 1, 1, 0)


def test_a_rejected_row_keeps_its_good_version_and_is_tried_in_each_run(project):
    project.source(
        "CREATE TABLE t (id INT PRIMARY KEY, v INT, at INT); INSERT INTO t VALUES (1, 1, 1), (2, 2, 9), (3, 3, 2)"
    )
    project.contract({"t": {"cursor": "at"}})
    project.ingest()
    project.source("UPDATE t SET v = 'bad', at = 3 WHERE id <> 2")
    assert [project.run().tables["t"].failures for _ in range(2)] == [{"invalid_v": 2}] * 2
    assert project.rows(CURRENT) == [(1, 1), (2, 2), (3, 3)]
    project.source("UPDATE t SET v = 7 WHERE id = 1; DELETE FROM t WHERE id = 3")
    project.ingest()
    assert (project.rows(CURRENT), project.staged("FROM rejects.t")) == ([(1, 7), (2, 2)], [])


def test_a_new_row_that_repeats_an_old_key_is_a_duplicate(project):
    project.source("CREATE TABLE t (id INT, v TEXT, at INT); INSERT INTO t VALUES (1, 'red', 1), (2, 'x', 2)")
    project.contract({"t": {"key": "id", "cursor": "at"}})
    project.ingest()
    project.source("INSERT INTO t VALUES (1, 'blue', 3)")
    assert project.run().tables["t"].failures == {"duplicate_id": 2}
    assert project.rows(CURRENT) == [(1, "red"), (2, "x")]


def test_deletes_ignore_keeps_deleted_rows_current(stamped):
    stamped.contract({"t": {"cursor": "at", "deletes": "ignore"}})
    stamped.put((1, "a", "2025-01-01"), (2, "b", "2025-01-02"))
    stamped.ingest()
    stamped.source("DELETE FROM t WHERE id = 1")
    assert (stamped.ingest()["t"].deleted, stamped.rows(CURRENT)) == (0, [(1, "a"), (2, "b")])


def test_the_machines_time_zone_changes_nothing(stamped):
    stamped.put((1, "a", "2025-01-01 09:00:00"), (2, "b", "2025-01-01 18:00:00+09:00"))
    assert stamped.cli("ingest", "job", env={"TZ": "Asia/Tokyo"}).returncode == 0
    stamped.put((3, "c", "2025-01-01 09:30:00"))
    stamped.source("DELETE FROM t WHERE id = 2")
    table = json.loads(stamped.cli("ingest", "job", "--json", env={"TZ": "America/Denver"}).stdout)["tables"]["t"]
    assert (table["inserted"], table["updated"], table["deleted"]) == (1, 0, 1)
    assert stamped.rows("SELECT at, expired_datetime > ingest_datetime FROM t ORDER BY id") == [
        ("2025-01-01 09:00:00", None),
        ("2025-01-01 09:00:00", 1),
        ("2025-01-01 09:30:00", None),
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows may put off setting a file time, so it is always scanned.")
@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_an_untouched_file_needs_no_scan_and_any_change_to_it_is_still_found(stamped, monkeypatch, journal):
    monkeypatch.setattr(sqlite, "ROWS_WORTH_TWO_READERS", 1)
    stamped.source(f"PRAGMA journal_mode = {journal}")
    stamped.put((1, "a", "2025-01-01"), (2, "b", "2025-01-02"), (3, "c", "2025-01-03"))
    os.utime(stamped.folder / "source.sqlite", (0, 0))
    stamped.ingest()
    with monkeypatch.context() as patched:
        patched.delattr(cursor.CursorIndex, "explains")
        assert counts(stamped.ingest()["t"]) == (0, 0, 0, 0, 0, 0)
    with closing(sqlite3.connect(stamped.folder / "source.sqlite", isolation_level=None)) as writer:
        writer.execute("DELETE FROM t WHERE id = 1")
        os.utime(stamped.folder / "source.sqlite", (0, 0))
        assert stamped.ingest()["t"].deleted == 1


@pytest.mark.parametrize("changed", [0, 1, 49, 50, 51, 400])
def test_a_large_table_gives_the_same_rows_whether_the_cursor_finds_few_or_many(stamped, monkeypatch, changed):
    monkeypatch.setattr(sqlite, "ROWS_WORTH_TWO_READERS", 1)
    stamped.contract({"t": {"cursor": "at", "chunksize": 7}})
    stamped.put(*((at, "old", f"2025-01-01 09:{at // 60:02}:{at % 60:02}") for at in range(400)))
    stamped.ingest()
    chosen = sorted(at * 37 % 400 for at in range(changed))
    stamped.source("UPDATE t SET v = 'new', at = '2025-02-01' WHERE id = ?", [(at,) for at in chosen])
    # A file that is as it was may not be read at all.
    stamped.source("PRAGMA user_version = 1")
    assert counts(stamped.ingest()["t"])[:4] == (len({*chosen, 399}), 0, 0, changed)
    assert stamped.rows(CURRENT) == [(at, "new" if at in chosen else "old") for at in range(400)]


@pytest.mark.parametrize("seed", shortened(1, range(10)))
def test_any_series_of_edits_leaves_the_target_equal_to_the_source(stamped, seed):
    pick = random.Random(seed)
    stamped.put(*((at, "a", f"2025-01-01 09:00:{at:02}") for at in range(40)))
    held = dict.fromkeys(range(40), "a")
    stamped.ingest()
    for day in range(2, 14):
        for key in pick.sample(range(50), 3):
            edit = pick.choice(["change"] * 6 + ["late", "no stamp", "delete", "reject"])
            if edit == "delete":
                stamped.source(f"DELETE FROM t WHERE id = {key}")
                held.pop(key, None)
                continue
            odd = {"late": f"2024-01-{day:02}", "no stamp": None, "reject": "soon"}
            stamped.put((key, f"{edit} {day}", odd.get(edit, f"2025-01-{day // 2 + 1:02}")))
            held |= {} if edit == "reject" else {key: f"{edit} {day}"}
        assert stamped.run().tables["t"].loaded
        assert stamped.rows(CURRENT) == sorted(held.items())


def test_a_few_changes_to_a_large_table_leave_most_of_its_index_unwritten(stamped):
    stamped.put(*((at, "a", f"2025-01-01 09:00:{at:02}") for at in range(40)))
    for day in (2, 3, 4):
        stamped.put((day, "b", f"2025-01-0{day}"))
        stamped.ingest()
    sizes = sorted(pq.read_metadata(file).num_rows for file in stamped.folder.glob("staging/job/t/*-cursor-*"))
    assert sizes == ([3, 40] if cursor.MANY_ROWS == 1 else [40])
