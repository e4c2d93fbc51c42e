"""Restore, replay and a rebuild meet tables whose columns have changed over time."""

import shutil
from functools import partial

import pytest

from stagepost.pipeline.replay import replay
from stagepost.pipeline.restore import restore
from tests.faults.api import serving
from tests.faults.story import succeeded


@pytest.mark.parametrize("mishap", ["staging is lost", "a restore"])
def test_two_fields_whose_names_clash_never_change_columns(project, mishap):
    items = [{"id": 1, "old": "kept"}]
    with serving(items) as api:
        columns = {"columns": {"new": {"from": "old"}}, "other_columns": "keep"}
        project.contract({"t": {"from": "/t", "key": "id", **columns}}, source={"base_url": api.url, "rps": 0})
        project.ingest()
        for item in ({"id": 2, "a_b": "flat"}, {"id": 3, "a": {"b": "nested"}}):
            items.insert(0, item)
            project.ingest()
        if mishap == "a restore":
            succeeded(project, project.run(partial(restore, run_id=1)))
        else:
            shutil.rmtree(project.folder / "staging")
        assert project.ingest()["t"].updated == 0
    assert project.rows("SELECT new, a_b, a_b_2 FROM t ORDER BY id") == [
        ("kept", None, None),
        (None, "flat", None),
        (None, None, "nested"),
    ]


def test_a_restore_brings_back_the_values_of_a_column_that_has_gone(project):
    project.source("CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b TEXT); INSERT INTO t VALUES (1, 'a', 'b')")
    project.contract()
    for change in ("", "ALTER TABLE t DROP COLUMN b; UPDATE t SET a = 'z'", "UPDATE t SET a = 'a'"):
        project.source(change)
        project.ingest()
    succeeded(project, project.run(partial(restore, run_id=1)))
    assert project.rows("SELECT a, b FROM t WHERE current_record") == [("a", "b")]


def test_a_replay_does_not_clean_twice_what_came_from_a_column_of_another_name(project):
    def contract(header, mark):
        columns = {"id": {}, "v": {"from": header, "clean_sql": f"v || '{mark}'"}}
        project.contract({"t": {"from": "t.csv", "key": "id", "columns": columns}}, source={"path": "data"})

    for header, row in (("old", "1,a"), ("new", "2,b")):
        project.write("data/t.csv", f"id,{header}\n{row}\n")
        contract(header, "!")
        project.ingest()
    contract("new", "?")
    succeeded(project, project.run(replay))
    assert project.rows("SELECT v FROM t ORDER BY id") == [("a?",), ("b?",)]


def test_rows_that_the_target_holds_in_part_are_not_appended_again_when_staging_is_lost(project):
    project.source("CREATE TABLE log (a TEXT, b TEXT); INSERT INTO log VALUES ('a', 'b')")
    project.contract({"log": {"load": "append"}})
    project.execute("CREATE TABLE log (a TEXT)")
    project.ingest()
    shutil.rmtree(project.folder / "staging")
    assert "lacks b, so its rows cannot be matched" in project.run().reason
    project.contract({"log": {"load": "append", "columns": {"a": {}}}})
    project.source("INSERT INTO log VALUES ('c', 'd')")
    project.ingest()
    assert project.rows("SELECT a FROM log ORDER BY a") == [("a",), ("c",)]
