"""A held row is cleaned again from what its source sent, whatever has happened to the source or the store since."""

import shutil
from datetime import date, timedelta
from decimal import Decimal
from functools import partial

import pytest
from xlsxwriter import Workbook

from stagepost.pipeline import design
from stagepost.pipeline.prune import prune
from stagepost.pipeline.replay import replay
from stagepost.pipeline.restore import restore
from stagepost.staging.state import Origin
from tests.faults.story import succeeded
from tests.pipeline.test_recleaning import APPEND, KEYLESS, LOWER, UPSERT, contract, held, replayed
from tests.support.project import counts
from tests.support.soak import shortened

EACH_LOAD = pytest.mark.parametrize("table", shortened(1, [KEYLESS, UPSERT, APPEND]))


def only_file(project, name, text):
    for path in project.folder.glob("*.csv"):
        path.unlink()
    project.write(name, text)
    return project.ingest()["t"]


def lose_staging(project):
    shutil.rmtree(project.folder / "staging")


@EACH_LOAD
@pytest.mark.parametrize("listed", [{"v": {}}, {}])
def test_a_column_that_the_last_file_lacks_keeps_its_earlier_values(project, table, listed):
    table = table | {"other_columns": "keep"}
    contract(project, table, **listed)
    only_file(project, "1.csv", "a,v\nX, one \n")
    only_file(project, "2.csv", "a\nY\n")
    assert project.run(partial(prune, keep=timedelta(0))).ok
    assert counts(replayed(project)) == (2, 0, 0, 0, 2, 0)
    contract(project, table, a=LOWER, **listed)
    assert project.ingest()["t"].schema_changes == ()
    assert held(project, "a, v") == [("x", "one"), ("y", None)]


def test_a_forced_replay_keeps_a_column_that_the_last_file_lacks(project):
    contract(project, v={})
    only_file(project, "1.csv", "a,v\nx,01\n")
    only_file(project, "2.csv", "a\ny\n")
    contract(project, v={"type": "int"})
    replayed(project, force=True)
    assert held(project, "a, v") == [("x", 1), ("y", None)]


@EACH_LOAD
@pytest.mark.parametrize("at_once", [False, True])
def test_rows_from_before_a_header_was_renamed_are_cleaned_too(project, table, at_once):
    contract(project, table, v={})
    only_file(project, "1.csv", "a,v\nX,1\n")
    for a in (LOWER,) if at_once else ({}, LOWER):
        contract(project, table, a=a, v={"from": "w"})
        only_file(project, "2.csv", "a,w\nY,2\n")
    assert held(project, "a, v") == [("x", "1"), ("y", "2")]
    contract(project, table, a=LOWER, v={"from": "w", "type": "int"})
    replayed(project, force=True)
    assert held(project, "a, v") == [("x", 1), ("y", 2)]


def test_an_item_from_before_a_field_was_renamed_stays_as_it_is(project):
    for at, field in enumerate(("old", "new")):
        columns = {"a": {}, "v": {"from": field, "clean_sql": f"v || '{at}'"}}
        project.contract({"t": {"from": "t.jsonl", "key": "a", "columns": columns}}, source={"path": "."})
        project.write("t.jsonl", f'{{"a": {at}, "{field}": "x"}}')
        project.ingest()
    assert "1 row stayed unchanged" in " ".join(replayed(project).notes)
    assert held(project, "v") == ["x0", "x1"]


@EACH_LOAD
@pytest.mark.parametrize("old_file_stays", [False, True])
def test_a_header_that_was_renamed_before_the_contract_followed_loses_and_doubles_nothing(
    project, table, old_file_stays
):
    table = table | {"other_columns": "keep"}
    contract(project, table, v={})
    only_file(project, "0.csv", "a,v\nw,0\n")
    first = project.write("1.csv", "a,v\nx,1\n")
    if not old_file_stays:
        only_file(project, "1.csv", "a,v\nx,1\n")
        first.unlink()
    project.write("2.csv", "a,w\ny,2\n")
    project.ingest()
    contract(project, table, v={"from": "w"})
    assert only_file(project, "2.csv", "a,w\ny,2\n").rejected == 0
    replayed(project)
    assert held(project, "a, v") == [("w", "0"), ("x", "1"), ("y", "2")]


