"""What only PostgreSQL can hold."""

import time as clock
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from stagepost.core.errors import StagepostError, TransientError
from tests.sources.database.dialects.postgresql import PostgreSQL
from tests.sources.database.reading import Batches, describe, read, rows, source_at
from tests.support.project import Project

# The native type, a value as text, the logical type, and the value that must arrive.
VALUES = [
    ("numeric", f"{'9' * 50}.{'1' * 50}", "text", f"{'9' * 50}.{'1' * 50}"),
    ("numeric(2,-3)", "12000", "decimal(5,0)", 12000),
    ("numeric(2,4)", "0.0012", "decimal(4,4)", Decimal("0.0012")),
    ("money", "1234.56", "decimal(23,4)", Decimal("1234.56")),
    ("real", "0.1", "float", 0.1),
    ("double precision", "-Infinity", "float", float("-inf")),
    ("date", "infinity", "date", "infinity"),
    ("date", "0044-03-15 BC", "date", "0044-03-15 BC"),
    ("timestamp(0)", "12025-01-01", "timestamp(0)", "12025-01-01 00:00:00"),
    ("timestamptz", "1850-01-01 12:00+05:30", "timestamptz", datetime(1850, 1, 1, 6, 30, tzinfo=UTC)),
    ("time", "24:00:00", "time", "24:00:00"),
    ("timetz", "12:00+05:30", "text", "12:00:00+05:30"),
    ("interval", "1 month -2 days 00:00:01.5", "text", "P1M-2DT1.5S"),
    ("char(4)", "ab", "varchar(4)", "ab  "),
    ("varchar(3)[]", '{a,NULL,"b c"}', "text", '{a,NULL,"b c"}'),
    ("int[]", "{{1,2},{3,4}}", "text", "{{1,2},{3,4}}"),
    ("json", '{"b": 1.10,  "a": 2}', "json", '{"b": 1.10,  "a": 2}'),
    ("jsonb", '{"a": 0.12345678901234567890123}', "json", '{"a": 0.12345678901234567890123}'),
    ("int4range", "[1,5)", "text", "[1,5)"),
    ("bit(3)", "101", "text", "101"),
    ("point", "(0.1,2)", "text", "(0.1,2)"),
    ("mood", "calm", "text", "calm"),
    ("short_code", "abc", "varchar(3)", "abc"),
]


@pytest.fixture
def database(request):
    with PostgreSQL.open(request) as opened:
        yield opened


@pytest.fixture
def source(database):
    with source_at(database.url) as opened:
        yield opened


def test_each_type_arrives_exactly_or_as_its_text_whatever_the_servers_settings(database, source):
    database.execute("CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN code AS varchar(3)")
    database.execute("CREATE DOMAIN short_code AS code")
    database.execute(f"CREATE TABLE things ({', '.join(f'c{n} {value[0]}' for n, value in enumerate(VALUES))})")
    database.insert("things", [[value[1] for value in VALUES], [None] * len(VALUES)])
    for setting in ("TimeZone = 'Asia/Tokyo'", "DateStyle = 'German'", "extra_float_digits = -15"):
        database.execute(f"ALTER DATABASE {database.database} SET {setting}")
    for table in (describe(source, "things"), describe(source, query="TABLE things")):
        assert [str(column.type) for column in table.columns] == [value[2] for value in VALUES]
        assert rows(source, table) == [tuple(value[3] for value in VALUES), (None,) * len(VALUES)]


def test_a_decimal_that_is_not_a_number_comes_as_text(database, source):
    database.create("things", {"price": "decimal(9,2)"}, [("NaN",), ("1.5",)])
    assert read(source, describe(source, "things"))[0]["price"].to_pylist() == ["NaN", "1.50"]


def test_a_partitioned_table_is_found_once(database):
    database.execute("CREATE SCHEMA sales; CREATE TABLE sales.orders (id int PRIMARY KEY) PARTITION BY RANGE (id)")
    database.execute("CREATE TABLE sales.early PARTITION OF sales.orders DEFAULT; INSERT INTO sales.orders VALUES (1)")
    with source_at(database.url, include=("*",)) as source:
        ((name, spec),) = source.find_tables({}).items()
        table = source.describe(name, spec)
        assert (name, table.key, rows(source, table)) == ("orders", ("id",), [(1,)])


def test_a_name_matches_in_its_own_case_first_and_then_in_any(database, source):
    database.execute('CREATE TABLE "Item" (a int); CREATE TABLE item (b int)')
    assert [describe(source, name).columns[0].name for name in ("Item", "item", "PUBLIC.ITEM")] == ["a", "b", "b"]


def test_a_stream_waits_for_its_reader_and_a_cut_one_is_worth_a_retry(database, source):
    table = describe(source, query="SELECT repeat('x', 10000) AS filler FROM generate_series(1, 4000)")

    class Cutting(Batches):
        def land(self, rows, children=None):
            if not self:
                clock.sleep(0.2)
                running = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE 'COPY%'"
                assert database.rows(f"{running} AND state = 'active'") == [(True,)]
            self.append(rows.num_rows)

    with pytest.raises(TransientError, match=r"connection to .* was lost"):
        read(source, table, Cutting(), chunksize=100)


def test_an_error_in_mid_stream_fails_the_read(source):
    table = describe(source, query="SELECT 1 / (5000 - n) AS share FROM generate_series(1, 9000) AS n")
    with pytest.raises(StagepostError, match=r"^postgresql://\S+: division by zero\.$") as caught:
        read(source, table, chunksize=100)
    assert not isinstance(caught.value, TransientError)


def test_a_query_cannot_write(database, source):
    database.execute("CREATE SEQUENCE counter")
    with pytest.raises(StagepostError, match="read-only"):
        read(source, describe(source, query="SELECT nextval('counter')"))


def test_a_run_rejects_what_no_logical_type_holds_and_loads_the_rest(database, tmp_path):
    odd = {"date": "infinity", "timestamp": "12025-01-01", "time": "24:00:00", "decimal(9,2)": "NaN"}
    written = [(at, *(value if at == place else None for place, value in enumerate(odd.values()))) for at in range(5)]
    database.create("things", {"id": "int"} | {f"c{n}": kind for n, kind in enumerate(odd)}, written, ["id"])
    project = Project(tmp_path)
    project.contract({"things": {}}, source={"url": database.url})
    assert project.run().tables["things"].failures == {f"invalid_c{n}": 1 for n in range(4)}
    assert project.rows("SELECT id FROM things") == [(4,)]
