"""The one suite that every target passes."""

import json
import shutil
from functools import partial

import pytest

from stagepost.core.errors import StagepostError
from stagepost.pipeline.deploy import definitions, deploy
from stagepost.pipeline.republish import republish
from stagepost.pipeline.verify import verify
from stagepost.targets import base
from stagepost.targets.ledger import Ledger
from tests.support.project import counts

COLOURS = (
    "CREATE TABLE t (id INT PRIMARY KEY, colour VARCHAR(10)); INSERT INTO t VALUES (1, 'red'), (2, 'blue'), (3, NULL);"
)
CHANGE = "UPDATE t SET colour = 'green' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (4, 'pink');"
VALUES = "SELECT id, colour FROM {t} ORDER BY id, colour"


def test_incremental_keeps_every_version(any_target):
    any_target.source(COLOURS)
    any_target.contract()
    any_target.ingest()
    any_target.source(CHANGE)
    assert counts(any_target.ingest()["t"]) == (3, 0, 1, 1, 1, 1)
    assert counts(any_target.ingest()["t"]) == (3, 0, 0, 0, 3, 0)
    rows = any_target.rows(
        "SELECT id, colour, current_record, ingest_datetime, expired_datetime FROM {t} ORDER BY 1, 4"
    )
    assert [row[:3] for row in rows] == [(1, "red", 0), (1, "green", 1), (2, "blue", 0), (3, None, 1), (4, "pink", 1)]
    assert rows[0][3] < rows[0][4] == rows[1][3] == rows[2][4]
    assert rows[1][4] is None
    assert any_target.rows("SELECT run_id, table_name, rows_processed FROM {history} ORDER BY id") == [
        (1, "t", 3),
        (2, "t", 3),
    ]
    assert any_target.rows("SELECT run_id, job, run_status FROM {run_history} ORDER BY 1") == [
        (run_id, "job", "succeeded") for run_id in (1, 2, 3)
    ]
    assert any_target.rows("SELECT table_name, business_key, load_method, active FROM {entity_params}") == [
        ("t", "id", "incremental", 1)
    ]


def test_each_other_load_method_holds_what_it_promises(any_target):
    any_target.source(COLOURS + "CREATE VIEW keyless AS SELECT * FROM t UNION ALL SELECT * FROM t WHERE id = 3")
    tables = {load: {"from": "t", "load": load} for load in ("truncate", "upsert", "append")}
    any_target.contract(tables | {"snapshot": {"from": "keyless"}, "log": {"from": "keyless", "load": "append"}})
    any_target.ingest()
    any_target.source(CHANGE)
    result = any_target.run()
    assert result.tables["append"].failures == {"changed_id": 1}
    held = {name: any_target.rows(VALUES.replace("{t}", f"{{{name}}}")) for name in result.tables}
    assert held == {
        "truncate": [(1, "green"), (3, None), (4, "pink")],
        "upsert": [(1, "green"), (2, "blue"), (3, None), (4, "pink")],
        "append": [(1, "red"), (2, "blue"), (3, None), (4, "pink")],
        "snapshot": [(1, "green"), (3, None), (3, None), (4, "pink")],
        "log": [(1, "green"), (1, "red"), (2, "blue"), (3, None), (3, None), (4, "pink")],
    }


TEXTS = ["Łódź 東京 🙂", "C:\\new", "a\tb\r\nc'd\"e", "", None, "NULL", "\\N", " x ", "007", "%s ? {x}"]
AWKWARD = {
    "text": TEXTS,
    "varchar(20)": TEXTS,
    "decimal(30,18)": ["0.123456789012345678", "-999999999999.999999999999999999", "1.5"],
    "decimal(38,0)": ["9" * 38, "18446744073709551615", "7"],
    "decimal(9,2)": ["1234567.89", "-0.01"],
    "bigint": [str(2**63 - 1), str(-(2**63)), "0"],
    "smallint": ["0", "3", "-1"],
    "float": ["0.1", "1.7976931348623157e308", "0.30000000000000004", "-2.5e-300"],
    "bool": ["1", "0", None],
    "date": ["0001-01-01", "9999-12-31"],
    "time": ["00:00:00", "23:59:59.999999"],
    "timestamp": ["0001-01-01 00:00:00", "9999-12-31 23:59:59.999999", "2025-01-01T09:00:00.25"],
    "timestamptz": ["2025-01-01 12:00:00+05:30"],
    "uuid": ["00112233-4455-6677-8899-aabbccddeeff"],
    "json": ['{"b": 1.10, "a": [null]}'],
    "binary": [b"\x00\xff\\\t\n'", b""],
}


