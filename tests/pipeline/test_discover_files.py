import csv
import io
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from stagepost.core.errors import StagepostError
from tests.pipeline.test_discover import discovered
from tests.support.project import SHARED_DATA


def write_csv(project, columns, name="t"):
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
    project.write(f"data/{name}.csv", text.getvalue())


def types(project, table="t"):
    return {name: str(column.type) for name, column in project.load().spec.tables[table].columns.items()}


def loads_whole(project):
    tables = project.ingest()
    assert {name: table.failures for name, table in tables.items() if table.rejected} == {}
    return {name: table.inserted for name, table in tables.items()}


def test_each_type_is_found_and_codes_stay_text(project):
    cases = {
        "id": (["1", " 2"], "int", 1),
        "big": (["12345678901", ""], "bigint", 12345678901),
        "huge": (["1" * 20, "2"], "text", "1" * 20),
        "area": (["01234", "12345"], "text", "01234"),
        "Post Code": (["12345", "54321"], "text", "12345"),
        "contact": (["+4712345678", "+4787654321"], "text", "+4712345678"),
        "lot": (["12E3", "45"], "text", "12E3"),
        "price": (["$1,234.50", "(3)"], "decimal(18,2)", Decimal("1234.5")),
        "paid": (["$1", "€1"], "text", "$1"),
        "free": (["00.00", "1.50"], "decimal(18,2)", 0),
        "tiny": (["1.5e-12", "2"], "float", 1.5e-12),
        "gaps": (["N/A", "7"], "int", None),
        "country": (["NA", "NO"], "None", "NA"),
        "flag": (["Yes", "no"], "bool", True),
        "born": (["03/04/2025", "25/04/2025"], "date", date(2025, 4, 3)),
        "left": (["03/04/2025", "05/04/2025"], "date", date(2025, 4, 3)),
        "version": (["1.2.10", "1.3.11"], "None", "1.2.10"),
        "seen": (["2025-01-02 10:00:00", "2025-01-03"], "timestamp", ...),
        "sent": (["2025-01-02T10:00:00+05:30", "2025-01-02T10:00:00Z"], "timestamptz", ...),
        "start": (["09:30", "17:05:01"], "time", ...),
        "empty": (["", ""], "None", None),
    }
    write_csv(project, {name: values for name, (values, _, _) in cases.items()})
    assert "key: id  # guess" in discovered(project, "data")
    assert {name: types(project).get(name, "None") for name in cases} == {name: case[1] for name, case in cases.items()}
    assert loads_whole(project) == {"t": 2}
    wanted = {name: case[2] for name, case in cases.items() if case[2] is not ...}
    [row] = project.staged(
        f"SELECT {', '.join(f'{chr(34)}{name}{chr(34)}' for name in wanted)} FROM current.t WHERE id = 1"
    )
    assert dict(zip(wanted, row, strict=True)) == wanted


def test_the_last_row_counts_as_much_as_the_first(project):
    many = range(30_000)
    columns = {
        "id": [*many, 0],
        "n": [*many, "2.6"],
        "m": [*many, "tbc"],
        "on": ["03/04/2025"] * 30_000 + ["04/25/2025"],
    }
    write_csv(project, columns)
    text = discovered(project, "data/t.csv")
    spec = project.load().spec.tables["t"]
    assert types(project) == {"id": "int", "n": "decimal(18,2)", "m": "text", "on": "date"}
    assert (spec.key, spec.columns["on"].date_order) == ((), "mdy")
    assert "1 of 30,001 values, first on line 30002" in text
    assert loads_whole(project) == {"t": 30_001}


def test_what_could_be_read_two_ways_stays_text_unless_the_file_settles_it(project):
    write_csv(project, {"day": ["03/04/2025", "05/06/2025"], "n": ["1,234", "5,678"]})
    write_csv(project, {"n": ["1.234", "5.678"], "share": ["0,5", "12,25"]}, "german")
    write_csv(project, {"n": ["1,644", "198", "2"]}, "counts")
    assert "date_order: dmy or mdy" in discovered(project, "data")
    assert types(project) == {"day": "text", "n": "text"}
    loads_whole(project)
    assert project.rows("SELECT n, share FROM {german} ORDER BY n") == [(1234, 0.5), (5678, 12.25)]
    assert project.rows("SELECT sum(n) FROM {counts}") == [(1844,)]


def test_a_key_is_judged_by_typed_values_and_never_by_chance(project):
    write_csv(project, {"OrderID": [1, 1, 2], "LineNo": [1, 2, 1], "n": [5, 6, 7]}, "lines")
    write_csv(project, {"name": ["a", "b"], "customer_id": [1, 2]}, "visits")
    write_csv(project, {"id": ["1", "1.0"], "n": [1, 2]}, "twice")
    write_csv(project, {"id": ["a", "NaN"], "n": [1, 2]}, "gap")
    discovered(project, "data")
    keys = {name: spec.key for name, spec in project.load().spec.tables.items()}
    assert keys == {"gap": (), "lines": ("OrderID", "LineNo"), "twice": (), "visits": ()}


def test_a_mixed_folder_loads_with_a_series_as_one_table_and_a_bad_file_inactive(project):
    for month in (1, 2):
        write_csv(project, {"id": [month], "n": [1]}, f"Sales 2025-0{month}")
    project.write("data/empty.csv", "")
    project.write("data/same [a].csv", "n,n\n1,2\n")
    project.write("data/people.json", '[{"id": 1, "tags": ["a"]}]')
    pq.write_table(pa.table({"id": [1, 2], "code": ["1", "2"]}), project.folder / "data/typed.parquet")
    with xlsxwriter.Workbook(project.folder / "data/book.xlsx") as book:
        for name in ("North", "South"):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["id", "weight"])
            sheet.write_row(1, 0, [1, 1.234])
    assert "active: false  # empty.csv is empty" in discovered(project, "data")
    assert loads_whole(project) == {"book_north": 1, "book_south": 1, "people": 1, "sales": 2, "same_a": 1, "typed": 2}
    assert project.rows("SELECT weight FROM {book_south}") == [(1.234,)]


def test_a_folder_with_nothing_readable_writes_no_contract(project):
    project.write("data/empty.csv", "")
    with pytest.raises(StagepostError, match="is empty"):
        discovered(project, "data")
    assert not list((project.folder / "contracts").iterdir())


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the shared data is absent")
def test_real_exports_load_whole(project):
    discovered(project, SHARED_DATA / "csv")
    assert len(loads_whole(project)) == 5
    first = "SELECT Wahltag, Prozent FROM current.de_election_2021_decimal_comma WHERE Anzahl = 46854508"
    assert project.staged(first) == [(date(2021, 9, 26), Decimal("76.583339"))]


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the shared data is absent")
def test_the_dirty_shop_files_load(project):
    discovered(project, SHARED_DATA / "shop")
    assert list(loads_whole(project)) == ["customers", "orders", "products"]
    assert project.load().spec.tables["customers"].columns["created_at"].date_order == "dmy"
