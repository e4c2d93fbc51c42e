import codecs
import csv
import io

from tests.sources.files.loading import file_contract, reasons, rejects, report
from tests.sources.files.reading import workbook

COLUMNS = {"id": {"type": "int"}, "name": {"required": True}, "qty": {"type": "int"}}


def test_a_reject_has_its_original_text_its_place_and_all_its_reasons(project):
    project.write("data/in/t.csv", 'Stock\n\nid,name,qty,note\n1,ok,1,\n2,, Łódź ,"a\nb"\n3,"x,y",1\n')
    file_contract(project, "in/t.csv", key="id", columns=COLUMNS)
    project.ingest()
    assert (project.folder / "output/job/invalid/t_invalid.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert [list(row.values()) for row in rejects(project)] == [
        ["2", "", " Łódź ", "a\nb", "in/t.csv", "5", "", "invalid_qty; missing_name"],
        ["3", "x,y", "1", "", "in/t.csv", "7", '3,"x,y",1', "malformed_row"],
    ]
    assert report(project) == {
        "input rows": 3,
        "valid rows": 1,
        "rejected rows": 2,
        "validation failures": {"invalid_qty": 1, "malformed_row": 1, "missing_name": 1},
    }


def test_no_cell_becomes_a_formula_and_numbers_stay_numbers(project):
    shown = {
        "=1+1": "'=1+1",
        " =1+1": "' =1+1",
        "@SUM(A1)": "'@SUM(A1)",
        "-1+A1": "'-1+A1",
        "+A1": "'+A1",
        "a;=1+1": "a;'=1+1",
        "a\n=1+1": "a\n'=1+1",
        "-3.99": "-3.99",
        "a@b.org": "a@b.org",
    }
    content = io.StringIO()
    csv.writer(content).writerows([["id", "=name"], [1, "good"], *(["x", text] for text in shown)])
    project.write("data/t.csv", content.getvalue())
    file_contract(project, "t.csv", columns={"id": {"type": "int"}})
    project.ingest()
    assert [row["'=name"] for row in rejects(project)] == list(shown.values())


def test_both_files_follow_the_input_and_a_repeated_run_leaves_them_the_same(project):
    project.write("data/t.csv", "id,name,qty\n1,a,1\n2,,1\n")
    file_contract(project, "t.csv", key="id", columns=COLUMNS)
    project.ingest()
    first = rejects(project), report(project)
    project.ingest()
    assert (rejects(project), report(project)) == first
    project.write("data/t.csv", "id,name,qty\n1,a,1\n2,b,1\n")
    project.ingest()
    assert rejects(project) == []
    assert report(project) == {"input rows": 2, "valid rows": 2, "rejected rows": 0, "validation failures": {}}


def test_a_table_that_max_rejected_stops_still_shows_its_rejects(project):
    project.write("data/t.csv", "id,name,qty\n1,a,1\n2,,1\n")
    file_contract(project, "t.csv", key="id", columns=COLUMNS, max_rejected=0)
    assert not project.run().ok
    assert reasons(project) == {3: "missing_name"}


def test_an_input_that_cannot_be_read_leaves_no_stale_files(project):
    path = project.write("data/t.csv", "id,name,qty\n1,a,1\n2,,1\n")
    file_contract(project, "t.csv", key="id", columns=COLUMNS)
    project.ingest()
    path.unlink()
    assert not project.run().ok
    assert list((project.folder / "output/job").glob("*/t_*")) == []


def test_a_source_column_does_not_hide_an_added_one(project):
    project.write("data/t.csv", "id,name,qty,rejection_reason\n1,a,1,old\n2,,1,old\n")
    file_contract(project, "t.csv", columns=COLUMNS)
    project.ingest()
    (row,) = rejects(project)
    assert (row["rejection_reason (in source)"], row["rejection_reason"]) == ("old", "missing_name")


def test_a_workbooks_number_is_shown_as_the_sheet_has_it(project):
    project.write("data/t.xlsx", "").write_bytes(workbook({"Data": [list(COLUMNS), [1, "a", 1], [2, "b", 2.6]]}))
    file_contract(project, "t.xlsx", columns=COLUMNS)
    project.ingest()
    assert [(row["qty"], row["rejection_reason"]) for row in rejects(project)] == [("2.6", "invalid_qty")]


def test_a_cursor_read_reports_the_whole_table(project):
    project.source("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, at INTEGER)")
    project.source("INSERT INTO t VALUES (?, ?, ?)", [(n, n, n) for n in range(10)])
    project.contract({"t": {"cursor": "at"}})
    project.ingest()
    assert not (project.folder / "output/job/invalid/t_invalid.csv").exists()
    project.source("UPDATE t SET n = 'two', at = 20 WHERE id = 2; DELETE FROM t WHERE id = 3")
    assert project.run().tables["t"].read < 9
    assert report(project) == {
        "input rows": 9,
        "valid rows": 8,
        "rejected rows": 1,
        "validation failures": {"invalid_n": 1},
    }
    assert [row["n"] for row in rejects(project)] == ["two"]
