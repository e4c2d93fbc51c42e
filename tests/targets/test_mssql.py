"""What only SQL Server does as a target, on a real T-SQL server."""

import json
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import pytest

from stagepost.core.names import identifier
from stagepost.databases import mssql, mssql_load
from stagepost.databases.mssql import MSSQL
from stagepost.pipeline import run as pipeline_run
from stagepost.targets.mssql import MSSQLTarget
from tests.support import tsql
from tests.support.project import Project, counts
from tests.support.tsql import run

address = tsql.database_fixture(drivers={"mssql-python": ""})
NUMBERS = "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 10), (2, 20)"
SIDES = "SELECT name FROM sys.tables WHERE name LIKE 'stagepost[_]side%'"


@pytest.fixture
def project(tmp_path, address, monkeypatch):
    monkeypatch.setattr(pipeline_run, "RETRY_WAITS", (0.01,))
    return Project(tmp_path, {"url": tsql.url_of(address), "schema": "ods"})


def test_a_table_has_its_schema_types_and_one_current_row_for_each_key(project, address):
    project.source(NUMBERS)
    project.contract()
    project.ingest()
    types = (
        "SELECT COLUMN_NAME, DATA_TYPE FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = 'ods' AND TABLE_NAME = 't'"
    )
    assert {("current_record", "bit"), ("ingest_datetime", "datetime2")} <= set(run(address, types))
    again = "INSERT ods.t (id, ingest_datetime, current_record) VALUES (1, '{}', {})"
    run(address, again.format("2001-01-01", 0))
    with pytest.raises(Exception, match="duplicate key"):
        run(address, again.format("2002-01-01", 1))
    assert run(address, SIDES) == []


def test_the_run_table_can_be_in_a_second_database(project, address, mssql_server_url):
    project.source(NUMBERS)
    with tsql.fresh_database(mssql_server_url) as second:
        project.contract(orchestration={"url": tsql.url_of(second), "schema": "orchestration"})
        project.ingest(parent_id=7)
        runs = run(second, "SELECT run_id, job, parent_id, run_status FROM orchestration.history")
    assert runs == [(1, "job", 7, "succeeded")]
    assert run(address, "SELECT run_id, OBJECT_ID('ods.run_history') FROM ods.history") == [(1, None)]


def test_a_value_that_the_users_column_would_change_is_rejected(project, address):
    cases = {
        "tinyint": ("255", 255, ["256", "-1"]),
        "smallmoney": ("1.2345", Decimal("1.2345"), ["214748.3648", "1.23456"]),
        "real": ("0.5", 0.5, ["0.123456789012", "1e39"]),
        "datetime": (
            "2025-01-01 09:00:00.007",
            datetime(2025, 1, 1, 9, 0, 0, 7000),
            ["2025-01-01 09:00:00.001", "1752-12-31 00:00:00"],
        ),
        "smalldatetime": ("2025-01-01 09:01:00", datetime(2025, 1, 1, 9, 1), ["2025-01-01 09:00:30"]),
        "datetime2(0)": ("2025-01-01 23:59:59", datetime(2025, 1, 1, 23, 59, 59), ["2025-01-01 23:59:59.7"]),
        "varchar(3) COLLATE SQL_Latin1_General_CP1_CI_AS": ("é€a", "é€a", ["Łó", "abcd"]),
        "nvarchar(3)": ("a🙂", "a🙂", ["🙂🙂"]),
        "binary(2)": ("ab", b"ab", ["a", "abc"]),
    }
    names = [f"c{number}" for number in range(len(cases))]
    good = [given for given, _, _ in cases.values()]
    bad = [[*good[:at], value, *good[at + 1 :]] for at, case in enumerate(cases.values()) for value in case[2]]
    project.source(f"CREATE TABLE t (id INTEGER PRIMARY KEY, {' TEXT, '.join(names)} TEXT)")
    project.source(f"INSERT INTO t VALUES (NULL{', ?' * len(names)})", [good, *bad])
    columns = ", ".join(f"{name} {native}" for name, native in zip(names, cases, strict=True))
    run(address, "CREATE SCHEMA ods", f"CREATE TABLE ods.t (id int, {columns})")
    project.contract({"t": {"load": "upsert"}})
    assert project.run().tables["t"].rejected == len(bad)
    assert run(address, "SELECT * FROM ods.t") == [(1, *(held for _, held, _ in cases.values()))]