@EACH_LOAD
def test_a_column_that_feed_and_contract_have_both_dropped_keeps_its_types_and_cleaned_values(project, table):
    table = table | {"other_columns": "keep"}
    contract(project, table, d={"type": "date", "date_order": "dmy"}, c={"clean": ["country_code"]})
    only_file(project, "1.csv", "a,d,c\nX,01/02/2024,Germany\n")
    for a, key in (({}, "X"), (LOWER, "x")):
        contract(project, table, a=a)
        only_file(project, "2.csv", "a\nz\n")
        assert [counts(replayed(project)) for _ in range(2)] == [(2, 0, 0, 0, 2, 0)] * 2
        assert held(project, "a, d, c") == [(key, date(2024, 2, 1), "DEU"), ("z", None, None)]


@EACH_LOAD
def test_a_new_column_may_be_listed_in_the_same_edit_as_a_cleaner(project, table):
    contract(project, table)
    only_file(project, "1.csv", "a\nX\n")
    contract(project, table, a=LOWER, v={"required": True})
    assert only_file(project, "1.csv", "a,v\nX,1\n").rejected == 0
    assert held(project, "a, v") == [("x", "1")]


@EACH_LOAD
def test_an_expression_over_a_new_column_leaves_the_rows_that_came_without_it(project, table):
    contract(project, table, v={"clean_sql": "concat(v, last)"})
    only_file(project, "1.csv", "a,v,last\nx,Ann,Lee\n")
    (project.folder / "1.csv").unlink()
    project.write("2.csv", "a,v,surname\ny,Bob,Ray\n")
    contract(project, table, v={"clean_sql": "concat(v, surname)"})
    if table != UPSERT:
        assert "without a column that `clean_sql` now names" in project.run().reason
    project.ingest(force=table != UPSERT)
    assert "1 row stayed unchanged" in " ".join(replayed(project).notes)
    assert held(project, "v") == ["AnnLee", "BobRay"]


def test_an_expression_sees_a_database_s_columns_in_their_own_types_in_a_replay_and_when_they_are_empty(project):
    project.source("CREATE TABLE t (a INTEGER PRIMARY KEY, n DECIMAL(9,2), d DATE)")
    project.source("INSERT INTO t VALUES (1, 2.5, '2024-01-02')")
    columns = {"a": {}, "v": {"type": "float", "clean_sql": "n / 3 + year(d)"}}
    project.contract({"t": {"load": "upsert", "columns": columns}})
    project.ingest()
    assert counts(replayed(project)) == (1, 0, 0, 0, 1, 0)
    project.source("DELETE FROM t; INSERT INTO t VALUES (2, NULL, NULL)")
    project.ingest()
    assert held(project, "v") == [2.5 / 3 + 2024, None]


def test_a_listed_column_keeps_its_source_s_type_while_the_source_lacks_it(project):
    project.contract({"t": {"load": "upsert", "columns": {"a": {}, "v": {"check": "v > 0"}}}})
    for key, more, value in ((1, ", v REAL", ", 1.5"), (2, "", ""), (3, ", v REAL", ", 3.5")):
        project.source(f"DROP TABLE IF EXISTS t; CREATE TABLE t (a INTEGER PRIMARY KEY{more})")
        project.source(f"INSERT INTO t VALUES ({key}{value})")
        assert project.ingest()["t"].schema_changes == ()
        replayed(project)
    assert held(project, "a, v") == [(1, 1.5), (2, None), (3, 3.5)]


def test_a_column_that_a_forced_replay_left_behind_can_be_listed_again(project):
    contract(project, v={}, n={})
    only_file(project, "1.csv", "a,v,n\nx,one,1\n")
    contract(project, n={"type": "int"})
    replayed(project, force=True)
    contract(project, v={}, n={"type": "int"})
    replayed(project)
    assert held(project, "v") == ["one"]


def test_a_key_that_is_added_by_a_forced_replay_takes_the_later_run_s_row(project):
    contract(project, KEYLESS, v={})
    for row in ("x,1", "x,2"):
        only_file(project, "1.csv", f"a,v\n{row}\n")
    contract(project, v={})
    replayed(project, force=True)
    assert held(project, "v") == ["2"]


def test_a_column_that_now_comes_from_another_is_filled_from_that_one(project):
    for source in ("v", "w"):
        contract(project, v={"from": source})
        only_file(project, f"{source}.csv", f"a,v,w\n{source},1,2\n")
    replayed(project)
    assert held(project, "a, v") == [("v", "2"), ("w", "2")]


def test_a_database_column_that_was_never_read_does_not_empty_the_one_that_it_now_fills(project):
    project.source("CREATE TABLE t (a TEXT PRIMARY KEY, v TEXT, w TEXT); INSERT INTO t VALUES ('x', '1', '2')")
    project.contract({"t": {"columns": {"a": {}, "v": {}}}})
    project.ingest()
    project.contract({"t": {"columns": {"a": {}, "v": {"from": "w"}}}})
    replayed(project)
    assert held(project, "a, v") == [("x", "1")]


