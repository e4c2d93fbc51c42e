"""History is sound, under every load method."""

from collections import Counter
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stagepost.core import clock
from stagepost.pipeline.verify import verify
from stagepost.staging.compact import MAX_FILES
from tests.support.project import Project, counts
from tests.support.soak import SOAK

VERSIONS = "SELECT v, current_record FROM t WHERE id = 1 ORDER BY ingest_datetime"


@pytest.fixture
def two_rows(project):
    project.source("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'red'), (2, 'x')")
    project.contract()
    project.ingest()
    return project


def test_red_blue_red_is_three_versions_even_with_the_clock_set_back(two_rows, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: datetime(2001, 1, 1))
    for colour in ("blue", "red"):
        two_rows.source(f"UPDATE t SET v = '{colour}' WHERE id = 1")
        two_rows.ingest()
    assert two_rows.rows(VERSIONS) == [("red", 0), ("blue", 0), ("red", 1)]


def test_a_deleted_row_that_comes_back_gets_one_new_version(two_rows):
    two_rows.source("DELETE FROM t WHERE id = 1")
    assert [two_rows.ingest()["t"].deleted for _ in range(3)] == [1, 0, 0]
    two_rows.source("INSERT INTO t VALUES (1, 'red')")
    assert two_rows.ingest()["t"].inserted == 1
    assert two_rows.rows(VERSIONS) == [("red", 0), ("red", 1)]


def test_clashing_and_empty_keys_are_rejected_and_pile_up_no_versions(project):
    project.source(
        "CREATE TABLE t (a INT, b INT, v TEXT); INSERT INTO t VALUES (1, 1, 'red'), (1, 1, 'blue'), (1, "
        "NULL, 'x'), (2, 2, 'y'), (2, 2, 'y')"
    )
    project.contract({"t": {"key": ["a", "b"]}})
    for _ in range(3):
        assert project.run().tables["t"].failures == {"duplicate_a_b": 3, "missing_b": 1}
    assert project.rows("SELECT a, v FROM t") == [(2, "y")]
    assert project.staged("SELECT v, rejection_reason FROM rejects.t WHERE b IS NULL") == [("x", "missing_b")]


def test_many_runs_keep_few_files_and_every_version(two_rows):
    for number in range(MAX_FILES + 3):
        two_rows.source(f"UPDATE t SET v = '{number}' WHERE id = 1")
        two_rows.ingest()
    assert len(list((two_rows.folder / "staging").rglob("*.parquet"))) <= 2 * MAX_FILES
    assert two_rows.staged(VERSIONS.replace("FROM t", "FROM history.t")) == two_rows.rows(VERSIONS)
    assert len(two_rows.rows(VERSIONS)) == MAX_FILES + 4


BAD = "not a number"
EDITS = st.tuples(st.integers(1, 5), st.sampled_from([None, 0, 1, 2, BAD, "delete"]), st.integers(1, 6))


class Model:
    """What each load method promises, in plain Python. A row is (value, stamp)."""

    def __init__(self, load):
        self.load, self.current, self.ended = load, {}, []

    def run(self, source):
        tally = Counter()
        for key, row in source.items():
            held = self.current.get(key)
            if row[0] == BAD or (self.load == "append" and held not in (None, row)):
                tally["rejected"] += 1
            elif held != row:
                tally["updated" if held else "inserted"] += 1
                self.ended += [(key, *held)] if held else []
                self.current[key] = row
        for key in set(self.current) - set(source) if self.load in ("incremental", "truncate") else ():
            tally["deleted"] += 1
            self.ended.append((key, *self.current.pop(key)))
        return [tally[name] for name in ("rejected", "inserted", "updated", "deleted")]


@settings(max_examples=60 if SOAK else 2)
@given(days=st.lists(st.lists(EDITS, min_size=1, max_size=6), min_size=3, max_size=5))
def test_random_edits_end_as_a_plain_model_says(tmp_path_factory, days):
    project = Project(tmp_path_factory.mktemp("model"))
    project.source("CREATE TABLE t (id INT PRIMARY KEY, v INT, at INT)")
    loads = ("incremental", "truncate", "append", "upsert")
    tables = {f"{load}_{how}": {"from": "t", "load": load, "cursor": how} for load in loads for how in ("at", None)}
    keyless = {
        f"{load}_bag": {"query": "SELECT v FROM t WHERE v IS NOT 'not a number'", "load": load}
        for load in ("truncate", "append")
    }
    project.contract(tables | keyless)
    models, source, appended, edits = {name: Model(table["load"]) for name, table in tables.items()}, {}, Counter(), 0
    for day in days:
        for key, value, stamp in day:
            # Stamps go back and forth, but each edit moves its row's stamp, as promise 6 requires.
            edits += 1
            source[key] = (value, stamp * 1000 + edits)
            if value == "delete":
                del source[key]
        project.source("DELETE FROM t")
        project.source("INSERT INTO t VALUES (?, ?, ?)", [(key, *row) for key, row in source.items()])
        results = project.run(force=True).tables
        for name, model in models.items():
            read, rejected, inserted, updated, unchanged, deleted = counts(results[name])
            assert [rejected, inserted, updated, deleted] == model.run(source), (name, results[name].error)
            assert read == rejected + inserted + updated + unchanged
            expected = [(key, *row) for key, row in model.current.items()] + (
                model.ended if model.load == "incremental" else []
            )
            assert Counter(project.rows(f"SELECT id, v, at FROM {name}")) == Counter(expected), name
        bag = Counter((value,) for value, _ in source.values() if value != BAD)
        appended |= bag
        assert (
            Counter(project.rows("SELECT v FROM truncate_bag")),
            Counter(project.rows("SELECT v FROM append_bag")),
        ) == (bag, appended)
    assert project.run(verify).ok