def test_a_users_table_keeps_its_identity_computed_columns_indexes_and_foreign_keys(project, address):
    run(
        address,
        "CREATE SCHEMA ods",
        "CREATE TABLE ods.allowed (n int PRIMARY KEY)",
        "INSERT ods.allowed VALUES (10), (20), (30)",
        "CREATE TABLE ods.t (ID int IDENTITY(100, 1), n int REFERENCES ods.allowed, twice AS n * 2, v rowversion,"
        " ingest_datetime smalldatetime, current_record tinyint)",
        "CREATE INDEX theirs ON ods.t (n)",
    )
    shape = " UNION ALL ".join(
        f"SELECT name FROM sys.{view} WHERE object_id = OBJECT_ID('ods.t')" for view in ("columns", "indexes")
    )
    before = run(address, shape)
    project.source(f"{NUMBERS}; ALTER TABLE t ADD twice INT")
    project.contract()
    assert "twice" in " ".join(project.ingest()["t"].notes)
    project.source("UPDATE t SET n = 30 WHERE id = 2")
    project.ingest()
    project.source("UPDATE t SET n = 31 WHERE id = 2")
    assert "taken back" in project.run().reason
    rows = run(address, "SELECT ID, twice, current_record FROM ods.t ORDER BY 2")
    assert rows == [(1, 20, 1), (2, 40, 0), (2, 60, 1)]
    assert run(address, shape) == before
    assert run(address, SIDES) == []


def test_keys_compare_exactly_in_a_users_column_that_ignores_case(project, address):
    run(address, "CREATE SCHEMA ods", "CREATE TABLE ods.t (k varchar(5) COLLATE Latin1_General_CI_AI, n int)")
    project.source("CREATE TABLE t (k TEXT PRIMARY KEY, n INT)")
    project.source("INSERT INTO t VALUES (?, 0)", [("ae",), ("AE",), ("aé",), ("ae ",)])
    project.contract({"t": {"load": "upsert"}})
    project.ingest()
    project.source("UPDATE t SET n = 1 WHERE k = 'ae'")
    project.ingest()
    assert sorted(run(address, "SELECT k, n FROM ods.t")) == [("AE", 0), ("ae", 1), ("ae ", 0), ("aé", 0)]


def test_a_users_unique_index_that_takes_two_keys_for_one_is_explained(project, address):
    run(address, "CREATE SCHEMA ods", "CREATE TABLE ods.t (k nvarchar(5) PRIMARY KEY)")
    project.source("CREATE TABLE t (k TEXT PRIMARY KEY); INSERT INTO t VALUES ('ae'), ('ae ')")
    project.contract({"t": {"load": "upsert"}})
    assert "trailing spaces" in project.run().reason
    assert run(address, "SELECT k FROM ods.t") == []


def test_a_key_with_trailing_spaces_may_arrive_after_its_twin(project, address):
    project.source("CREATE TABLE t (k TEXT PRIMARY KEY, n INT); INSERT INTO t VALUES ('ae', 0), ('padded  ', 0)")
    project.contract()
    project.ingest()
    assert run(address, "SELECT 1 FROM sys.indexes WHERE object_id = OBJECT_ID('ods.t') AND is_primary_key = 1")
    project.source("INSERT INTO t VALUES ('ae ', 0)")
    project.ingest()
    project.source("UPDATE t SET n = 1 WHERE k = 'ae '")
    project.ingest()
    current = run(address, "SELECT k, n FROM ods.t WHERE current_record = 1")
    assert sorted(current) == [("ae", 0), ("ae ", 1), ("padded  ", 0)]


