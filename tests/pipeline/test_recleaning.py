"""An edit of a table's cleaning neither loses a held row nor loads one twice, and a replay reads a row as before."""

from datetime import date, timedelta
from decimal import Decimal
from functools import partial

import pytest

from stagepost.pipeline.prune import prune
from stagepost.pipeline.replay import replay
from stagepost.pipeline.verify import verify
from tests.faults.story import succeeded
from tests.support.project import counts
from tests.support.soak import shortened

LOWER = {"clean": ["lower"]}
KEYLESS, UPSERT, APPEND = {}, {"key": "a"}, {"key": "a", "load": "append"}


def contract(project, table=UPSERT, **columns):
    project.contract({"t": {"from": "*.csv", "columns": {"a": {}, **columns}, **table}}, source={"path": "."})


def held(project, columns="a"):
    rows = project.staged(f'SELECT {columns} FROM "current".t ORDER BY ALL')
    assert project.run(verify).ok
    return [row[0] if len(row) == 1 else row for row in rows]


def replayed(project, **options):
    return succeeded(project, project.run(replay, **options)).tables["t"]


@pytest.mark.parametrize("table", shortened(1, [UPSERT, KEYLESS, APPEND]))
def test_a_held_row_that_new_cleaning_rejects_stays_although_its_file_is_gone(project, table):
    contract(project, table)
    first = project.write("1.csv", "a\nFrance\nNarnia\n")
    project.ingest()
    first.unlink()
    project.write("2.csv", "a\nSpain\n")
    contract(project, table, a={"clean": ["country_code"]})
    assert "reject 1 of the rows that it held" in project.ingest()["t"].notes[1]
    assert held(project) == ["ESP", "FRA", "Narnia"]
    assert [counts(replayed(project)) for _ in range(3)] == [(3, 1, 0, 0, 2, 0)] * 3
    contract(project, table)
    project.ingest()
    assert held(project) == ["France", "Narnia", "Spain"]


@pytest.mark.parametrize("table", shortened(1, [UPSERT, KEYLESS, APPEND]))
def test_a_row_that_was_left_uncleaned_is_cleaned_once_its_rule_is_mended(project, table):
    project.write("1.csv", "a,n\nX,1\nY,0\n")
    for a, check, expected in (({}, "true", ["X", "Y"]), (LOWER, "n > 0", ["Y", "x"]), (LOWER, "true", ["x", "y"])):
        contract(project, table, a=a, n={"type": "int", "check": check})
        result = project.ingest()["t"]
        assert held(project) == expected
    assert counts(result) == (2, 0, 0, 0, 2, 0)


def test_rows_whose_keys_new_cleaning_merges_stay_where_they_differ(project):
    project.write("1.csv", "a,n\nX,1\nx,2\nY,3\ny,3\n")
    for a in ({}, LOWER):
        contract(project, a=a, n={})
        project.ingest()
    assert held(project, "a, n") == [("X", "1"), ("x", "2"), ("y", "3")]


def test_a_repeat_that_stands_rejected_does_not_keep_the_old_form_of_its_row(project):
    project.write("1.csv", "a\nX\nX\n")
    for a in ({}, LOWER):
        contract(project, KEYLESS, a={"unique": True, **a})
        project.ingest()
    assert held(project) == ["x"]


def test_with_no_key_a_cleaned_row_is_not_taken_for_another_file_s(project):
    project.write("1.csv", "a\nX\n")
    project.write("2.csv", "a\nx\n")
    for a in ({}, LOWER):
        contract(project, KEYLESS, a=a)
        project.ingest()
    assert held(project) == ["x", "x"]


@pytest.mark.parametrize("table", [KEYLESS, UPSERT, APPEND])
def test_a_number_that_turns_into_text_is_not_loaded_twice(project, table):
    project.write("1.csv", "a\n007\n")
    for a in ({"type": "int"}, {}):
        contract(project, table, a=a)
        project.ingest()
    assert held(project) == ["007"]


