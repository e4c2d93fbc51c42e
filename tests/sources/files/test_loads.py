"""Files through the whole pipeline."""

from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.sources.files.loading import file_contract, reasons
from tests.sources.files.reading import workbook
from tests.support.project import SHARED_DATA, counts

PRICES = {"id": {"type": "int"}, "price": {"type": "decimal(10,3)"}}


def test_a_late_fraction_is_rejected_from_an_int_column_and_kept_in_a_text_one(project):
    project.write("data/t.csv", "n,m\n" + "".join(f"{n},{n}\n" for n in range(30_000)) + "2.6,1\n1,2.6\n")
    file_contract(project, "t.csv", columns={"n": {"type": "int"}, "m": {}})
    project.ingest()
    assert reasons(project) == {30_002: "invalid_n"}
    assert project.rows("SELECT n FROM {t} WHERE m = '2.6'") == [(1,)]


def test_one_date_that_can_only_be_day_first_settles_its_column(project):
    project.write("data/t.csv", "day\n03/04/2025\n")
    file_contract(project, "t.csv", columns={"day": {"type": "date"}})
    assert "date_order" in project.run().tables["t"].error
    project.write("data/t.csv", "day\n03/04/2025\n25/04/2025\n")
    project.ingest()
    assert project.rows("SELECT day FROM {t} ORDER BY 1") == [("2025-04-03",), ("2025-04-25",)]


def test_late_text_and_error_cells_in_a_workbook_are_rejected_not_null(project):
    rows = [["n"], *([n] for n in range(1500)), ["tbc"], ["#DIV/0!"]]
    project.write("data/t.xlsx", "").write_bytes(workbook({"Data": rows}))
    file_contract(project, "t.xlsx", columns={"n": {"type": "int"}})
    project.ingest()
    assert reasons(project) == {1502: "invalid_n", 1503: "invalid_n"}
    assert project.rows("SELECT count(*), count(n) FROM {t}") == [(1500, 1500)]


@pytest.mark.parametrize("spelling", [{}, {"decimal": ",", "date_order": "mdy"}], ids=["unset", "set"])
def test_a_workbooks_real_values_are_never_ambiguous(project, spelling):
    rows = [["id", "price", "day", "at"], [1, 1.234, date(2025, 4, 3), datetime(2025, 4, 3)]]
    project.write("data/t.xlsx", "").write_bytes(workbook({"Data": rows}))
    file_contract(
        project, "t.xlsx", columns={**PRICES, "day": {"type": "date"}, "at": {"type": "timestamp"}}, **spelling
    )
    project.ingest()
    expected = (Decimal("1.234"), date(2025, 4, 3), datetime(2025, 4, 3))
    assert project.staged('SELECT price, day, "at" FROM current.t') == [expected]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_a_european_export_loads_with_no_options(project, encoding):
    project.write("data/t.csv", "").write_bytes("name;price\ncafé;3,50 €\n".encode(encoding))
    file_contract(project, "t.csv")
    project.ingest()
    assert project.rows("SELECT name, price FROM {t}") == [("café", "3,50 €")]


def test_comment_marks_and_words_for_nothing_reach_the_target(project):
    project.write("data/t.csv", "id,country,name\n#1,NA,Null\n")
    file_contract(project, "t.csv")
    project.ingest()
    assert project.rows("SELECT * FROM {t}") == [("#1", "NA", "Null")]


def test_a_corrected_price_in_next_weeks_file_arrives(project):
    project.write("data/week9.csv", "id,price\n1,1.50\n2,2.50\n")
    file_contract(project, "week*.csv", key="id", columns=PRICES)
    project.ingest()
    project.write("data/week10.csv", "PRICE;ID\n1.75;1\n")
    assert counts(project.ingest()["t"]) == (3, 0, 0, 1, 2, 0)
    assert counts(project.ingest()["t"]) == (3, 0, 0, 0, 3, 0)
    assert project.rows("SELECT id, price FROM {t} ORDER BY id") == [(1, 1.75), (2, 2.5)]