def test_values_and_keys_beyond_the_servers_limits_are_rejected(project, address):
    project.source("CREATE TABLE t (a TEXT, b TEXT, f TEXT, s VARCHAR(2), PRIMARY KEY (a, b))")
    rows = [("x" * 423, "y" * 423, "1", "🙂🙂"), ("x" * 423, "z" * 424, "1", ""), ("tiny", "", "1e-310", "")]
    project.source("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
    project.contract({"t": {"columns": {"f": {"type": "float"}}, "other_columns": "keep"}})
    assert project.run().tables["t"].failures == {"too_long_a_b": 1, "invalid_f": 1}
    assert run(address, "SELECT LEN(b), s FROM ods.t") == [(423, "🙂🙂")]


def test_a_row_too_wide_for_a_page_is_rejected(project, address):
    names = [f"c{number}" for number in range(330)]
    project.source(f"CREATE TABLE t (id INTEGER PRIMARY KEY, {' TEXT, '.join(names)} TEXT)")
    project.source(f"INSERT INTO t VALUES (NULL{', ?' * len(names)})", [["short"] * 330, ["x" * 12] * 330])
    project.contract()
    assert project.run().tables["t"].failures == {"too_long_row": 1}
    assert run(address, "SELECT id FROM ods.t") == [(1,)]


def test_awkward_names_load_under_the_same_names_in_every_run(project, address):
    names = ["order", "a b", "a%b?", "it's", "a]b", "{{ x }}; --", "x" * 199 + "a", "x" * 199 + "b"]
    columns = " INT, ".join(map(identifier, [*names[:5], 'a"b']))
    project.source(f"CREATE TABLE t ({columns} INT); INSERT INTO t VALUES (1, 2, 3, 4, 5, 6)")
    project.contract({name: {"from": "t", "key": "a b"} for name in names})
    project.ingest()
    project.source("UPDATE t SET [order] = 9")
    assert {counts(table) for table in project.ingest().values()} == {(1, 0, 0, 1, 0, 0)}
    assert run(address, """SELECT "order", "a""b" FROM ods."it's" WHERE current_record = 1""") == [(9, 6)]
    assert run(address, "SELECT COUNT(DISTINCT table_name) FROM ods.stagepost_names") == [(2,)]


def test_a_key_widens_under_its_indexes_and_foreign_keys(project, address):
    project.source(f"{NUMBERS}; CREATE TABLE u (id INT PRIMARY KEY, t_id INT); INSERT INTO u VALUES (1, 2)")

    def load(kind):
        parent = {"load": "upsert", "columns": {"id": {"type": kind}}}
        child = {"columns": {"id": {"type": kind}, "t_id": {"type": kind, "references": "t"}}}
        project.contract({"t": parent, "u": child})
        with tsql.plain_alter_column_on_babelfish(address):
            project.ingest()
        with closing(MSSQL(address)) as database:
            table = database.describe(database.parse_name("ods.u"))
        return str(table.columns[0].type), table.key, [link.table for link in table.references]

    assert load("int") == ("int", ("id", "ingest_datetime"), ["ods.t"])
    project.source(f"INSERT INTO t VALUES ({2**40}, 0); INSERT INTO u VALUES ({2**41}, {2**40})")
    assert load("bigint") == ("bigint", ("id", "ingest_datetime"), ["ods.t"])
    assert run(address, "SELECT id, t_id FROM ods.u ORDER BY id") == [(1, 2), (2**41, 2**40)]


@pytest.mark.parametrize("key", ["number", "text"])
def test_child_rows_have_a_foreign_key_and_follow_their_item(project, address, key):
    if key == "text":
        tsql.skip_on_babelfish(address, "cannot check a foreign key over text that has a collation")

    def load(*lines):
        project.write(
            "data/orders.json",
            json.dumps([{"id": {"number": 1, "text": "a"}[key], "lines": [{"sku": sku} for sku in lines]}]),
        )
        project.ingest()
        return run(address, "SELECT sku FROM ods.orders__lines ORDER BY ord")

    project.contract({"orders": {"from": "orders.json", "key": "id"}}, source={"path": "data"})
    assert load("x", "y") == [("x",), ("y",)]
    assert load("z") == [("z",)]
    assert run(address, "DELETE ods.orders", "SELECT sku FROM ods.orders__lines") == []


def test_a_float_that_widens_to_text_keeps_its_digits(project, address):
    project.source("CREATE TABLE t (id INT PRIMARY KEY, f REAL); INSERT INTO t VALUES (1, 0.1234567890123)")
    with tsql.plain_alter_column_on_babelfish(address):
        for kind in ("float", "text"):
            project.contract({"t": {"columns": {"id": {}, "f": {"type": kind}}}})
            project.ingest()
    assert {float(text.strip()) for (text,) in run(address, "SELECT f FROM ods.t")} == {0.1234567890123}


def test_rows_lost_on_the_way_to_the_side_table_stop_the_load(project, address, monkeypatch):
    copy = mssql_load.bulk_copy
    monkeypatch.setattr(mssql_load, "bulk_copy", lambda db, side, batches: copy(db, side, (b[1:] for b in batches)))
    project.source(NUMBERS)
    project.contract()
    assert "Of 2 rows sent for ods.t, 1 arrived" in project.run().reason
    assert run(address, "SELECT id FROM ods.t") == run(address, SIDES) == []


def test_a_connection_cut_inside_the_transaction_is_retried_and_doubles_nothing(project, address, monkeypatch):
    apply, cuts = MSSQLTarget.run, []

    def cut_once(target, database, step):
        matched = apply(target, database, step)
        if not cuts:
            cuts.append(run(address, f"KILL {database.rows('SELECT @@SPID')[0][0]}"))
        return matched

    monkeypatch.setattr(MSSQLTarget, "run", cut_once)
    project.source(NUMBERS)
    project.contract()
    project.ingest()
    assert (len(cuts), run(address, "SELECT id FROM ods.t ORDER BY id"), run(address, SIDES)) == (1, [(1,), (2,)], [])


def test_side_tables_that_a_killed_run_left_are_not_applied_and_are_removed(project, address, monkeypatch):
    project.source(NUMBERS)
    project.contract()
    with monkeypatch.context() as patched:
        patched.setattr(MSSQLTarget, "_drop_sides", lambda *arguments: None)
        project.ingest()
        project.source("UPDATE t SET n = 11 WHERE id = 1")
        project.ingest()
    assert len(run(address, SIDES)) == 2
    project.source("INSERT INTO t VALUES (3, 30)")
    project.ingest()
    assert run(address, "SELECT n FROM ods.t ORDER BY n") == [(10,), (11,), (20,), (30,)]
    assert run(address, SIDES) == []


def test_a_lock_that_is_not_granted_stops_the_load(project, address, monkeypatch):
    project.source(NUMBERS)
    project.contract()
    with tsql.checked_by_scriptdom() as sent:
        project.ingest()
    project.source("INSERT INTO t VALUES (3, 30)")
    monkeypatch.setattr(mssql, "LOCK_SECONDS", 1)
    with closing(MSSQL(address)) as other:
        assert other.rows(next(sql for sql in sent if "sp_getapplock" in sql)) == [(0,)]
        assert "Another run is writing ods.t" in project.run().reason
    project.ingest()
    assert run(address, "SELECT COUNT(*) FROM ods.t") == [(3,)]


def test_without_bulk_a_login_needs_no_right_to_create_tables(project, address):
    project.source(NUMBERS)
    project.contract()
    project.ingest()
    tables = [name for (name,) in run(address, "SELECT name FROM sys.tables")]
    grants = [f"SELECT, INSERT, UPDATE, DELETE ON ods.{name}" for name in tables]
    project.source("UPDATE t SET n = 11 WHERE id = 1")
    with tsql.login(address, "Wr1tes-rows", *grants) as user:
        project.contract(target={"url": tsql.url_of(user), "schema": "ods"})
        assert "bulk: false" in project.run().reason
        project.contract(target={"url": tsql.url_of(user), "schema": "ods", "bulk": False})
        project.ingest()
    assert run(address, "SELECT n FROM ods.t WHERE current_record = 1 ORDER BY n") == [(11,), (20,)]
