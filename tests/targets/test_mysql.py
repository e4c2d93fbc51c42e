"""What only MySQL and MariaDB need as targets."""

import json
import random
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime
from threading import Lock

import pytest

from stagepost.core.errors import TransientError
from stagepost.pipeline.deploy import definitions
from stagepost.pipeline.verify import verify
from stagepost.staging import slices, workspace
from stagepost.targets import mysql, mysql_bulk
from stagepost.targets.mysql_swap import Swap
from tests.support.project import Project, counts
from tests.targets import test_suite
from tests.targets.dialects import mysql as dialect

EVERY_WAY = ["mysql", "mysql-infile", "mariadb", "mariadb-infile"]
every_way = pytest.mark.parametrize("project", EVERY_WAY, indirect=True)
on_mysql = pytest.mark.parametrize("project", ["mysql"], indirect=True)
NUMBERS = (
    "CREATE TABLE t (id INT PRIMARY KEY, name TEXT); WITH RECURSIVE n(i) AS "
    "(SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) INSERT INTO t SELECT i, 'n' || i FROM n"
)
TOTALS = "SELECT COUNT(*), SUM(id), COUNT(DISTINCT name) FROM {t}"
ALL_NUMBERS = [(3000, 3000 * 3001 // 2, 3000)]
SIDE_TABLES = "SHOW TABLES LIKE 'stagepost_side%'"


@pytest.fixture(params=["mysql", "mariadb-infile"])
def project(request, tmp_path):
    with dialect.target(request.param, request) as target:
        project = Project(tmp_path, target)
        project.kind = request.param
        yield project


@pytest.fixture
def large(project, monkeypatch):
    """A first load that is large enough for two connections."""
    monkeypatch.setattr(mysql, "ROWS_WORTH_TWO_CONNECTIONS", 1000)
    monkeypatch.setattr(workspace, "STREAMED_ROWS", 200)
    project.source(NUMBERS)
    project.contract()
    return project


@contextmanager
def counting(project, status):
    """Yields a list that ends up holding how far one of the server's counters rose."""
    risen, ask = [], f"SHOW GLOBAL STATUS LIKE '{status}'"
    before = int(project.rows(ask)[0][1])
    yield risen
    risen.append(int(project.rows(ask)[0][1]) - before)


def column_types(project):
    return {row[0]: row[1] for row in project.rows("SHOW COLUMNS FROM {t}")}


@every_way
def test_text_that_looks_like_the_bulk_format_stays_text(project):
    texts = ["'),(2,'x", "),", "(", "'", "''", "\\", "\\'", "',", "NULL", "X'00'", "\\N", "\n(", "\x1a\0", "", None]
    project.source("CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b BLOB, c TEXT)")
    rows = [(at, text, None if text is None else text.encode("utf-8"), text) for at, text in enumerate(texts)]
    project.source("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
    project.contract()
    with counting(project, "Com_load") as loads:
        project.ingest()
    assert project.rows("SELECT id, a, b, c FROM {t} ORDER BY id") == rows
    assert loads == [project.kind.endswith("infile")]


@pytest.mark.parametrize("project", sorted(set(EVERY_WAY) - set(dialect.KINDS)), indirect=True)
def test_awkward_values_survive_the_ways_that_the_suite_leaves_out(project):
    test_suite.test_awkward_values_come_back_from_the_target_unchanged(project)


@pytest.mark.parametrize(("users_index", "most_scanned"), [(None, 2500), (", INDEX (id)", 2500), ("", 9000)])
def test_a_merge_uses_an_index_on_the_key_or_scans_the_table_once(project, users_index, most_scanned):
    project.source(NUMBERS)
    project.contract()
    if users_index is not None:
        columns = "id BIGINT, name TEXT, ingest_datetime DATETIME(6), current_record BOOL"
        project.execute(f"CREATE TABLE {{t}} ({columns}{users_index})")
    project.ingest()
    project.source("UPDATE t SET name = 'other' WHERE id <= 100")
    with counting(project, "Handler_read_rnd_next") as scanned:
        assert project.ingest()["t"].updated == 100
    assert scanned[0] < most_scanned


@every_way
def test_doubles_of_every_magnitude_keep_their_last_digit(project):
    seeded = random.Random(1)
    rows = [(power, seeded.uniform(-1, 1) * 10.0**power) for power in range(-320, 308)]
    project.source("CREATE TABLE t (id INT PRIMARY KEY, f TEXT)")
    project.source("INSERT INTO t VALUES (?, ?)", [(power, repr(value)) for power, value in rows])
    project.contract({"t": {"columns": {"id": {}, "f": {"type": "float"}}}})
    project.ingest()
    assert project.rows("SELECT id, f FROM {t} ORDER BY id") == rows


@pytest.mark.parametrize("project", ["mysql-infile"], indirect=True)
def test_bulk_false_sends_inserts_even_where_local_infile_is_on(project):
    project.target["bulk"] = False
    project.source(NUMBERS)
    project.contract()
    with counting(project, "Com_load") as loads:
        project.ingest()
    assert (loads, project.rows(TOTALS)) == ([0], ALL_NUMBERS)


@every_way
@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [("VARCHAR(3)", "abcdef", "'v'"), ("DECIMAL(9,2)", "1.239", "'v'"), ("VARCHAR(9) UNIQUE", "OK", "Duplicate")],
)
def test_a_warning_fails_the_load_and_the_old_rows_stand(project, monkeypatch, column, value, reason):
    good = "1.5" if "DECIMAL" in column else "ok"
    kind = "decimal(9,3)" if "DECIMAL" in column else "text"
    project.source(f"CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, '{good}')")
    project.contract({"t": {"load": "truncate", "columns": {"id": {}, "v": {"type": kind}}}})
    project.execute(f"CREATE TABLE {{t}} (id INT, v {'VARCHAR(9)' if kind == 'text' else 'DECIMAL(9,3)'})")
    project.ingest()
    project.source(f"INSERT INTO t VALUES (2, '{value}')")
    deliver = mysql.MySQLTarget.deliver

    def narrow_first(target, database, delivery):
        """The column changes after the rules were made, so only the server can notice."""
        project.execute(f"ALTER TABLE {{t}} MODIFY v {column}")
        deliver(target, database, delivery)

    monkeypatch.setattr(mysql.MySQLTarget, "deliver", narrow_first)
    assert reason in project.run().reason
    assert project.rows("SELECT id FROM {t}") == [(1,)]


# A user's column, the source's type, a value that the column holds, and one that it would change or refuse.
NARROW = [
    ("TINYINT", "int", "-128", "128"),
    ("INT UNSIGNED", "bigint", "4294967295", "-1"),
    ("BIGINT UNSIGNED", "decimal(20,0)", "18446744073709551615", "18446744073709551616"),
    ("BIT(3)", "int", "7", "8"),
    ("BIT(1)", "int", "1", "2"),
    ("YEAR", "int", "0", "69"),
    ("FLOAT", "float", "0.1", "0.123456789"),
    ("DOUBLE", "float", "1e300", "inf"),
    ("DECIMAL(9,2) UNSIGNED", "decimal(9,2)", "1.25", "-1.25"),
    ("DECIMAL(50,2)", "text", "1.25", "1.239"),
    ("TIME", "time", "23:59:59", "23:59:59.7"),
    ("DATETIME", "timestamp", "2025-01-01 23:59:59", "2025-01-01 23:59:59.7"),
    ("TIMESTAMP NULL", "timestamp", "2038-01-19 03:14:07", "1969-12-31 00:00:00"),
    ("CHAR(3)", "text", "a", "a "),
    ("TINYTEXT", "text", "é" * 127, "é" * 128),
    ("VARCHAR(3) CHARACTER SET latin1", "text", "€é", "Ł"),
    ("VARCHAR(3) CHARACTER SET utf8mb3", "text", "東京", "🙂"),
    ("ENUM('it''s', 'b')", "text", "it's", "B"),
    ("SET('a', 'b')", "text", "a,b", "b,a"),
    ("BINARY(2)", "binary", "ab", "a"),
    ("VARBINARY(2)", "binary", "a", "abc"),
    ("BLOB", "binary", "a", "a" * 65536),
]


def test_a_value_that_a_users_column_would_change_is_rejected(project):
    names = [f"c{number}" for number in range(len(NARROW))]
    project.source(f"CREATE TABLE t (id INT PRIMARY KEY, {' TEXT, '.join(names)} TEXT)")
    good = [case[2] for case in NARROW]
    rows = [(at, *good[:at], case[3], *good[at + 1 :]) for at, case in enumerate(NARROW)]
    rows += [(-1, *good), (-2, *[None] * len(good))]
    project.source(f"INSERT INTO t VALUES ({', '.join('?' * len(rows[0]))})", rows)
    declared = {name: {"type": case[1]} for name, case in zip(names, NARROW, strict=True)}
    project.contract({"t": {"load": "upsert", "columns": {"id": {}, **declared}}})
    project.execute(f"CREATE TABLE {{t}} (id INT, {', '.join(f'c{at} {case[0]}' for at, case in enumerate(NARROW))})")
    table = project.run().tables["t"]
    assert {rule.rpartition("_")[2]: count for rule, count in table.failures.items()} == dict.fromkeys(names, 1)
    held = project.rows("SELECT id, c3 + 0, c4 + 0, c5 + 0, c12, c15, c17, c18, c19 FROM {t} ORDER BY id")
    assert held == [
        (-2, *[None] * 8),
        (-1, 7, 1, 0, datetime(2038, 1, 19, 3, 14, 7), "€é", "it's", "a,b", b"ab"),
    ]


def test_a_users_table_keeps_its_definition_and_its_keys_match_exactly(project):
    project.source(
        "CREATE TABLE t (k TEXT PRIMARY KEY, n INT, changed TIMESTAMP);"
        "INSERT INTO t VALUES ('ae', 1, '2020-01-01'), ('AE', 1, '2020-01-01'), ('ae ', 1, '2020-01-01')"
    )
    project.contract()
    project.execute(
        "CREATE TABLE {kinds} (n INT PRIMARY KEY)",
        "INSERT INTO {kinds} VALUES (1), (2)",
        "CREATE TABLE {t} (k TEXT COLLATE utf8mb4_general_ci, n INT, changed DATETIME ON UPDATE CURRENT_TIMESTAMP, "
        "ingest_datetime DATETIME(3), current_record BIT, INDEX (changed), FOREIGN KEY (n) REFERENCES kinds (n))",
    )
    definition = project.rows("SHOW CREATE TABLE {t}")
    project.ingest()
    project.source("UPDATE t SET n = 2 WHERE k = 'ae'")
    project.ingest()
    then, held = datetime(2020, 1, 1), "SELECT k, n, changed, current_record + 0 FROM {t}"
    expected = [("AE", 1, then, 1), ("ae", 1, then, 0), ("ae", 2, then, 1), ("ae ", 1, then, 1)]
    assert sorted(project.rows(held)) == expected
    project.source("UPDATE t SET n = 3")
    assert "foreign key" in project.run().reason
    assert (sorted(project.rows(held)), project.rows("SHOW CREATE TABLE {t}")) == (expected, definition)


def test_a_table_without_transactions_is_refused(project):
    project.source(NUMBERS)
    project.contract({"t": {"load": "upsert"}})
    project.execute("CREATE TABLE {t} (id INT, name TEXT) ENGINE = MyISAM")
    assert "Change it to InnoDB" in project.run().reason
    assert project.rows("SELECT COUNT(*) FROM {t}") == [(0,)]


def test_long_keys_share_what_an_index_allows(project):
    project.source("CREATE TABLE t (a VARCHAR(20), b TEXT, c VARCHAR(900), d BLOB, PRIMARY KEY (a, b, c, d))")
    project.source("INSERT INTO t VALUES ('a', ?, 'c', X'00')", [("🙂" * 226,), ("x" * 300,)])
    project.contract()
    assert project.run().tables["t"].failures == {"too_long_b": 1}
    assert list(column_types(project).values())[:4] == ["varchar(20)", "varchar(227)", "varchar(226)", "varbinary(908)"]
    assert project.rows("SELECT b FROM {t}") == [("🙂" * 226,)]


def test_wide_rows_fit_by_turning_the_last_columns_into_text(project):
    widths = [4000] * 5 + [60] * 40 + [5]
    project.source(
        f"CREATE TABLE t (id INT PRIMARY KEY, {', '.join(f'c{n} VARCHAR({w})' for n, w in enumerate(widths))})"
    )
    row = (1, *("🙂" * width for width in widths))
    project.source(f"INSERT INTO t VALUES ({', '.join('?' * len(row))})", [row])
    project.contract()
    project.ingest()
    assert project.rows("SELECT * FROM {t}")[0][: len(row)] == row
    assert [column_types(project)[name] for name in ("c0", "c4", "c45")] == ["varchar(4000)", "longtext", "varchar(5)"]
    project.source("ALTER TABLE t ADD later VARCHAR(3000); UPDATE t SET later = 'x'")
    project.ingest()
    assert project.rows("SELECT later FROM {t} WHERE current_record") == [("x",)]


def test_hundreds_of_text_columns_load_and_only_a_row_that_outgrows_a_page_is_rejected(project):
    project.source(f"CREATE TABLE t (id INT PRIMARY KEY, {', '.join(f'c{n} TEXT' for n in range(210))})")
    rows = [(1, *["x" * 37] * 210), (2, *["x" * 40] * 210), (3, *["x" * 500] * 210)]
    project.source(f"INSERT INTO t VALUES ({', '.join('?' * 211)})", rows)
    project.contract({"t": {"load": "upsert"}})
    assert project.run().tables["t"].failures == {"too_long_row": 1}
    project.source("UPDATE t SET c0 = 'y' WHERE id = 1; DELETE FROM t WHERE id = 2")
    project.ingest()
    assert project.rows("SELECT id, c0, c209 FROM {t} ORDER BY id") == [(1, "y", "x" * 37), (3, "x" * 500, "x" * 500)]


@pytest.mark.parametrize("project", ["mariadb"], indirect=True)
def test_a_row_beyond_the_packet_limit_is_rejected_and_the_others_load(project):
    project.source("CREATE TABLE t (id INT PRIMARY KEY, b BLOB)")
    project.source("INSERT INTO t VALUES (?, zeroblob(?))", [(1, 3 << 20), (2, 9 << 20), (3, 1)])
    project.contract()
    assert project.run().tables["t"].failures == {"too_long_row": 1}
    assert project.rows("SELECT id, LENGTH(b) FROM {t} ORDER BY id") == [(1, 3 << 20), (3, 1)]


def test_names_and_scales_that_the_server_forbids_are_met_by_rule(project):
    names = ["smile 🙂", "smile 🙁", "padded ", "東" * 60]
    columns = ", ".join(f'"{name}" TEXT' for name in names)
    project.source(f"CREATE TABLE t ({columns}); INSERT INTO t VALUES ('a', 'b', 'c', '0.{'1' * 35}')")
    declared = {name: {} for name in names} | {names[3]: {"type": "decimal(38,35)"}}
    project.contract({name: {"from": "t", "columns": declared} for name in names})
    project.ingest()
    tables = project.rows("SELECT table_name, full_name FROM {stagepost_names} WHERE column_name IS NULL")
    assert sorted(full for _, full in tables) == sorted(names)
    for table, _ in tables:
        assert project.rows(f"SELECT * FROM `{table}`")[0][:4] == ("a", "b", "c", f"0.{'1' * 35}")


def test_references_become_foreign_keys(project):
    parent = "p" * 64
    project.source(
        "CREATE TABLE p (code TEXT PRIMARY KEY); INSERT INTO p VALUES ('a');"
        "CREATE TABLE c (id INT PRIMARY KEY, code TEXT); INSERT INTO c VALUES (1, 'a')"
    )
    child = {"from": "c", "columns": {"id": {}, "code": {"references": parent}}}
    project.contract({parent: {"from": "p"}, "c" * 64: child}, defaults={"load": "upsert"})
    project.ingest()
    links = "SELECT referenced_table_name FROM information_schema.referential_constraints"
    assert project.rows(f"{links} WHERE constraint_schema = DATABASE()") == [(parent,)]


@on_mysql
def test_the_printed_definitions_run_as_they_are(project):
    project.source(NUMBERS)
    project.contract()
    project.execute(*(statement.replace("{", "{{") for statement in definitions(project.load())))
    assert "PRIMARY KEY (`id`,`ingest_datetime`)" in project.rows("SHOW CREATE TABLE {t}")[0][1]


def test_a_large_first_load_appears_all_at_once(large, monkeypatch):
    seen, send = set(), mysql_bulk.Loader.send

    def watched(loader, database, rows):
        stored = send(loader, database, rows)
        seen.add(large.rows("SELECT COUNT(*) FROM {t}")[0][0])
        return stored

    monkeypatch.setattr(mysql_bulk.Loader, "send", watched)
    with counting(large, "Com_rename_table") as renames:
        large.ingest()
    assert (seen, renames, large.rows(TOTALS), large.rows(SIDE_TABLES)) == ({0}, [2], ALL_NUMBERS, [])


@pytest.mark.parametrize("project", ["mysql"], indirect=True)
@pytest.mark.parametrize(
    "moment", ["ledger.Ledger.add_history", "mysql_swap.Swap.finish", "mysql_swap.Swap._retire_old"]
)
def test_a_swap_that_is_killed_is_finished_or_undone_by_the_next_run(large, moment):
    program = (
        "import os; from stagepost.targets import ledger, mysql, mysql_bulk, mysql_swap;"
        "from tests.support.project import Project; mysql.ROWS_WORTH_TWO_CONNECTIONS = mysql_bulk.PIECE_ROWS = 200;"
        f"{moment} = lambda *_: os._exit(9); Project({json.dumps(str(large.folder))}).run()"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False, timeout=120).returncode == 9
    assert large.rows("SELECT COUNT(*) FROM {t}") == [(3000 if "old" in moment else 0,)]
    assert len(large.rows(SIDE_TABLES)) == 1
    assert counts(large.ingest()["t"]) == (3000, 0, 0, 0, 3000, 0)
    assert (large.rows(TOTALS), large.rows(SIDE_TABLES)) == (ALL_NUMBERS, [])
    assert large.rows("SELECT rows_processed FROM {history}") == [(3000,)]


@on_mysql
@pytest.mark.parametrize("method", [(mysql_bulk.Loader, "send"), (Swap, "finish")])
def test_a_connection_that_is_cut_in_a_load_is_retried(large, monkeypatch, method):
    original, cuts, first = getattr(*method), [], Lock()

    def cut_once(self, *arguments):
        database = getattr(self, "database", None) or arguments[0]
        if first.acquire(blocking=False):
            cuts.append(database.rows("SELECT CONNECTION_ID()")[0][0])
            large.execute(f"KILL {cuts[0]}")
            with pytest.raises(TransientError) as caught:
                original(self, *arguments)
            raise caught.value
        return original(self, *arguments)

    monkeypatch.setattr(*method, cut_once)
    large.ingest()
    assert (len(cuts), large.rows(TOTALS), large.rows(SIDE_TABLES)) == (1, ALL_NUMBERS, [])


@on_mysql
def test_a_row_that_someone_adds_during_a_swap_is_kept(large, monkeypatch):
    finish = Swap.finish

    def add_first(swap, rows):
        large.execute("INSERT INTO {t} VALUES (0, 'theirs', NOW(), NULL, 1)")
        finish(swap, rows)

    monkeypatch.setattr(Swap, "finish", add_first)
    large.ingest()
    assert large.rows("SELECT COUNT(*), MIN(id) FROM {t}") == [(3001, 0)]


@on_mysql
def test_a_login_that_may_not_drop_or_create_databases_still_loads(large):
    login = large.target["schema"]
    large.execute(
        f"CREATE USER {login} IDENTIFIED BY 'p@ss/w;rd'",
        f"GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON {login}.* TO {login}",
    )
    large.target |= {"uid": login, "pwd": "p@ss/w;rd"}
    large.contract()
    large.ingest()
    assert (large.rows(TOTALS), large.rows(SIDE_TABLES)) == (ALL_NUMBERS, [])


@pytest.mark.parametrize("load", ["upsert", "incremental"])
def test_child_tables_follow_their_item(project, load):
    def save(*first_lines):
        lines = [{"sku": sku, "uuid": "u", "tags": [sku]} for sku in first_lines]
        orders = [{"id": "a", "lines": lines}, {"id": "A", "lines": [{"sku": "z"}]}]
        project.write("data/orders.jsonl", "\n".join(map(json.dumps, orders)))

    project.contract({"orders": {"from": "orders.jsonl", "key": "id", "load": load}}, source={"path": "data"})
    save("x", "y")
    project.ingest()
    save("w")
    assert project.ingest()["orders"].updated == 1
    (lines,) = (name for (name,) in project.rows("SHOW TABLES LIKE 'orders%lines'"))
    held = [sku for (sku,) in project.rows(f"SELECT sku FROM {lines} ORDER BY 1")]
    assert held == (["w", "z"] if load == "upsert" else ["w", "x", "y", "z"])
    assert "ON DELETE CASCADE" in project.rows(f"SHOW CREATE TABLE {lines}")[0][1]


@on_mysql
def test_json_that_a_users_column_would_round_is_rejected(project):
    project.source("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    documents = [f'["{"1" * 30}", 0.30000000000000004]', "[0.12345678901234567890123]", "not JSON"]
    project.source("INSERT INTO t VALUES (?, ?)", enumerate(documents))
    project.contract({"t": {"load": "upsert"}})
    project.execute("CREATE TABLE {t} (id INT, v JSON)")
    assert project.run().tables["t"].failures == {"invalid_v": 2}
    assert project.rows("SELECT v FROM {t}") == [(documents[0],)]


@pytest.mark.parametrize("key", [["id"], ["name", "id"]])
def test_scattered_changes_go_in_slices_and_end_as_they_would_in_one(project, monkeypatch, key):
    monkeypatch.setattr(slices, "STRETCH_BYTES", 1000)
    monkeypatch.setattr(slices, "LEAST_ROWS", 20)
    actions, run = [], mysql.MySQLTarget.run
    monkeypatch.setattr(mysql.MySQLTarget, "run", lambda *call: actions.append(call[2].action) or run(*call))
    project.source(NUMBERS + "; ALTER TABLE t ADD v INT DEFAULT 0")
    project.contract({"t": {"key": key}})
    project.ingest()
    project.source(
        "UPDATE t SET v = 1 WHERE id % 30 = 0; DELETE FROM t WHERE id % 300 = 1; "
        "INSERT INTO t VALUES (-1, 'a', 1), (4000, 'z', 1)"
    )
    assert counts(project.ingest()["t"]) == (2992, 0, 2, 100, 2890, 10)
    assert actions == ["insert", *["update", "insert"] * 5]
    assert project.rows("SELECT current_record, COUNT(*), SUM(v) FROM {t} GROUP BY 1 ORDER BY 1") == [
        (0, 110, 0),
        (1, 2992, 102),
    ]
    assert project.run(verify).ok


def test_a_models_new_table_that_was_committed_but_not_renamed_is_put_in_place_by_the_next_run(project, monkeypatch):
    project.source(NUMBERS)
    project.contract()
    project.write("sql/models/job/m.sql", "SELECT id FROM t WHERE id < 3")
    project.ingest()
    project.write("sql/models/job/m.sql", "SELECT name FROM t WHERE id = 7")
    with monkeypatch.context() as patch:
        patch.setattr(Swap, "finish", lambda *_: 1 / 0)
        assert not project.run().ok
    assert project.rows("SELECT id FROM {m} ORDER BY 1") == [(1,), (2,)]
    project.ingest()
    assert (project.rows("SELECT name FROM {m}"), project.rows(SIDE_TABLES)) == ([("n7",)], [])
    assert project.run(verify).ok
