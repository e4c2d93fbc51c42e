"""Generic ODBC, through SQLite's driver."""

import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from stagepost.core.errors import StagepostError
from stagepost.databases import odbc
from stagepost.databases.odbc import ODBC
from tests.sources.database.reading import describe, rows, source_at
from tests.support.tsql import require_sqlite_driver


def database(folder: Path, script: str) -> str:
    require_sqlite_driver()
    with closing(sqlite3.connect(folder / "source.db")) as connection:
        connection.executescript(script)
    return f"odbc:///{folder / 'source.db'}?driver=SQLite3"


def test_values_that_sqlites_driver_would_change_arrive_whole(tmp_path: Path) -> None:
    url = database(
        tmp_path,
        "CREATE TABLE t (n integer, f real, at timestamp, s text);"
        "INSERT INTO t VALUES (9007199254740993, 0.1 + 0.2, 'soon', CAST(X'FF' AS text))",
    )
    with source_at(url) as source:
        assert rows(source, describe(source, "t")) == [(9007199254740993, 0.1 + 0.2, "soon", b"\xff")]


def test_an_underscore_in_a_name_does_not_bring_in_another_tables_columns(tmp_path: Path) -> None:
    with source_at(database(tmp_path, "CREATE TABLE a_b (one int); CREATE TABLE axb (two int)")) as source:
        assert [column.name for column in describe(source, "A_B").columns] == ["one"]


def test_two_references_to_one_table_stay_apart(tmp_path: Path) -> None:
    script = "CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (a int REFERENCES p (id), b int REFERENCES p (id))"
    with source_at(database(tmp_path, script)) as source:
        assert sorted(link.columns for link in describe(source, "c").detail.references) == [("a",), ("b",)]


def test_a_missing_file_is_an_error_and_is_not_created(tmp_path: Path) -> None:
    url = database(tmp_path, "").replace("source.db", "absent.db")
    with source_at(url) as source, pytest.raises(StagepostError, match="connect failed"):
        describe(source, "t")
    assert not (tmp_path / "absent.db").exists()


def test_more_keys_than_a_statement_takes_still_fetch_their_rows(tmp_path: Path) -> None:
    with source_at(database(tmp_path, "CREATE TABLE t (k text); INSERT INTO t VALUES ('1999')")) as source:
        assert rows(source, describe(source, "t"), keys={"k": [str(n) for n in range(2000)]}) == [("1999",)]


def test_an_unknown_product_is_read_through_odbcs_own_types(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(ODBC, "product", "Another")
    url = database(
        tmp_path,
        "CREATE TABLE t (id int PRIMARY KEY, f double, d date, s varchar(5), b blob);"
        "INSERT INTO t VALUES (1, 0.5, '2025-01-02', 'it''s', X'00FF'), (2, NULL, '2024-01-01', 'C:\\', NULL)",
    )
    with source_at(url) as source:
        table = describe(source, "t")
        assert [str(column.type) for column in table.columns] == ["int", "float", "date", "text", "binary"]
        assert table.key == ("id",)
        ((number, half, day, text, content),) = rows(source, table, keys={"s": ["it's"]})
        assert (number, half, str(day), text, content) == (1, 0.5, "2025-01-02", "it's", b"\0\xff")
        assert rows(source, table, columns=("s",), cursor="d", before=day) == [("C:\\",)]


@pytest.mark.parametrize(
    ("described", "logical"),
    [
        ((-5, "bigint unsigned", 20, 0), "decimal(20,0)"),
        ((-6, "tinyint", 3, 0), "smallint"),
        ((3, "decimal", 30, 18), "decimal(30,18)"),
        ((2, "numeric", 65, 30), "text"),
        ((2, "number", 38, -127), "text"),
    ],
)
def test_a_number_gets_a_type_that_holds_all_of_it(described: tuple, logical: str) -> None:
    assert str(odbc.logical_type(*described)) == logical


def test_values_that_no_arrow_type_holds_go_on_as_text() -> None:
    class Cursor:
        def fetchmany(self, size: int) -> list[tuple[object, ...]]:
            return [(2**64 - 1, Decimal("1.5")), (None, Decimal("NaN"))]

    whole, decimal = ODBC.fetch_columns(None, Cursor(), 2)
    assert whole.to_pylist() == ["18446744073709551615", None]
    assert decimal.cast(pa.string()).to_pylist() == ["1.5", "NaN"]