def test_a_malformed_row_keeps_the_version_before_it(project):
    project.write("data/t.csv", "id,price\n1,1.50\n2,2.50\n")
    file_contract(project, "t.csv", key="id", columns=PRICES, load="incremental")
    project.ingest()
    project.write("data/t.csv", "id,price\n1,1.50\n2,2,75\n")
    assert counts(project.ingest()["t"]) == (2, 1, 0, 0, 1, 0)
    assert project.rows("SELECT price FROM {t} WHERE id = 2 AND current_record") == [(2.5,)]


def test_without_a_key_only_new_rows_are_added_and_a_renamed_file_adds_none(project):
    project.write("data/a.csv", "item\ntea\ntea\n")
    file_contract(project, "*.csv")
    added = [project.ingest()["t"].inserted]
    path = project.write("data/a.csv", "item\ntea\ntea\ntea\njam\n")
    added.append(project.ingest()["t"].inserted)
    path.rename(path.with_name("archived.csv"))
    added.append(project.ingest(full=True)["t"].inserted)
    project.write("data/copy.csv", "item\ntea\ntea\ntea\njam\n")
    added.append(project.ingest()["t"].inserted)
    project.write("data/b.csv", "item\ntea\n")
    added.append(project.ingest()["t"].inserted)
    assert (added, project.rows("SELECT count(*) FROM {t}")) == ([2, 2, 0, 0, 1], [(5,)])


def test_parquet_files_load_exactly_though_their_types_differ(project):
    (project.folder / "data").mkdir()
    pq.write_table(pa.table({"id": pa.array([1], pa.int16()), "note": [" x "]}), project.folder / "data/1.parquet")
    pq.write_table(pa.table({"note": [""], "ID": [2**40]}), project.folder / "data/2.parquet")
    file_contract(project, "*.parquet", key="id")
    project.ingest()
    assert project.rows("SELECT id, note FROM {t} ORDER BY id") == [(1, " x "), (2**40, "")]


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="The public data in ../shared/data is absent.")
def test_real_exports_load_with_their_numbers_and_dates_typed(project):
    def table(origin, **types):
        columns = {name: {"from": column, "type": kind} for name, (column, kind) in types.items()}
        return {"from": origin, "columns": columns}

    tables = {
        "votes": table("de-*.csv", day=("Wahltag", "date"), share=("Prozent", "decimal(12,6)")),
        "budget": table("mx-*.csv", spent=("Gasto total 2011", "decimal(12,2)")),
        "oil": table("eia-*.xls", day=("Date", "date")),
        "people": table("worldbank-*.csv", code=("Country Code", "text"), people=("2016", "bigint")),
    }
    project.contract(tables, source={"path": str(SHARED_DATA / "csv")})
    assert {table.rejected for table in project.ingest().values()} == {0}
    assert project.rows("SELECT DISTINCT day FROM {votes} WHERE share = 76.583339") == [("2021-09-26",)]
    assert project.rows("SELECT count(*) FROM {budget} WHERE spent = 229932.5") == [(1,)]
    assert project.rows("SELECT min(day), count(*) FROM {oil}") == [("1987-05-15", 375)]
    assert project.rows("SELECT people FROM {people} WHERE code = 'ABW'") == [(104822,)]


def test_include_loads_each_kind_of_file_in_a_folder(project):
    project.write("data/people.csv", "id,name\n1,Ann\n")
    project.write("data/events.jsonl", '{"id": 1, "kind": "visit"}\n')
    project.write("data/stock.xlsx", "").write_bytes(workbook({"Data": [["id", "item"], [1, "tea"]]}))
    project.contract(source={"path": "data", "include": ["*"]})
    project.ingest()
    assert project.rows("SELECT name, kind, item FROM {people}, {events}, {stock}") == [("Ann", "visit", "tea")]
