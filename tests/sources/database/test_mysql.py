"""What only MySQL and MariaDB can hold, through both ways of reading them."""

import random
import time as clock
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from stagepost.core.errors import StagepostError, TransientError
from stagepost.core.names import MARK
from stagepost.databases.mysql_connection import connectorx_url
from stagepost.sources.database import mysql, mysql_ranges
from tests.sources.database.dialects.mariadb import MariaDB
from tests.sources.database.dialects.mysql import MySQL
from tests.sources.database.reading import Batches, describe, read, rows, source_at
from tests.support.project import Project

POINT = bytes.fromhex("00000000" + "0101000000" + "000000000000f03f" + "0000000000000040")
# The native type, a value as SQL, the logical type, and the value that must arrive.
VALUES = [
    ("tinyint(1)", "3", "smallint", 3),
    ("tinyint", "-1", "smallint", -1),
    ("smallint unsigned", "65535", "int", 65535),
    ("int(8) unsigned zerofill", "42", "bigint", 42),
    ("bigint unsigned", str(2**64 - 1), "decimal(20,0)", 2**64 - 1),
    ("bit(1)", "1", "bool", True),
    ("bit(12)", "2049", "smallint", 2049),
    ("bit(64)", str(2**64 - 1), "decimal(20,0)", 2**64 - 1),
    ("year", "2006", "smallint", 2006),
    ("decimal(30,18)", "0.123456789012345678", "decimal(30,18)", Decimal("0.123456789012345678")),
    ("decimal(38,0)", "9" * 38, "decimal(38,0)", Decimal("9" * 38)),
    ("decimal(65,30)", f"{'9' * 35}.{'1' * 30}", "text", f"{'9' * 35}.{'1' * 30}"),
    ("float", "0.1", "float", 0.1),
    ("float", "16777215", "float", 16777215.0),
    ("double", "0.30000000000000004", "float", 0.30000000000000004),
    ("date", "'0000-00-00'", "date", "0000-00-00"),
    ("date", "'0000-01-01'", "date", "0000-01-01"),
    ("date", "'0001-01-01'", "date", date(1, 1, 1)),
    ("datetime", "'2025-02-00 01:02:03'", "timestamp(0)", "2025-02-00 01:02:03"),
    ("datetime(6)", "'9999-12-31 23:59:59.999999'", "timestamp", datetime.max),
    ("timestamp(3) null", "FROM_UNIXTIME(86400.5)", "timestamptz(3)", datetime(1970, 1, 2, 0, 0, 0, 500000, UTC)),
    ("time", "'30:00:00'", "time(0)", "30:00:00"),
    ("time", "'-01:00:00'", "time(0)", "-01:00:00"),
    ("time(2)", "'23:59:59.75'", "time(2)", time(23, 59, 59, 750000)),
    ("enum('b', 'a point')", "'a point'", "text", "a point"),
    ("set('x', 'y', 'z')", "'z,x'", "text", "x,z"),
    ("varchar(9) character set latin1", "'café €'", "varchar(9)", "café €"),
    ("varchar(9) collate utf8mb4_bin", "'東京 🙂\\0'", "varchar(9)", "東京 🙂\0"),
    ("text collate utf8mb4_bin", "''", "text", ""),
    ("varbinary(4)", "X'ff0022'", "binary", b'\xff\x00"'),
    ("binary(2)", "X'fe'", "binary", b"\xfe\x00"),
    ("blob", "X'c328'", "binary", b"\xc3("),
    ("geometry", "POINT(1, 2)", "binary", POINT),
]


@pytest.fixture(params=[MySQL, MariaDB])
def database(request):
    with request.param.open(request) as opened:
        opened.execute("SET sql_mode = ''")
        yield opened


@pytest.fixture
def source(database):
    with source_at(database.url) as opened:
        yield opened


@pytest.fixture
def in_ranges(monkeypatch):
    monkeypatch.setattr(mysql, "ROWS_WORTH_RANGES", 0)


@pytest.fixture(params=["streamed", "in_ranges"])
def either_way(request):
    if request.param == "in_ranges":
        request.getfixturevalue("in_ranges")


def fill(database, count, filler="''"):
    database.create("digits", {"n": "int"}, [(n,) for n in range(100)])
    database.create("things", {"id": "int", "filler": "text"}, key=["id"])
    numbers = "SELECT a.n * 100 + b.n AS n FROM digits a, digits b"
    database.execute(f"INSERT INTO things SELECT n, {filler} FROM ({numbers}) AS numbers WHERE n < {count}")