def test_awkward_values_come_back_from_the_target_unchanged(any_target):
    names = {kind: f"c{number}" for number, kind in enumerate(AWKWARD)}
    columns = ", ".join(f"{name} {'BLOB' if kind == 'binary' else 'TEXT'}" for kind, name in names.items())
    any_target.source(f"CREATE TABLE t (id INT PRIMARY KEY, {columns})")
    rows = [(at, *(values[at % len(values)] for values in AWKWARD.values())) for at in range(len(TEXTS))]
    any_target.source(f"INSERT INTO t VALUES ({', '.join('?' * len(rows[0]))})", rows)
    any_target.contract({"t": {"columns": {"id": {}, **{name: {"type": kind} for kind, name in names.items()}}}})
    any_target.ingest()
    assert [text for (text,) in any_target.rows("SELECT c0 FROM {t} ORDER BY id")] == TEXTS
    # Staging is rebuilt from the target, so any value that changed on the way would now make a version.
    shutil.rmtree(any_target.folder / "staging")
    assert counts(any_target.ingest()["t"]) == (10, 0, 0, 0, 10, 0)
    exact = "SELECT c2::VARCHAR, c3::VARCHAR, c12::VARCHAR, c15 FROM current.t WHERE id = 0"
    assert any_target.staged(exact) == [
        ("0.123456789012345678", "9" * 38, "2025-01-01 06:30:00+00", b"\x00\xff\\\t\n'")
    ]


def test_a_nul_inside_text_is_kept(any_target):
    any_target.source("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a' || char(0) || 'b')")
    any_target.contract()
    any_target.ingest()
    assert any_target.rows("SELECT v FROM {t}") == [("a\0b",)]


@pytest.mark.parametrize("load", ["incremental", "upsert"])
def test_keys_that_differ_in_case_accent_or_padding_stay_apart(any_target, load):
    any_target.source("CREATE TABLE t (k TEXT PRIMARY KEY, n INT)")
    any_target.source("INSERT INTO t VALUES (?, 0)", [("ae",), ("AE",), ("aé",), ("ae ",)])
    any_target.contract({"t": {"load": load}})
    result = any_target.run()
    if result.tables["t"].rejected:
        assert all("space" in rule for rule in result.tables["t"].failures)
    any_target.source("UPDATE t SET n = 1 WHERE k = 'ae'")
    any_target.run()
    rows = any_target.rows("SELECT k, n FROM {t}" + " WHERE current_record = 1" * (load == "incremental"))
    assert sorted(rows) == sorted(
        [("ae", 1), ("AE", 0), ("aé", 0), *([] if result.tables["t"].rejected else [("ae ", 0)])]
    )


def test_awkward_names_load_and_stay_the_same(any_target):
    names = ["order", "a b\"c]d%e`f'g", "{{ x }}; --", "../up", "x" * 69 + "a", "x" * 69 + "b"]
    quoted = ['"' + name.replace('"', '""') + '"' for name in names]
    for table in quoted:
        any_target.source(f"CREATE TABLE {table} ({' INT, '.join(quoted)} INT, PRIMARY KEY ({quoted[1]}));")
        any_target.source(f"INSERT INTO {table} VALUES (1, 2, 3, 4, 5, 6)")
    any_target.contract({name: {} for name in names})
    assert {counts(table) for table in any_target.ingest().values()} == {(1, 0, 1, 0, 0, 0)}
    any_target.source("".join(f"UPDATE {table} SET {quoted[5]} = 7;" for table in quoted))
    assert {counts(table) for table in any_target.ingest().values()} == {(1, 0, 0, 1, 0, 0)}
    assert {path.parent.parent.name for path in any_target.folder.rglob("*.parquet")} == {"job"}


