"""Editing a contract after a load doubles no row, and leaves a way to any design."""

import shutil

import pytest

from stagepost.pipeline.plan import plan
from stagepost.pipeline.replay import replay
from stagepost.pipeline.verify import verify
from tests.support.project import counts


@pytest.fixture
def edit(project):
    project.write("t.csv", "name,day,n\nann,01/02/2024,1\nbob,03/04/2024,2\nbob,03/04/2024,2\n")

    def write(table=None, **columns):
        listed = {"name": {}, "day": {"type": "date", "date_order": "dmy"}} | columns
        project.contract({"t": {"from": "t.csv", "columns": listed, **(table or {})}}, source={"path": "."})

    return write


@pytest.mark.parametrize(
    ("columns", "first"),
    [
        ({"name": {"clean": "upper"}}, ("ANN", "2024-02-01")),
        ({"day": {"type": "date", "date_order": "mdy"}}, ("ann", "2024-01-02")),
        ({"n": {"type": "int"}}, ("ann", "2024-02-01", 1)),
        ({"n": {"type": "int", "clean": "trim"}, "name": {"clean": "upper"}}, ("ANN", "2024-02-01", 1)),
    ],
)
def test_other_cleaning_or_a_new_column_changes_appended_rows_in_place(project, edit, columns, first):
    edit()
    project.ingest()
    edit(**columns)
    assert project.run(plan).tables["t"].inserted == 0
    for _ in range(2):
        project.ingest()
        rows = project.rows("SELECT * FROM t ORDER BY 1")
        assert (len(rows), rows[0]) == (3, first)


def test_other_cleaning_of_an_upserts_key_leaves_no_row_under_the_old_key(project, edit):
    edit({"key": "name"})
    project.ingest()
    edit({"key": "name"}, name={"clean": "upper"})
    project.ingest()
    assert project.rows("SELECT name FROM t ORDER BY 1") == [("ANN",), ("BOB",)]


def test_rows_that_cannot_be_cleaned_again_stop_the_table(project, edit):
    edit()
    project.ingest()
    shutil.rmtree(project.folder / "staging")
    project.ingest()
    edit(name={"clean": "upper"})
    assert "would load twice" in project.run().reason


def test_a_forced_replay_gives_a_table_a_key_and_narrower_types(project, edit):
    edit(n={})
    project.ingest()
    edit({"key": "name"}, n={"type": "int"})
    assert "replay CONTRACT -t t --force" in project.run(force=True).reason
    assert not project.run(replay).ok
    assert counts(project.run(replay, force=True).tables["t"]) == (3, 1, 2, 0, 0, 0)
    assert counts(project.ingest()["t"]) == (3, 1, 0, 0, 2, 0)
    assert (project.rows("SELECT name, n FROM t ORDER BY 1"), project.run(verify).ok) == (
        [("ann", 1), ("bob", 2)],
        True,
    )
