import subprocess
import sys

import pytest

import stagepost
from stagepost.core.errors import ContractError
from tests.support.project import counts
from tests.targets.conftest import any_target  # noqa: F401

TOTALS = "-- key: colour\nSELECT colour, sum(qty) AS total FROM items GROUP BY ALL;\n"


def fill(project, **models):
    project.source("""
        CREATE TABLE items (id INT PRIMARY KEY, colour VARCHAR(10), qty INT);
        INSERT INTO items VALUES (1, 'red', 2), (2, 'red', 5), (3, 'blue', 4);
        CREATE TABLE notes (id INT PRIMARY KEY, note TEXT);
        INSERT INTO notes VALUES (1, 'one');""")
    project.contract({"items": {}, "notes": {}})
    for name, text in models.items():
        model(project, name, text)


def model(project, name, text):
    project.write(f"sql/models/job/{name}.sql", text)


def test_a_model_follows_its_inputs_and_its_edits_on_every_target(any_target):  # noqa: F811
    project = any_target
    fill(project, totals=TOTALS)
    project.ingest()
    assert project.rows("SELECT colour, total FROM {totals} ORDER BY 1") == [("blue", 4), ("red", 7)]

    project.source("UPDATE items SET qty = 6 WHERE id = 2; DELETE FROM items WHERE id = 3")
    assert counts(project.ingest()["totals"]) == (1, 0, 0, 1, 0, 1)
    assert project.rows("SELECT colour, total FROM {totals}") == [("red", 8)]

    model(project, "totals", "-- key: id\nSELECT id, qty / 4 AS total FROM items")
    assert "made afresh" in project.ingest()["totals"].notes[0]
    assert [row[:2] for row in project.rows("SELECT * FROM {totals} ORDER BY 1")] == [(1, 0.5), (2, 1.5)]
    assert counts(project.ingest()["totals"]) == (0,) * 6


def test_a_model_runs_only_when_its_text_its_macros_or_what_it_reads_has_changed(project):
    fill(project, totals=TOTALS, doubled="SELECT times(total) AS n FROM models.Totals")
    project.write("sql/macros/own.sql", "CREATE MACRO times(n) AS n * 2")
    project.ingest()

    def ran(**options):
        return {name for name, table in project.ingest(**options).items() if table.read} - {"items", "notes"}

    project.source("INSERT INTO notes VALUES (2, 'two')")
    assert ran() == set()
    assert ran(full=True) == {"totals", "doubled"}
    project.source("UPDATE items SET id = 9 WHERE id = 1")
    assert ran() == {"totals"}
    model(project, "totals", TOTALS.replace("sum", "1 + sum"))
    assert ran() == {"totals", "doubled"}
    project.write("sql/macros/own.sql", "CREATE MACRO times(n) AS n * 3")
    assert "doubled" in ran()
    assert project.rows("SELECT n FROM {doubled} ORDER BY 1") == [(15,), (24,)]


def test_a_model_that_reads_the_clock_or_a_file_is_never_left_stale(project):
    fill(project, rates="SELECT rate FROM read_csv('rates.csv')", clock="SELECT now() AS made")
    project.write("rates.csv", "rate\n1\n")
    project.ingest()
    project.write("rates.csv", "rate\n2\n")
    assert project.ingest()["clock"].inserted == 1
    assert project.rows("SELECT rate FROM {rates}") == [(2,)]


def test_a_run_with_no_new_model_text_does_not_import_the_parser(project):
    fill(project, totals=TOTALS)
    project.ingest()
    script = "import stagepost, sys; print(stagepost.ingest('job').tables['totals'].status, 'sqlglot' in sys.modules)"
    ran = subprocess.run([sys.executable, "-c", script], cwd=project.folder, capture_output=True, encoding="utf-8")
    assert (ran.stdout, ran.stderr) == ("succeeded False\n", "")


def test_an_unpublished_model_feeds_others_and_stays_out_of_the_target(project):
    fill(project, totals=f"-- publish: false\n{TOTALS}", best="FROM totals ORDER BY total DESC LIMIT 1")
    project.ingest()
    assert project.rows("SELECT colour FROM {best}") == [("red",)]
    assert project.rows("SELECT name FROM sqlite_master WHERE name = 'totals'") == []
    model(project, "totals", TOTALS)
    project.ingest()
    assert project.rows("SELECT count(*) FROM {totals}") == [(2,)]


def test_a_header_sets_rules_among_prose_and_windows_line_ends(project):
    header = "\ufeff/* Note: only small ones.\r\n * key: id\r\n * rules:\r\n *   too_many: qty < 5\r\n */\r\n"
    fill(project, small=f"{header}-- author: Kim\r\n-- columns: {{qty: {{check: qty > 2}}}}\r\nFROM items -- all")
    result = project.run().tables["small"]
    assert (result.status, result.failures) == ("failed", {"failed_check_qty": 1, "too_many": 1})
    assert project.rows("SELECT id FROM {small}") == [(3,)]


