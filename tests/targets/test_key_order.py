"""Scattered keys reach a table of ours in the order of their key, and a table of the user's as they were read."""

import random
from functools import partial

import pytest

from stagepost.pipeline.republish import republish
from stagepost.pipeline.run import Run
from stagepost.pipeline.verify import verify
from stagepost.staging import key_order
from stagepost.staging.access import write_store
from stagepost.staging.workspace import Workspace
from tests.support.soak import shortened

KEYS = random.Random(1).sample([(word, number) for word in ("a", "B", "é", "a b") for number in range(-50, 50)], 400)


@pytest.fixture(params=shortened(1, [4_000, 1 << 20]), ids="{} bytes at a time".format)
def all_is_large(request, monkeypatch):
    monkeypatch.setattr(key_order, "BYTES_WORTH_SORTING", 1)
    monkeypatch.setattr(Run, "landing_bytes", request.param)


def fill(project, **table):
    project.source("CREATE TABLE t (word VARCHAR(9), number INT, v INT, PRIMARY KEY (word, number))")
    project.source("INSERT INTO t VALUES (?, ?, 0)", KEYS)
    project.contract({"t": table})


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize("sample", [1, 20_000])
def test_rows_are_stored_in_the_order_of_their_key(project, monkeypatch, sample):
    monkeypatch.setattr(key_order, "SAMPLE_ROWS", sample)
    fill(project)
    project.ingest()
    assert project.rows("SELECT word, number FROM t ORDER BY rowid") == sorted(KEYS)


@pytest.mark.usefixtures("all_is_large")
def test_a_table_of_the_users_gets_its_rows_as_they_came(project):
    fill(project, load="upsert")
    project.execute("CREATE TABLE t (word VARCHAR(9), number INT, v INT)")
    project.ingest()
    assert project.rows("SELECT word, number FROM t ORDER BY rowid") == KEYS


@pytest.mark.usefixtures("all_is_large")
def test_a_row_follows_the_one_that_it_references(any_target):
    def write(count):
        # A date that is spelled out is read in a second pass, after the plain ones.
        lines = (f"{-n},{1 - n if n else ''},{'2024-03-01' if n % 3 else '1 March 2024'}\n" for n in range(count))
        any_target.write("data/t.csv", "id,boss,since\n" + "".join(lines))

    columns = {"id": {"type": "int"}, "boss": {"type": "int"}, "since": {"type": "date"}}
    any_target.contract({"t": {"from": "t.csv", "key": "id", "columns": columns}}, source={"path": "data"})
    any_target.execute(
        "CREATE TABLE {t} (id INT PRIMARY KEY, boss INT, since DATE, FOREIGN KEY (boss) REFERENCES {t} (id))"
    )
    for count in (100, 200):
        write(count)
        any_target.ingest()
        assert any_target.rows("SELECT COUNT(*) FROM {t}") == [(count,)]
    any_target.execute(*(f"DELETE FROM {{t}} WHERE id = {-n}" for n in range(199, 190, -1)))
    assert any_target.run(partial(verify, repair=True)).ok
    assert any_target.rows("SELECT COUNT(*) FROM {t}") == [(200,)]


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize(("load", "versions"), [("incremental", 600), ("truncate", 360)])
def test_inserts_updates_and_deletes_all_arrive(any_target, load, versions):
    fill(any_target, load=load)
    any_target.ingest()
    any_target.source("DELETE FROM t WHERE number % 10 = 0; UPDATE t SET v = 1 WHERE number % 2")
    any_target.ingest()
    assert any_target.rows("SELECT COUNT(*), SUM(v) FROM {t}") == [(versions, 200)]
    any_target.execute("DELETE FROM {t}")
    assert any_target.run(republish).ok
    assert any_target.rows("SELECT COUNT(*), SUM(v) FROM {t}") == [(versions, 200)]
    assert any_target.run(verify).ok


def test_rows_that_pass_through_a_join_keep_their_order(project):
    project.contract()
    with write_store(project.load()) as store, Workspace(store, "t") as work:
        work.table("t", "SELECT n FROM range(1_000_000) AS numbers (n) ORDER BY n")
        batches = work.batches_in_order("FROM t ANTI JOIN range(0, 1_000_000, 50) AS bad (n) USING (n)", 8)
        assert [n for batch in batches for n in batch["n"].to_pylist()] == [n for n in range(1_000_000) if n % 50]