def test_each_type_arrives_exactly_or_as_its_text(database, source, either_way):
    columns = ", ".join(f"c{n} {native}" for n, (native, *_) in enumerate(VALUES))
    database.execute(f"CREATE TABLE things (id int PRIMARY KEY, {columns})")
    database.execute(f"INSERT INTO things VALUES (1, {', '.join(value[1] for value in VALUES)})")
    database.execute("INSERT INTO things (id) VALUES (2)")
    table = describe(source, "things")
    assert [str(column.type) for column in table.columns[1:]] == [value[2] for value in VALUES]
    expected = [(1, *(value[3] for value in VALUES)), (2, *[None] * len(VALUES))]
    assert rows(source, table) == expected
    assert rows(source, describe(source, query="SELECT * FROM things")) == expected
    names = tuple(column.name for column in table.columns)
    marks = [mark for batch in read(source, table, marked=names) for mark in batch[MARK].to_pylist()]
    assert source.fingerprint(table, names) == (2, sum(marks))


def test_doubles_of_every_magnitude_keep_their_last_digit(database, source, either_way):
    seeded = random.Random(1)
    written = [(power, seeded.uniform(-1, 1) * 10.0**power) for power in range(-320, 308)]
    database.create("things", {"id": "int", "f": "float"}, written, ["id"])
    assert sorted(rows(source, describe(source, "things"))) == written
    assert sorted(rows(source, describe(source, query="SELECT id, f * 1e0 AS f FROM things"))) == written


def test_a_zero_date_leaves_the_other_rows_whole(database, source, either_way):
    database.create("things", {"id": "int", "born": "date"}, [(1, "0000-00-00"), (2, "2025-01-02")], ["id"])
    assert rows(source, describe(source, "things")) == [(1, "0000-00-00"), (2, date(2025, 1, 2))]


def test_the_servers_own_settings_change_no_value(database, source, either_way):
    database.execute("CREATE TABLE things (id int PRIMARY KEY, at timestamp NULL, code char(5))")
    database.execute(r"INSERT INTO things VALUES (1, FROM_UNIXTIME(3600), 'a\\b'), (2, NULL, NULL)")
    modes = "'NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,ANSI_QUOTES'"
    database.execute(f"SET GLOBAL time_zone = '+09:00', GLOBAL sql_mode = {modes}, GLOBAL sql_select_limit = 1")
    try:
        table = describe(source, "things")
        assert rows(source, table) == [(1, datetime(1970, 1, 1, 1, tzinfo=UTC), "a\\b"), (2, None, None)]
        assert len(rows(source, table, keys={"code": ["a\\b"]})) == 1
        assert rows(source, describe(source, query='SELECT max("id") AS id FROM things')) == [(2,)]
    finally:
        database.execute("SET GLOBAL time_zone = DEFAULT, GLOBAL sql_mode = DEFAULT, GLOBAL sql_select_limit = DEFAULT")


@pytest.mark.parametrize(
    ("native", "keys"),
    [
        ("enum('z', 'm', 'a')", ["z", "m", "a"]),
        ("varchar(5) collate utf8mb4_general_ci", ["a", "B", "c\\", "é", "Z", "a\t"]),
        ("varbinary(2)", [b"", b"\0", b"\0\0", b"\xff"]),
        ("decimal(30,20)", [Decimal(n).scaleb(-20) for n in range(4)]),
        ("bigint unsigned", [0, 1, 2, 2**63, 2**64 - 2, 2**64 - 1]),
        ("date", ["0000-00-00", "2025-00-00", "2025-01-00", "2025-01-01"]),
    ],
)
def test_ranges_neither_drop_nor_double_a_row_whatever_the_key(database, source, in_ranges, native, keys):
    database.execute(f"CREATE TABLE things (k {native} PRIMARY KEY, n int)")
    database.insert("things", [(key, n) for n, key in enumerate(keys)])
    arrived = rows(source, describe(source, "things"), columns=("n",), chunksize=1)
    assert sorted(arrived) == [(n,) for n in range(len(keys))]


def test_rows_that_stay_come_once_while_others_are_written(database, source, in_ranges, monkeypatch):
    monkeypatch.setattr(mysql, "READERS", 1)
    fill(database, 1000)

    class Writing(Batches):
        def land(self, rows, children=None):
            self.append(rows)
            database.execute(f"DELETE FROM things WHERE id = {len(self)}")
            database.execute(f"INSERT INTO things VALUES ({-len(self)}, '')")

    batches = read(source, describe(source, "things"), Writing(), chunksize=200)
    assert sorted(key for batch in batches for key in batch["id"].to_pylist()) == list(range(1000))


