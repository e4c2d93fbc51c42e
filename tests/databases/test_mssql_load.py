"""Both ways of loading, through each driver, on a real T-SQL server."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from stagepost.contract.connection import Address
from stagepost.core.errors import StagepostError
from stagepost.databases import mssql_load
from stagepost.databases.mssql import MSSQL
from tests.sources.database.reading import describe, rows, source_at
from tests.support import tsql

address = tsql.database_fixture(drivers={"bulk copy": "", **tsql.DRIVERS, "freetds": "FreeTDS"})
TEXTS = [
    "Łódź 東京 🙂",
    "C:\\new",
    "C:\\\nnew\\\r\n",
    "a\tb\r\n\"c'd ? {e}",
    "",
    "NULL",
    "\\N",
    "2025-01-01",
    "東" * 9000,
]
VALUES = {
    "bit": pa.array([True, False]),
    "bigint": pa.array([-(2**63), 2**63 - 1]),
    "float": pa.array([0.1 + 0.2, 1.7976931348623157e308, 2.2250738585072014e-308]),
    "decimal(30,18)": pa.array([Decimal("0.123456789012345678"), Decimal(-(10**11))], pa.decimal128(30, 18)),
    "decimal(38,0)": pa.array([Decimal("9" * 38), Decimal(0)], pa.decimal128(38, 0)),
    "date": pa.array([date(1, 1, 1), date(9999, 12, 31)]),
    "time(6)": pa.array([time(0), time(23, 59, 59, 999999)]),
    "datetime2(6)": pa.array([datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999999)]),
    "datetimeoffset(6)": pa.array([datetime(2025, 1, 1, 6, 30, 0, 1, UTC)], pa.timestamp("us", "Asia/Kolkata")),
    "uniqueidentifier": pa.array(["00112233-4455-6677-8899-aabbccddeeff"]),
    "varbinary(max)": pa.array([b"", bytes(range(256)) * 40]),
    "nvarchar(max)": pa.array(TEXTS),
    "nvarchar(9) DEFAULT 'default'": pa.array(["red", "red"]).dictionary_encode(),
}


@pytest.fixture
def load(address: Address, request: pytest.FixtureRequest) -> Iterator[Callable[[pa.Table], None]]:
    way = mssql_load.bulk_copy if request.node.callspec.params["address"] == "bulk copy" else mssql_load.insert
    with closing(MSSQL(address, writable=True)) as database:
        yield lambda table: way(database, "[dbo].[t]", table.to_batches())


def read_back(address: Address) -> list[tuple[object, ...]]:
    with source_at(tsql.url_of(address)) as source:
        return sorted(rows(source, describe(source, "t")))


def test_every_type_arrives_unchanged_and_null_stays_null(address: Address, load: Callable) -> None:
    size = len(TEXTS) + 1
    columns = {f"c {n}": pa.concat_arrays([a, pa.nulls(size - len(a), a.type)]) for n, a in enumerate(VALUES.values())}
    declared = ", ".join(f"[{name}] {native}" for name, native in zip(columns, VALUES, strict=True))
    tsql.run(address, f"CREATE TABLE t (id int, {declared})")
    load(pa.table({**columns, "id": pa.array(range(size), pa.int32())}))
    assert read_back(address) == list(zip(range(size), *(a.to_pylist() for a in columns.values()), strict=True))


def test_more_rows_and_values_than_one_statement_takes_all_arrive(address: Address, load: Callable) -> None:
    tsql.run(address, "CREATE TABLE t (id bigint, s nvarchar(max))")
    written = [(number, "x" * 600) for number in range(2500)]
    load(pa.table(list(zip(*written, strict=True)), names=["id", "s"]))
    assert read_back(address) == written


def test_a_nul_inside_text_arrives(address: Address, load: Callable) -> None:
    tsql.skip_on_babelfish(address, "holds no NUL in text")
    tsql.run(address, "CREATE TABLE t (s nvarchar(9))")
    load(pa.table({"s": ["a\0b"]}))
    assert read_back(address) == [("a\0b",)]


def test_a_load_that_fails_is_a_plain_error(address: Address, load: Callable) -> None:
    with pytest.raises(StagepostError, match=r"bulk: false|\bt\b"):
        load(pa.table({"s": ["a"]}))