def test_a_failing_model_keeps_its_rows_and_stops_only_those_that_read_it(project):
    fill(project, totals=TOTALS, copy="FROM totals", other="FROM notes")
    project.ingest()
    model(project, "totals", "SELECT colour::INT AS another_shape FROM items")
    tables = project.run().tables
    assert [tables[name].status for name in ("totals", "copy", "other")] == ["failed", "skipped", "succeeded"]
    assert tables["totals"].error.startswith("sql/models/job/totals.sql: Conversion Error")
    assert project.rows("SELECT sum(total) FROM {totals}") == [(11,)]


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"a": "FROM itmes"}, "a.sql: there is no table 'itmes'. Did you mean 'items'"),
        ({"a": "FROM Sales.items"}, "a.sql: there is no table 'sales.items'. Did you mean 'items'"),
        ({"a": "FROM b", "b": "FROM a"}, r"circle: sql/models/job/a.sql -> sql/models/job/b.sql -> "),
        ({"a": "WITH a AS (FROM a) FROM a"}, "circle"),
        ({"a": "-- fine\nSELECT 1\nFROM items WHERE (id"}, "a.sql:3: this is not valid duckdb SQL"),
        ({"a": "SELECT 1; SELECT 2"}, "a.sql: exactly one SELECT"),
        ({"a": "-- nothing yet"}, "a.sql: exactly one SELECT"),
        ({"a": "WITH gone AS (DELETE FROM items RETURNING *) FROM gone"}, "a.sql"),
        ({"a": "-- Totals.\n\n-- publsh: false\nFROM items"}, "a.sql:3: unknown key 'publsh'. Did you mean 'publish'"),
        ({"a": "-- dialect: oracle\nFROM items"}, "a.sql:1: dialect"),
        ({"Items": "SELECT 1"}, "Items.sql: a table or another model is named"),
    ],
)
def test_a_mistake_in_a_model_is_reported_with_its_file(project, models, message):
    fill(project, **models)
    with pytest.raises(ContractError, match=message):
        project.run()


def test_where_the_source_decides_the_tables_a_lacking_one_stops_only_its_models(project):
    fill(project, extra="-- optional: true\nFROM absent", more="-- optional: true\nFROM extra", needed="FROM absent")
    project.contract()
    result = project.run()
    assert {name: one.status for name, one in result.tables.items()} == {
        "items": "succeeded",
        "notes": "succeeded",
        "needed": "failed",
    }
    assert "extra.sql is left out, as the contract has no table absent" in (project.folder / result.log).read_text(
        "utf-8"
    )


def test_loading_one_table_runs_those_of_its_models_that_have_all_their_inputs(project):
    fill(project, totals=TOTALS, joined="FROM items JOIN notes USING (id)", last="FROM joined, totals")
    model(project, "last", "SELECT id, total FROM joined JOIN totals USING (colour)")
    assert set(project.ingest(tables=("items",))) == {"items", "totals"}
    assert set(project.ingest(tables=("notes",))) == {"notes", "joined", "last"}
    assert project.rows("SELECT id, total FROM {last}") == [(1, 7)]


def test_every_kind_of_value_arrives(project):
    select = """SELECT 1.10::DECIMAL(5,2) AS d, [1, 2] AS l, {'a': 'é'} AS s, INTERVAL 2 DAY AS i, NULL AS n,
        '00112233-4455-6677-8899-aabbccddeeff'::UUID AS u, 'x'::ENUM('x') AS e, 18446744073709551615::UBIGINT AS b"""
    fill(project, kinds=select, huge="SELECT 2::HUGEINT << 125 AS n", seen="SELECT count(*) AS n FROM history.items")
    tables = project.run().tables
    assert tables["huge"].failures == {"invalid_n": 1}
    assert project.staged("SELECT d::VARCHAR, l, s, i, n, u, e, b::VARCHAR FROM models.kinds") == [
        ("1.10", "[1,2]", '{"a":"é"}', "2 days", None, "00112233-4455-6677-8899-aabbccddeeff", "x", str(2**64 - 1))
    ]
    assert project.rows("SELECT n FROM {seen}") == [(3,)]


def test_a_model_never_replaces_a_table_that_has_left_the_contract(project):
    fill(project)
    project.ingest()
    project.contract({"items": {}})
    model(project, "notes", "FROM items")
    assert "a table that was loaded earlier" in project.run().reason
    assert project.rows("SELECT note FROM {notes}") == [("one",)]


def test_a_run_can_be_restored_although_a_model_has_changed_shape_since(project):
    fill(project, totals=TOTALS)
    project.ingest()
    project.source("UPDATE items SET qty = 0")
    model(project, "totals", "SELECT sum(qty) AS everything FROM items")
    project.ingest()
    assert stagepost.restore("job", project=project.folder, run=1).reason is None
    assert stagepost.replay("job", project=project.folder).reason is None
    assert project.rows("SELECT everything FROM {totals}") == [(11,)]
