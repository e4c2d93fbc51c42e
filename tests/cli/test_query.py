import csv
import io
import json
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from threading import Event

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import stagepost
from stagepost.cli import query as command
from stagepost.staging.access import write_store
from tests.support.project import Project


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Run 1 has a red and a blue item. By run 2 the first is green, the second has gone and a third has come."""
    project = Project(tmp_path_factory.mktemp("query") / "it's [here], é")
    project.source(
        "CREATE TABLE items (id INT PRIMARY KEY, colour TEXT); INSERT INTO items VALUES (1, 'red'), (2, 'blue')"
    )
    project.contract()
    project.write("sql/models/job/tally.sql", "SELECT sum(id) AS total FROM items")
    project.write(
        "sql/analysis/job/last.sql", "-- dialect: tsql\n-- The last item.\nSELECT TOP 1 * FROM items ORDER BY id DESC"
    )
    project.ingest()
    project.between = datetime.now(UTC)
    project.source(
        "UPDATE items SET colour = 'green'; DELETE FROM items WHERE id = 2; INSERT INTO items VALUES (3, NULL)"
    )
    project.ingest()
    return project


@pytest.fixture
def ask(shop, monkeypatch):
    monkeypatch.setattr(command, "stop_on_interrupt", Event)
    return lambda *arguments: CliRunner().invoke(command.query, ["job", *arguments, "--project", str(shop.folder)])


def rows(shop, question, **options):
    return stagepost.query("job", question, project=shop.folder, **options).rows()


def test_the_command_prints_a_table(shop):
    assert (
        shop.cli("query", "job", "FROM items ORDER BY id; -- all").stdout
        == "id  colour\n 1  green\n 3  NULL\n\n2 rows\n"
    )


def test_with_no_name_it_lists_the_analyses(ask):
    assert ask().stdout == "analysis  answers\nlast      The last item.\n"
    assert json.loads(ask("--json").stdout) == {"contract": "job", "analyses": {"last": "The last item."}}


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("last", [(3, None)]),
        ("Tally", [(4,)]),
        ("SELECT count(*) FROM current.items, models.tally, history.items AS all_versions", [(8,)]),
        ("SELECT count(*) FROM rejects.items", [(0,)]),
        ("SELECT max(run_id) FROM meta.runs", [(2,)]),
        ("SELECT count(*) FROM meta", [(4,)]),
        ("SELECT as_date('2026-13-01') IS NULL AS \"update\", 1 AS a, 2 AS a", [(True, 1, 2)]),
        ("PIVOT items ON colour USING count(*) GROUP BY id ORDER BY id", [(1, 1), (3, 0)]),
        ("SELECT column_name FROM (DESCRIBE items)", [("id",), ("colour",)]),
        ("SELECT INTERVAL 1 MONTH", [("1 month",)]),
    ],
)
def test_names_and_schemas_resolve_from_any_folder(shop, question, expected):
    assert rows(shop, question) == expected


def test_as_of_answers_from_tables_models_and_history_as_they_stood(shop):
    in_tokyo = shop.between.astimezone(timezone(timedelta(hours=9))).isoformat()
    for then in (1, "1", shop.between, in_tokyo):
        assert rows(shop, "FROM items, tally ORDER BY id", as_of=then) == [(1, "red", 3), (2, "blue", 3)]
    assert rows(shop, "SELECT expired_datetime, current_record FROM history.items", as_of=1) == [(None, True)] * 2
    assert rows(shop, "tally", as_of=2) == [(4,)]
    assert rows(shop, "items", as_of="2001-01-01") == []


def test_it_answers_while_a_run_holds_the_store(shop):
    with write_store(shop.load()):
        assert rows(shop, "tally") == [(4,)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lats"], "Did you mean 'last'"),
        (["SELECT nope FROM items"], "nope"),
        (["DELETE FROM meta.runs"], "exactly one SELECT"),
        (["SELECT 1; DROP VIEW items"], "exactly one SELECT"),
        (["COPY items TO 'out.csv'"], "exactly one SELECT"),
        (["WITH w AS (COPY items TO 'out.csv') SELECT 1"], "The query"),
        (["items", "--as-of", "99"], "has no run 99"),
        (["items", "--as-of", "yesterday"], "neither a run nor a time"),
        (["FROM rejects.items", "--as-of", "1"], "neither `rejects` nor `landing`"),
        (["items", "-o", "out.xlsx"], "Give --format"),
        (["items", "-o", "staging/job.duckdb", "--format", "csv"], "inside the staging area"),
    ],
)
def test_a_wrong_call_exits_2_and_changes_no_file(shop, ask, monkeypatch, arguments, message):
    def files():
        return {path: path.read_bytes() for path in shop.folder.rglob("*") if path.is_file()}

    monkeypatch.chdir(shop.folder)
    before, result = files(), ask(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert files() == before


def test_every_format_keeps_the_order_and_the_values_of_many_batches(ask, tmp_path):
    select = "SELECT range AS n, sum(range + 9007199254740993) AS big FROM range(70000) GROUP BY 1 ORDER BY 1 DESC"
    expected = [{"n": n, "big": n + 2**53 + 1} for n in reversed(range(70000))]
    assert json.loads(ask(select, "--format", "json").stdout) == expected
    read = csv.DictReader(io.StringIO(ask(select, "--format", "csv").stdout))
    assert [{name: int(cell) for name, cell in row.items()} for row in read] == expected
    ask(select, "-o", str(tmp_path / "out.parquet"))
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == expected
    assert ask(select).stdout.endswith("The first 1,000 rows. --format csv gives them all.\n")


def test_json_is_valid_and_exact_and_an_empty_answer_keeps_its_shape(ask):
    printed = ask(
        "SELECT 12345678901234567890.12 AS d, 'nan'::DOUBLE AS f, NULL::DOUBLE AS g, 'é\n' AS t", "--json"
    ).stdout
    row = {"d": Decimal("12345678901234567890.12"), "f": "nan", "g": None, "t": "é\n"}
    assert (printed.count("\n"), json.loads(printed, parse_float=Decimal)) == (1, {"contract": "job", "rows": [row]})
    empty = [ask("FROM items LIMIT 0", "--format", form).stdout for form in ("json", "csv", "table")]
    assert empty == ["[]\n", '"id","colour"\n', "id  colour\n\n0 rows\n"]


def test_text_stays_text_in_a_spreadsheet_and_a_terminal(ask):
    select = "SELECT '=1+1' AS a, -2 AS b, '' AS c, NULL AS d"
    result = ask(select, "--format", "csv")
    assert (result.stdout.splitlines()[1], "apostrophe: 1." in result.stderr) == ('"\'=1+1",-2,"",', True)
    assert ask(select, "--format", "csv", "--exact").stdout.splitlines()[1] == '"=1+1",-2,"",'
    assert r"\x1b[2J" in ask("SELECT chr(27) || '[2J' AS a").stdout


def test_a_query_that_fails_midway_leaves_the_output_file_as_it_was(ask, tmp_path):
    path = tmp_path / "out.csv"
    path.write_bytes(b"earlier")
    result = ask("SELECT if(range < 900000, range, error('late')) FROM range(1000000)", "-o", str(path))
    assert (result.exit_code, "late" in result.stderr) == (1, True)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]