def test_a_table_that_the_user_made_is_matched_by_name_and_rejects_what_it_cannot_hold(any_target):
    any_target.source(
        "CREATE TABLE t (id INT PRIMARY KEY, code TEXT, price TEXT, extra TEXT);"
        "INSERT INTO t VALUES (1, 'abc', '1.25', 'x'), (2, 'abcdef', '1', 'x'), (3, 'a', '1.239', 'x'), "
        "(4, NULL, '1', 'x')"
    )
    any_target.contract()
    stamps = "ingest_datetime {stamp}, current_record {flag}".format_map(any_target.types)
    any_target.execute(
        f"CREATE TABLE {{t}} (note VARCHAR(5), PRICE DECIMAL(9,2), id INT, code VARCHAR(3) NOT NULL, {stamps})"
    )
    table = any_target.run().tables["t"]
    assert table.failures == {"too_long_code": 1, "invalid_price": 1, "missing_code": 1}
    assert "extra" in " ".join(table.notes) and "note" in " ".join(table.notes)
    any_target.source("DELETE FROM t WHERE id > 1; UPDATE t SET code = 'xyz'")
    any_target.ingest()
    rows = any_target.rows("SELECT * FROM {t} ORDER BY code")
    assert [(*row[:4], row[5]) for row in rows] == [(None, 1.25, 1, "abc", 0), (None, 1.25, 1, "xyz", 1)]


def test_rows_that_we_did_not_write_are_never_replaced(any_target):
    any_target.source(COLOURS)
    any_target.contract({"t": {"load": "truncate"}})
    any_target.execute("CREATE TABLE {t} (id INT, colour VARCHAR(10))", "INSERT INTO {t} VALUES (1, 'theirs')")
    assert "--adopt" in any_target.run(force=True).reason
    assert any_target.rows(VALUES) == [(1, "theirs")]
    assert any_target.run(partial(deploy, adopt=True)).ok
    assert counts(any_target.ingest()["t"]) == (3, 0, 2, 1, 0, 0)


def test_a_batch_that_the_target_refuses_is_taken_back(any_target):
    any_target.source(COLOURS)
    any_target.contract({"t": {"load": "truncate", "cursor": "id"}})
    any_target.execute("CREATE TABLE {t} (id INT PRIMARY KEY, colour VARCHAR(10), CHECK (id < 99))")
    any_target.ingest()
    any_target.source(CHANGE + "INSERT INTO t VALUES (99, 'last')")
    assert "taken back" in any_target.run().reason
    assert (
        any_target.rows(VALUES)
        == any_target.staged("FROM current.t ORDER BY id")
        == [(1, "red"), (2, "blue"), (3, None)]
    )
    assert any_target.staged('SELECT "cursor" FROM meta.tables') == [("3",)]
    any_target.source("DELETE FROM t WHERE id = 99")
    any_target.ingest(full=True)
    assert any_target.rows(VALUES) == [(1, "green"), (3, None), (4, "pink")]


def test_a_dropped_table_is_sent_again_with_its_history(any_target):
    any_target.source(COLOURS)
    any_target.contract()
    any_target.ingest()
    any_target.source(CHANGE)
    any_target.ingest()
    everything = "SELECT * FROM {t} ORDER BY id, ingest_datetime"
    before = any_target.rows(everything)
    any_target.execute("DROP TABLE {t}")
    any_target.ingest()
    assert any_target.rows(everything) == before


def test_columns_are_added_and_widened_and_outlive_the_source(any_target):
    any_target.source(COLOURS)
    any_target.contract(
        {"t": {"columns": {"id": {"type": "int"}, "colour": {"required": False}}, "other_columns": "keep"}}
    )
    any_target.ingest()
    any_target.source(
        "DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, colour VARCHAR(30), size INT);"
        "INSERT INTO t VALUES (1, 'red', NULL), (2, 'blue', 5), (3, 'a colour with a long name', NULL)"
    )
    table = any_target.ingest()["t"]
    assert (counts(table), len(table.schema_changes)) == ((3, 0, 0, 2, 1, 0), 2)
    any_target.source("ALTER TABLE t DROP COLUMN size")
    assert counts(any_target.ingest()["t"]) == (3, 0, 0, 0, 3, 0)
    current = any_target.rows("SELECT id, colour, size FROM {t} WHERE current_record = 1 ORDER BY id")
    assert current == [(1, "red", None), (2, "blue", 5), (3, "a colour with a long name", None)]