def test_a_stream_waits_for_its_reader_and_a_cut_one_is_worth_a_retry(database, source):
    fill(database, 4000, "REPEAT('x', 10000)")
    table = describe(source, query="SELECT * FROM things")

    class Cutting(Batches):
        def land(self, rows, children=None):
            if not self:
                clock.sleep(0.2)
                running = "SELECT id FROM information_schema.processlist WHERE info LIKE 'SELECT CAST(%'"
                ((session,),) = database.rows(running)
                database.execute(f"KILL {session}")
            self.append(rows.num_rows)

    with pytest.raises(TransientError, match=r"connection to .* was lost"):
        read(source, table, Cutting(), chunksize=100)
    assert sum(batch.num_rows for batch in read(source, table)) == 4000


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT born FROM {0}.things", "Could not retrieve"),
        ("SELECT (SELECT id FROM {0}.things WHERE id <= t.id) FROM {0}.things t", "Subquery returns more than 1 row"),
    ],
)
def test_a_panic_or_an_error_in_mid_stream_becomes_a_plain_error(database, source, sql, message):
    database.create("things", {"id": "int", "born": "date"}, [(1, "0000-00-00"), (2, None)], ["id"])
    with source.pool.lend() as connection, pytest.raises(StagepostError, match=message):
        mysql_ranges.fetch(
            connection, connectorx_url(connection.address, encrypted=False), sql.format(database.database)
        )


def test_a_row_may_be_larger_than_the_servers_packet_limit(database, source):
    half = min(database.rows("SELECT @@max_allowed_packet")[0][0] // 2 + 1, 9 << 20)
    table = describe(source, query=f"""SELECT REPEAT('"', {half}) AS a, REPEAT(',', {half}) AS b""")
    assert rows(source, table) == [('"' * half, "," * half)]


def test_tables_whose_names_differ_in_case_are_not_mixed(database, source):
    if database.rows("SELECT @@lower_case_table_names") != [(0,)]:
        pytest.skip("This server ignores the case of table names.")
    database.create("Item", {"a": "int"}, key=["a"])
    database.create("item", {"b": "int"}, key=["b"])
    assert [describe(source, name).key for name in ("Item", "item")] == [("a",), ("b",)]


def test_a_total_in_a_query_stays_a_number(database, source):
    database.create("things", {"price": "decimal(19,4)"}, [(Decimal("1.5"),), (Decimal("2"),)])
    table = describe(source, query="SELECT sum(price) AS total FROM things")
    assert (str(table.columns[0].type), rows(source, table)) == ("decimal(38,4)", [(Decimal("3.5"),)])


def test_without_a_database_in_the_url_tables_are_named_with_theirs(database):
    database.create("things", {"id": "int"}, [(7,)])
    with source_at(database.server.url, include=(f"{database.database}.*",)) as source:
        ((name, spec),) = source.find_tables({}).items()
        assert rows(source, source.describe(name, spec)) == [(7,)]


def test_a_range_that_is_cut_short_is_worth_a_retry_and_gives_no_rows(database, source):
    fill(database, 100, "REPEAT('x', 10000)")
    stalling = f"SELECT filler, IF(id = 90, SLEEP(20), 0) FROM {database.database}.things"
    with source.pool.lend() as connection, ThreadPoolExecutor(1) as thread:
        url = connectorx_url(connection.address, encrypted=False)
        reading = thread.submit(mysql_ranges.fetch, connection, url, stalling)
        asleep = []
        while not asleep and not reading.done():
            asleep = database.rows("SELECT id FROM information_schema.processlist WHERE state = 'User sleep'")
        database.execute(f"KILL {asleep[0][0]}")
    assert isinstance(reading.exception(), TransientError)


def test_a_run_rejects_zero_dates_and_long_times_with_their_text_and_loads_the_rest(database, tmp_path):
    written = [(1, "0000-00-00", None), (2, None, "30:00:00"), (3, "2025-01-02", "10:00:00")]
    database.create("things", {"id": "int", "born": "date", "took": "time"}, written, ["id"])
    project = Project(tmp_path)
    project.contract({"things": {}}, source={"url": database.url})
    result = project.run()
    assert (result.ok, result.tables["things"].failures) == (False, {"invalid_born": 1, "invalid_took": 1})
    assert project.rows("SELECT id, born, took FROM things") == [written[2]]
    rejected = str(project.staged("FROM rejects.things"))
    assert "0000-00-00" in rejected
    assert "30:00:00" in rejected


@pytest.mark.parametrize("database", [MariaDB], indirect=True)
def test_a_system_versioned_table_keeps_its_key(database, source):
    database.execute("CREATE TABLE things (id int PRIMARY KEY) WITH SYSTEM VERSIONING")
    assert describe(source, "things").key == ("id",)