def test_a_forced_replay_says_that_its_rejects_have_left_the_table(project):
    contract(project, v={})
    only_file(project, "1.csv", "a,v\nx,1\ny,two\n")
    contract(project, v={"type": "int"})
    notes = " ".join(replayed(project, force=True).notes)
    assert "no longer in the table" in notes
    assert "keeps the version" not in notes


@pytest.mark.parametrize(
    ("kind", "wrong", "cells", "expected"),
    [
        ("date", {"date_order": "mdy"}, ("03/04/2025", "25/04/2025"), [date(2025, 4, 3), date(2025, 4, 25)]),
        ("decimal(10,3)", {"decimal": "."}, ("1,234", "2,5"), [Decimal("1.234"), Decimal("2.5")]),
    ],
)
def test_a_wrong_date_order_or_mark_that_is_taken_out_is_forgotten(project, kind, wrong, cells, expected):
    for declared in (wrong, {}):
        contract(project, KEYLESS, v={"type": kind, **declared})
        only_file(project, "1.csv", "a;v\nx;{}\ny;{}\n".format(*cells))
    assert held(project, "v") == expected


def test_the_date_order_follows_a_column_that_is_renamed(project):
    contract(project, v={"type": "date"})
    only_file(project, "1.csv", "a,v\nx,03/04/2025\ny,04/25/2025\n")
    only_file(project, "1.csv", "a,v\ny,26/04/2025\n")
    contract(project, w={"type": "date", "from": "v"})
    replayed(project)
    assert held(project, "w") == [date(2025, 3, 4), date(2025, 4, 26)]


@EACH_LOAD
@pytest.mark.parametrize(("before", "after", "expected"), [({}, LOWER, "0x"), ({"type": "int"}, {}, "007")])
def test_rows_restored_to_before_an_edit_are_cleaned_again(project, table, before, after, expected):
    project.write("1.csv", f"a\n{expected.upper()}\n")
    runs = []
    for a in (before, after):
        contract(project, table, a=a)
        runs.append(succeeded(project, project.run()).run_id)
    succeeded(project, project.run(partial(restore, run_id=runs[0])))
    project.ingest()
    assert held(project) == [expected]


def test_a_restored_row_keeps_the_raw_form_of_a_header_that_was_renamed(project):
    contract(project, v={"clean_sql": "v || '!'"})
    project.write("1.csv", "a,v\nx,1\n")
    first = succeeded(project, project.run()).run_id
    contract(project, v={"from": "w", "clean_sql": "v || '!'"})
    only_file(project, "1.csv", "a,w\nx,2\n")
    succeeded(project, project.run(partial(restore, run_id=first)))
    assert counts(replayed(project)) == (1, 0, 0, 0, 1, 0)
    assert held(project, "v") == ["1!"]


@EACH_LOAD
@pytest.mark.parametrize("runs_between", [0, 1])
@pytest.mark.parametrize(
    ("before", "after"), [({}, LOWER), ({"clean": ["upper"], "type": "int"}, {"clean": ["upper"]})]
)
def test_an_edit_that_would_load_rebuilt_rows_twice_is_refused(project, table, runs_between, before, after):
    contract(project, table, a=before)
    only_file(project, "1.csv", "a\n007\n" if before else "a\nX\n")
    rows = held(project)
    lose_staging(project)
    for _ in range(runs_between):
        project.ingest()
    contract(project, table, a=after)
    for _ in range(2):
        assert "would load twice" in project.run().reason
        assert not project.run(replay).ok
    assert held(project) == rows


@EACH_LOAD
def test_a_forced_edit_cleans_the_rows_that_have_a_raw_form_and_keeps_the_others(project, table):
    contract(project, table)
    only_file(project, "1.csv", "a\nx\n")
    lose_staging(project)
    project.write("2.csv", "a\nY\n")
    project.ingest()
    contract(project, table, a=LOWER)
    project.ingest(force=True)
    assert counts(project.ingest()["t"]) == (2, 0, 0, 0, 2, 0)
    assert held(project) == ["x", "y"]


def test_a_replay_keeps_a_keyless_row_and_its_rebuilt_twin(project):
    project.contract({"t": {"load": "append"}})
    project.source("CREATE TABLE t (a TEXT); INSERT INTO t VALUES ('x')")
    project.ingest()
    lose_staging(project)
    project.source("INSERT INTO t VALUES ('x')")
    project.ingest()
    assert counts(replayed(project)) == (1, 0, 0, 0, 1, 0)
    assert held(project) == ["x", "x"]


