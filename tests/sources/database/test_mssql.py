"""What only SQL Server does as a source, on a real T-SQL server."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from threading import Event
from typing import Any

import pytest

from stagepost.contract.connection import Address
from stagepost.core.errors import StagepostError, TransientError
from stagepost.core.names import MARK
from stagepost.databases.mssql import MSSQL
from stagepost.sources.base import Read
from tests.sources.database.reading import Batches, describe, read, rows, source_at
from tests.support import tsql
from tests.support.project import Project
from tests.support.tsql import run

address = tsql.database_fixture(drivers={**tsql.DRIVERS, "freetds": "FreeTDS"})
NUMBERS = "WITH d AS (SELECT n FROM (VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)) AS v (n))"


@pytest.fixture
def source(address: Address) -> Iterator[Any]:
    with source_at(tsql.url_of(address)) as opened:
        yield opened


def cells(address: Address, source: Any, values: dict[str, str]) -> list[tuple[str, Any]]:
    """Stores one value of each native type, and returns its logical type and what was read."""
    columns = ", ".join(f"c{number} {native}" for number, native in enumerate(values))
    run(address, f"CREATE TABLE t ({columns})", f"INSERT t VALUES ({', '.join(values.values())})")
    table = describe(source, "t")
    (batch,) = read(source, table)
    return [(str(column.type), batch[column.name][0].as_py()) for column in table.columns]


def test_sql_servers_own_types_arrive_whole(address: Address, source: Any) -> None:
    expected = {
        ("money", "922337203685477.5807"): ("decimal(19,4)", Decimal("922337203685477.5807")),
        ("smallmoney", "-0.0001"): ("decimal(10,4)", Decimal("-0.0001")),
        ("tinyint", "255"): ("smallint", 255),
        ("real", "0.1"): ("float", 0.1),
        ("datetime", "'1753-01-01T23:59:59.997'"): ("timestamp(3)", datetime(1753, 1, 1, 23, 59, 59, 997000)),
        ("smalldatetime", "'2025-01-02T03:04:00'"): ("timestamp(0)", datetime(2025, 1, 2, 3, 4)),
        ("datetimeoffset(0)", "'2025-01-01 12:00:00 +05:30'"): (
            "timestamptz(0)",
            datetime(2025, 1, 1, 6, 30, tzinfo=UTC),
        ),
        ("xml", "N'<a b=\"c\">東京</a>'"): ("text", '<a b="c">東京</a>'),
        ("nchar(3)", "N'é'"): ("varchar(3)", "é  "),
        ("varchar(4)", "N'éàü€'"): ("varchar(4)", "éàü€"),
        ("ntext", "N'🙂'"): ("text", "🙂"),
        ("image", "0x00FF"): ("binary", b"\0\xff"),
        ("nvarchar(max)", "REPLICATE(CAST(N'東' AS nvarchar(max)), 70000)"): ("text", "東" * 70_000),
    }
    assert cells(address, source, dict(expected.keys())) == list(expected.values())


def test_a_variant_arrives_as_text_with_all_of_its_digits(address: Address, source: Any) -> None:
    values = ["CAST(0.1234567890123 AS float)", "CAST(1.2345 AS money)", "CAST('2025-01-02T03:04:05.007' AS datetime)"]
    inserts = [f"INSERT t VALUES ({number}, {value})" for number, value in enumerate([*values, "CAST(7 AS int)"])]
    run(address, "CREATE TABLE t (id int, v sql_variant)", *inserts)
    number, *others = (text for _, text in sorted(rows(source, describe(source, "t"))))
    assert (float(number), others) == (0.1234567890123, ["1.2345", "2025-01-02 03:04:05.007", "7"])


def test_hierarchyid_and_geography_arrive_as_their_bytes(address: Address, source: Any) -> None:
    tsql.skip_on_babelfish(address, "has no hierarchyid")
    point = "geography::Point(47.6, -122.3, 4326)"
    ((expected,),) = run(address, f"SELECT {point}.Serialize()")
    found = cells(address, source, {"hierarchyid": "'/1/'", "geography": point})
    assert found == [("binary", b"\x58"), ("binary", expected)]


def test_a_seventh_digit_arrives_as_text(address: Address, source: Any) -> None:
    tsql.skip_on_babelfish(address, "keeps six digits after the second")
    texts = ["2025-01-01 09:00:00.0000009", "23:59:59.9999999", "2025-01-01 09:00:00.1234567+05:30"]
    values = {native: f"'{text}'" for native, text in zip(["datetime2", "time", "datetimeoffset"], texts, strict=True)}
    assert cells(address, source, values) == list(zip(["timestamp", "time", "timestamptz"], texts, strict=True))


@pytest.mark.parametrize("milliseconds", [3, 7])
def test_a_datetime_cursor_finds_the_row_that_it_was_read_from(
    address: Address, source: Any, milliseconds: int
) -> None:
    run(address, "CREATE TABLE t (at datetime)", f"INSERT t VALUES ('2025-01-01T09:00:00.00{milliseconds}')")
    table = describe(source, "t")
    ((stamp,),) = rows(source, table)
    assert rows(source, table, cursor="at", since=stamp) == [(stamp,)]
    assert rows(source, table, cursor="at", before=stamp) == []


def test_a_rowversion_is_a_number_that_serves_as_a_cursor(address: Address, source: Any) -> None:
    run(address, "CREATE TABLE t (id int PRIMARY KEY, n int, v rowversion)", "INSERT t (id) VALUES (1), (2), (3)")
    table = describe(source, "t")
    highest = max(version for _, _, version in rows(source, table))
    before = source.fingerprint(table, ("id", "v"))
    run(address, "UPDATE t SET n = 5 WHERE id = 2")
    assert rows(source, table, columns=("id", "n"), cursor="v", since=highest + 1) == [(2, 5)]
    assert source.fingerprint(table, ("id", "v")) != before


def test_a_rowversion_that_commits_after_a_higher_one_was_read_still_arrives(address: Address, source: Any) -> None:
    if not tsql.is_babelfish(address):
        run(address, f"ALTER DATABASE {address.database} SET ALLOW_SNAPSHOT_ISOLATION ON")
    run(address, "CREATE TABLE t (id int PRIMARY KEY, v rowversion)")
    table, first = describe(source, "t"), Batches()
    with closing(MSSQL(address)) as slow:
        slow.execute("BEGIN TRANSACTION")
        slow.execute("INSERT t (id) VALUES (1)")
        run(address, "INSERT t (id) VALUES (2)")
        ending = source.read(table, Read(("id", "v"), 100, Event(), cursor="v"), first)
        slow.execute("COMMIT")
    ((seen,),) = [batch.to_pylist() for batch in first]
    assert seen["id"] == 2
    again = rows(source, table, columns=("id",), cursor="v", since=seen["v"], memory=ending.memory)
    assert sorted(again) == [(1,), (2,)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM t ORDER BY id DESC;",
        "SELECT TOP 2 id FROM t ORDER BY id",
        "/* both */ SELECT id FROM t WHERE 'a;)' <> '' OPTION (MAXDOP 1)",
    ],
)
def test_a_query_may_be_sorted_or_have_hints(address: Address, source: Any, query: str) -> None:
    run(address, "CREATE TABLE t (id int)", "INSERT t VALUES (1), (2)")
    assert rows(source, describe(source, query=query), cursor="id", since=2) == [(2,)]


def test_a_query_may_start_with_common_table_expressions(address: Address, source: Any) -> None:
    tsql.skip_on_babelfish(address, "cannot describe a query that starts with WITH")
    table = describe(source, query=f";{NUMBERS} SELECT n FROM d ORDER BY n")
    assert sorted(rows(source, table, cursor="n", since=8)) == [(8,), (9,)]


@pytest.mark.parametrize("query", ["DELETE FROM t", "SELECT id FROM t; DELETE FROM t", "SELECT id INTO u FROM t"])
def test_a_query_that_would_write_is_refused(address: Address, source: Any, query: str) -> None:
    run(address, "CREATE TABLE t (id int)", "INSERT t VALUES (1)")
    with pytest.raises(StagepostError):
        rows(source, describe(source, query=query))
    assert run(address, "SELECT id, OBJECT_ID('u') FROM t") == [(1, None)]


def test_a_login_that_may_only_select_is_enough(address: Address) -> None:
    run(address, "CREATE TABLE t (id int PRIMARY KEY, v rowversion)", "INSERT t (id) VALUES (1)")
    with tsql.login(address, "Read-0nly", "SELECT ON t") as user, source_at(tsql.url_of(user), ("*",)) as source:
        table = source.describe("t", source.find_tables({})["t"])
        assert (table.key, rows(source, table, columns=("id",), cursor="v")) == (("id",), [(1,)])
        assert source.fingerprint(table, ("id",))[0] == 1


def test_marks_tell_apart_values_that_the_server_takes_for_equal_or_prints_alike(address: Address, source: Any) -> None:
    columns = "a nvarchar(9), b nvarchar(9), m money, f float, d datetime, x varbinary(9), g uniqueidentifier, o bit"
    changes = ["a = 'ae'", "a = 'AE'", "a = 'ae '", "a = ''", "b = 'ae'", "m = 1.0001", "m = 1.0002", "m = NULL"]
    changes += ["f = 1.00000001", "f = 1.00000002", "d = '2025-01-01T09:00:01'", "d = '2025-01-01T09:00:02'"]
    changes += ["x = 0x00", "x = 0x0000", "g = NEWID()", "o = 1"]
    inserts = [f"INSERT t ({column}) VALUES ({value})" for column, value in (c.split(" = ") for c in changes)]
    run(address, f"CREATE TABLE t ({columns})", *inserts)
    table = describe(source, "t")
    (batch,) = read(source, table, marked=tuple(column.name for column in table.columns))
    assert len(set(batch[MARK].to_pylist())) == len(changes)


def test_a_connection_lost_in_the_middle_of_a_read_is_not_taken_for_its_end(address: Address, source: Any) -> None:
    run(address, "CREATE TABLE t (s varchar(4000))")
    run(address, f"{NUMBERS} INSERT t SELECT REPLICATE('x', 4000) FROM d a, d b, d c, d e")

    class Cutting(Batches):
        def land(self, rows: Any, children: Any = None) -> None:
            if not self:
                tsql.cut_connections(address)
            super().land(rows)

    with pytest.raises(TransientError):
        read(source, describe(source, "t"), Cutting(), chunksize=500)


def test_wide_rows_come_in_smaller_batches(address: Address, source: Any) -> None:
    run(address, "CREATE TABLE t (s varchar(max))")
    run(address, f"{NUMBERS} INSERT t SELECT REPLICATE(CAST('x' AS varchar(max)), 50000) FROM d a, d b, d c")
    batches = read(source, describe(source, "t"))
    assert sum(batch.num_rows for batch in batches) == 1000
    assert max(batch.nbytes for batch in batches) < 20 << 20


@pytest.mark.parametrize("cursor", ["at", "v"])
def test_runs_with_a_cursor_read_only_changes_yet_miss_no_late_or_deleted_row(
    address: Address, tmp_path: Path, cursor: str
) -> None:
    run(address, "CREATE TABLE t (k nvarchar(9) PRIMARY KEY, n int, at datetime, v rowversion)")
    run(address, *(f"INSERT t (k, n, at) VALUES ('{k}', 0, '2025-01-0{k}T09:00:00.007')" for k in range(2, 9)))
    project = Project(tmp_path)
    project.contract({"t": {"from": "dbo.t", "cursor": cursor}}, source={"url": tsql.url_of(address)})
    project.ingest()
    again = project.ingest()["t"]
    assert again.read == again.unchanged < 7
    late = "INSERT t (k, n, at) VALUES ('1', 0, '2001-01-01T00:00:00')"
    run(address, late, "DELETE t WHERE k = '2'", "UPDATE t SET n = 1, at = '2025-02-01T00:00:00' WHERE k = '3'")
    table = project.ingest()["t"]
    assert (table.inserted, table.updated, table.deleted) == (1, 1, 1)


def test_an_odbc_url_that_leads_to_sql_server_reads_its_types_whole(address: Address) -> None:
    if not address.driver:
        pytest.skip("An odbc:// URL needs a driver.")
    with source_at(tsql.url_of(replace(address, kind="odbc"))) as source:
        found = cells(address, source, {"datetimeoffset(6)": "'2025-01-01 12:00:00.000001 +05:30'"})
    assert found == [("timestamptz", datetime(2025, 1, 1, 6, 30, 0, 1, tzinfo=UTC))]