def test_an_appended_item_is_not_rejected_because_its_column_widens(project):
    project.contract({"t": {"from": "*.jsonl", "load": "append"}}, source={"path": "."})
    project.write("1.jsonl", '{"id": 1, "v": 2}\n{"id": 2, "v": 2.5}')
    project.ingest()
    project.write("2.jsonl", '{"id": 3, "v": "x"}')
    assert project.ingest()["t"].rejected == 0
    assert held(project, "v") == ["2", "2.5", "x"]
    project.write("2.jsonl", '{"id": 3, "v": "y"}')
    assert project.ingest()["t"].failures == {"changed_id": 1}


@pytest.mark.parametrize("load", ["upsert", "incremental"])
@pytest.mark.parametrize(("cleaning", "key"), [(LOWER, "a-1"), ({"type": "int", "clean_sql": "id[3:]"}, 1)])
def test_child_rows_carry_the_cleaned_key_of_their_item(project, load, cleaning, key):
    table = {"from": "t.jsonl", "key": "id", "load": load, "other_columns": "keep", "columns": {"id": cleaning}}
    project.contract({"t": table}, source={"path": "."})
    for value in (1, 2):
        project.write("t.jsonl", f'{{"id": "A-1", "l": [{{"m": [{value}]}}]}}')
        project.ingest()
        assert project.staged('SELECT t__l_t_id, value FROM "current".t__l__m') == [(key, value)]
        assert project.rows("PRAGMA foreign_key_check") == []


WAYS = [
    ("date", "03/04/2025", "25/04/2025", "04/26/2025", date(2025, 4, 3)),
    ("date", "03/04/2025", "04/25/2025", "26/04/2025", date(2025, 3, 4)),
    ("decimal(10,3)", "1,234", "2,5", "3.5", Decimal("1.234")),
    ("decimal(10,4)", "1.234", "2.5", "3,5", Decimal("1.234")),
    ("float", "1.234", "2,5", "3.5", 1234),
]


@pytest.mark.parametrize("later_file", shortened(1, ["1.csv", "2.csv"]))
@pytest.mark.parametrize(("kind", "doubtful", "settling", "later", "value"), WAYS)
def test_a_replay_reads_a_value_as_before_once_the_one_that_settled_it_is_gone(
    project, later_file, kind, doubtful, settling, later, value
):
    contract(project, v={"type": kind})
    project.write("1.csv", f"a;v\nx;{doubtful}\ny;{settling}\n")
    project.ingest()
    project.write(later_file, f"a;v\ny;{later}\n")
    project.ingest()
    assert counts(replayed(project)) == (2, 0, 0, 0, 2, 0)
    assert held(project, "a, v")[0] == ("x", value)


def test_the_date_order_lasts_through_rejection_cleaning_and_pruning_until_the_contract_names_another(project):
    project.write("1.csv", "a,v,n\nx,03/04/2025,N\ny,04/25/2025,M\n")
    project.write("2.csv", "a,v,n\ny,26/04/2025,M\n")
    contract(project, v={"type": "date"}, n={"check": "n <> 'N'"})
    project.ingest()
    for n in ({}, LOWER, {}):
        contract(project, v={"type": "date"}, n=n)
        replayed(project)
        assert project.run(partial(prune, keep=timedelta(0))).ok
        assert held(project, "v")[0] == date(2025, 3, 4)
    contract(project, v={"type": "date", "date_order": "dmy"}, n={})
    replayed(project)
    assert held(project, "v")[0] == date(2025, 4, 3)
    assert [name for name, *_ in project.staged("DESCRIBE landing.t") if name.startswith("_sp")] == []


@pytest.mark.parametrize(("before", "after"), [(UPSERT, KEYLESS), (APPEND, UPSERT)])
def test_a_forced_replay_follows_a_key_or_load_method_that_was_taken_out(project, before, after):
    project.write("1.csv", "a\nx\n")
    contract(project, before)
    project.ingest()
    contract(project, after)
    assert "--force" in project.run().reason
    replayed(project, force=True)
    assert counts(project.ingest()["t"]) == (1, 0, 0, 0, 1, 0)


def test_a_replay_leaves_alone_a_table_that_the_contract_no_longer_lists(project):
    project.write("1.csv", "a\nX\n")
    contract(project, a=LOWER)
    project.ingest()
    project.contract({"other": {"from": "1.csv"}}, source={"path": "."})
    project.ingest()
    assert list(succeeded(project, project.run(replay)).tables) == ["other"]
    assert held(project) == ["x"]