@EACH_LOAD
def test_a_column_that_is_listed_again_is_filled_in_the_rows_that_came_meanwhile(project, table):
    for columns, rows in (({"v": {}}, "x,1\n"), ({}, "x,1\ny,2\n"), ({"v": {}}, "x,1\ny,2\nz,3\n")):
        contract(project, table, **columns)
        assert only_file(project, "1.csv", "a,v\n" + rows).rejected == 0
    assert counts(project.ingest()["t"]) == (3, 0, 0, 0, 3, 0)
    assert held(project, "a, v") == [("x", "1"), ("y", "2"), ("z", "3")]


def test_a_column_that_is_listed_again_overwrites_no_appended_value(project):
    for columns, row in (({"v": {}}, "x,1"), ({}, "x,1"), ({"v": {}}, "x,2")):
        contract(project, KEYLESS, **columns)
        only_file(project, "1.csv", f"a,v\n{row}\n")
    assert held(project, "a, v") == [("x", "1"), ("x", "2")]


def test_of_keys_that_cleaning_merges_the_later_run_s_row_wins_although_the_file_has_one_name(project):
    contract(project, v={})
    for row in ("X,A", "x,b"):
        only_file(project, "1.csv", f"a,v\n{row}\n")
    contract(project, v=LOWER)
    replayed(project)
    contract(project, a=LOWER, v=LOWER)
    only_file(project, "1.csv", "a,v\nz,c\n")
    assert held(project, "a, v") == [("x", "b"), ("z", "c")]


def test_cleaning_may_change_every_key_but_not_merge_most_of_them(project):
    contract(project)
    for half in "XY":
        only_file(project, "1.csv", "a\n" + "".join(f"{half}{number}\n" for number in range(60)))
    contract(project, a=LOWER)
    project.ingest()
    assert len(held(project)) == 120
    contract(project, a={"clean_sql": "lower(a[2:])"}, table=UPSERT | {"max_deleted": 10})
    assert "held rows were cleaned again first. This run would retire 60" in project.run().reason
    project.ingest(force=True)
    assert len(held(project)) == 60


def test_a_column_that_widens_in_the_replay_before_an_ingest_is_reported(project):
    for a in ({"type": "int"}, {}):
        contract(project, a=a)
        result = only_file(project, "1.csv", "a\n7\n")
    assert result.schema_changes == ("Column a widened from int to text.",)


def test_a_replay_of_tables_that_were_never_loaded_says_so(project):
    contract(project)
    only_file(project, "1.csv", "a\nx\n")
    project.contract({"other": {"from": "1.csv"}}, source={"path": "."})
    assert "None of the contract's tables is staged" in project.run(replay).reason


@pytest.mark.parametrize(("kind", "value", "declared"), [("BOOLEAN", 1, {}), ("REAL", 2.5, {"type": "decimal(9,2)"})])
def test_an_appended_database_value_that_turns_into_text_is_not_loaded_twice(project, kind, value, declared):
    project.source(f"CREATE TABLE t (a {kind}); INSERT INTO t VALUES ({value})")
    for a in (declared, {"type": "text"}):
        project.contract({"t": {"load": "append", "columns": {"a": a}}})
        project.ingest()
    assert len(held(project)) == 1


def workbook(project, value, column):
    with Workbook(project.folder / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for line, row in enumerate((("a", "v"), ("real", 1.234), ("typed", value))):
            sheet.write_row(line, 0, row)
    project.contract({"t": {"from": "t.xlsx", "columns": {"a": {}, "v": column}}}, source={"path": "."})


def test_a_workbook_s_number_that_turns_into_text_is_spelled_as_the_sheet_shows_it(project):
    for column in ({"type": "float"}, {}):
        workbook(project, "1.5E0", column)
        project.ingest()
    assert held(project, "v") == ["1.234", "1.5E0"]


def test_a_workbook_s_number_that_was_stored_with_no_hint_loses_its_exponent_too(project, monkeypatch):
    workbook(project, "2.5", {"type": "float"})
    with monkeypatch.context() as first_release:
        first_release.setattr(design, "Origin", lambda *facts, has_hints: Origin(*facts))
        first_release.setattr("stagepost.sources.files.workbook.REAL", "_sp_unread_")
        project.ingest()
    workbook(project, "2.5", {})
    project.ingest()
    assert held(project, "v") == ["1.234", "2.5"]


def test_a_workbook_s_number_that_was_held_as_text_keeps_its_decimal_point(project):
    workbook(project, "2,5", {})
    project.ingest()
    workbook(project, "2,5", {"type": "float", "decimal": ","})
    replayed(project, force=True)
    assert held(project, "v") == [1.234, 2.5]
