"""A replay judges the last extract's rows as an ingest would."""

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from stagepost.pipeline.replay import replay
from tests.faults.story import succeeded
from tests.support.project import Project
from tests.support.soak import SOAK

LOADS = ("upsert", "incremental", "truncate", "append")
ROWS = st.lists(st.tuples(st.sampled_from("aAbc"), st.sampled_from(["1", "01", "2", "-5", "x"])), max_size=4)
WEEKS = st.lists(ROWS, min_size=1, max_size=3)


def contract(project, **rules):
    columns = {"id": {"clean": ["upper"]}, "q": {"type": "int", **rules}}
    tables = {load: {"from": "w*.csv", "key": "id", "load": load, "columns": columns} for load in LOADS}
    project.contract(tables, source={"path": "."})


def write(project, weeks):
    """Each file has a good row of its own, and the third sorts before the second as text."""
    for number, rows in zip((1, 2, 10), weeks, strict=False):
        lines = ["id,q", f"own{number},{100 + number}", *map(",".join, rows)]
        project.write(f"w{number}.csv", "\n".join(lines))


def standing(project):
    invalid = project.folder / "output" / "job" / "invalid"
    rows = " UNION ALL ".join(f"""SELECT '{load}', id, q FROM "current"."{load}" """ for load in LOADS)
    rejects = {load: (invalid / f"{load}_invalid.csv").read_text(encoding="utf-8") for load in LOADS}
    return project.staged(f"{rows} ORDER BY 1, 2"), rejects


@given(before=ROWS, weeks=WEEKS)
@example(before=[], weeks=[[("a", "1"), ("a", "1"), ("b", "-5")], [("a", "2"), ("b", "2")]])
@example(before=[("a", "1")], weeks=[[], [("A", "1"), ("a", "01")], [("b", "x")]])
@example(before=[("a", "1")], weeks=[[("A", "2")]])
@example(before=[("a", "1")], weeks=[[("A", "-5")]])
@settings(max_examples=100, phases=list(Phase) if SOAK else [Phase.explicit])
def test_a_replay_changes_nothing_until_a_rule_is_mended_and_then_equals_an_ingest(tmp_path_factory, before, weeks):
    replayed, ingested = projects = [Project(tmp_path_factory.mktemp("replay")) for _ in range(2)]
    for project in projects:
        contract(project, check="q > 0")
        for files in ([before], weeks):
            write(project, files)
            succeeded(project, project.run(force=True))
    was = standing(replayed)
    result = succeeded(replayed, replayed.run(replay))
    assert [(one.inserted, one.updated, one.deleted) for one in result.tables.values()] == [(0, 0, 0)] * len(LOADS)
    assert standing(replayed) == was

    for project in projects:
        contract(project)
    succeeded(replayed, replayed.run(replay))
    ingested.ingest()
    assert standing(replayed) == standing(ingested)


@pytest.mark.parametrize("load", ["upsert", "incremental"])
def test_a_held_row_that_a_later_one_got_rejected_is_replayed_once(project, load):
    table = {"from": "*.csv", "key": "id", "load": load, "columns": {"id": {}, "q": {"unique": True}}}
    project.contract({"t": table}, source={"path": "."})
    for name, rows in (("u1.csv", "1,10\n2,20"), ("u2.csv", "3,10\n4,40")):
        project.write(name, f"id,q\n{rows}")
        project.ingest()
    assert succeeded(project, project.run(replay)).tables["t"].failures == {"duplicate_q": 2}


def test_cleaning_a_key_again_keeps_the_later_row_once_the_files_are_gone(project):
    def load(**cleaning):
        table = {"from": "*.csv", "key": "id", "columns": {"id": cleaning, "q": {"type": "int"}}}
        project.contract({"t": table}, source={"path": "."})
        project.ingest()

    files = [project.write("w1.csv", "id,q\nA,10\nA,10\n"), project.write("w2.csv", "id,q\nA,99\n")]
    load()
    for file in files:
        file.unlink()
    project.write("w3.csv", "id,q\nB,3\n")
    load(clean=["upper"])
    assert project.rows("SELECT id, q FROM t ORDER BY id") == [("A", 99), ("B", 3)]