def test_columns_that_widen_to_text_hold_what_staging_does(any_target):
    any_target.contract({"t": {"from": "t.jsonl"}}, source={"path": "."})
    for item in ('1, "b": true, "f": 100', '2, "b": false, "f": 51.50735091234567', '3, "b": "n/a", "f": "n/a"'):
        any_target.write("t.jsonl", f'{{"id": {item}}}')
        any_target.ingest()
    expected = [("true", "100.0"), ("false", "51.50735091234567"), ("n/a", "n/a")]
    assert any_target.rows("SELECT b, f FROM {t} ORDER BY id") == expected
    assert any_target.run(verify).ok


def test_deploy_creates_empty_tables_that_ingest_then_fills(any_target):
    any_target.source(COLOURS)
    any_target.contract()
    assert sum("current_record" in statement for statement in definitions(any_target.load())) >= 1
    assert any_target.run(deploy).ok
    assert (any_target.rows(VALUES), any_target.rows("SELECT table_name FROM {entity_params}")) == ([], [("t",)])
    assert counts(any_target.ingest()["t"]) == (3, 0, 3, 0, 0, 0)


def test_a_first_batch_is_staged_whole_although_the_target_fails_part_way(any_target, monkeypatch):
    items = [{"id": at, "lines": [{"n": at}, {"n": -at}], "tags": ["a"]} for at in (1, 2, 3)]
    any_target.write("data/t.json", json.dumps(items))
    any_target.contract({"t": {"from": "t.json", "key": "id"}}, source={"path": "data"})

    def failing(step, matched):
        if step.placement.layout.parent:
            raise StagepostError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(base, "check_count", failing)
        assert "disk is full" in any_target.run().reason
    assert any_target.rows("SELECT COUNT(*) FROM {t}") == [(0,)]
    any_target.write("data/t.json", "[]")
    assert any_target.run(republish).ok
    held = [any_target.rows(f"SELECT COUNT(*) FROM {{{name}}}")[0][0] for name in ("t", "t__lines", "t__tags")]
    assert held == [3, 6, 3]
    assert any_target.run(verify).ok


def test_a_first_batch_that_is_stored_as_it_is_sent_is_whole_in_both_places_or_in_neither(any_target):
    any_target.source(
        COLOURS + "ALTER TABLE t ADD price DECIMAL(20,2) DEFAULT 1.25; "
        "ALTER TABLE t ADD at TIMESTAMPTZ DEFAULT '2025-01-01 09:00Z'"
    )
    any_target.contract({"t": {"cursor": "id"}, "strict": {"from": "t", "load": "upsert"}})
    any_target.execute("CREATE TABLE {strict} (id INT PRIMARY KEY, CHECK (id < 3))")
    assert "taken back" in any_target.run().reason
    assert any_target.staged("SELECT table_name, current_rows FROM meta.tables") == [("t", 3)]
    any_target.source("DELETE FROM t WHERE id = 3")
    assert counts(any_target.ingest(full=True)["t"]) == (2, 0, 0, 0, 2, 1)
    assert any_target.run(verify).ok


def test_a_model_of_a_new_shape_replaces_the_old_one_in_one_step(any_target, monkeypatch):
    any_target.source(COLOURS)
    any_target.contract({"t": {"load": "upsert"}})
    header = "-- columns: {id: {references: t}}\n"
    any_target.write("sql/models/job/m.sql", f"{header}SELECT id, id * 2 AS twice FROM t")
    any_target.ingest()
    any_target.write("sql/models/job/m.sql", f"-- key: name\n{header}SELECT id, 'n' || id AS name FROM t WHERE id < 3")

    def failing(*_):
        raise StagepostError("The server went away.")

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "add_history", failing)
        assert "went away" in any_target.run().reason
    assert any_target.rows("SELECT id, twice FROM {m} ORDER BY id") == [(1, 2), (2, 4), (3, 6)]
    any_target.ingest()
    assert any_target.rows("SELECT id, name FROM {m} ORDER BY id") == [(1, "n1"), (2, "n2")]
    any_target.source("INSERT INTO t (id) VALUES (0)")
    assert counts(any_target.ingest()["m"]) == (3, 0, 1, 0, 2, 0)
    assert any_target.run(verify).ok
