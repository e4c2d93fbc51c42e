"""The quick ways to find repeated keys agree with grouping by them."""

import pytest

from stagepost.staging import table_rules


@pytest.mark.parametrize(
    ("keys", "failures"),
    [
        ([3, 1, 2, -5], {}),
        ([3, 1, 3, 2], {"duplicate_id": 2}),
        ([1, 2, None], {"missing_id": 1}),
        ([None], {"missing_id": 1}),
        ([-(2**63), -(2**63) + 1], {}),
        ([2**63 - 1, 2**63 - 2, 2**63 - 1], {"duplicate_id": 2}),
        ([-(2**63), 2**63 - 1], {}),
    ],
)
def test_only_repeated_keys_are_rejected_as_duplicates(project, monkeypatch, keys, failures):
    monkeypatch.setattr(table_rules, "MANY_ROWS", 1)
    project.source("CREATE TABLE t (id BIGINT, v INT)")
    project.source("INSERT INTO t VALUES (?, ?)", list(zip(keys, range(len(keys)), strict=True)))
    project.contract({"t": {"key": "id"}})
    table = project.run().tables["t"]
    assert (table.failures, table.inserted) == (failures, len(keys) - sum(failures.values()))


def test_among_many_rows_text_keys_repeat_only_where_they_are_equal(project, monkeypatch):
    monkeypatch.setattr(table_rules, "MANY_ROWS", 1)
    project.source("CREATE TABLE t (a TEXT, b TEXT, v INT)")
    keys = [("x", "y"), ("y", "x"), ("xy", ""), ("X", "y"), ("x", "y")]
    project.source("INSERT INTO t VALUES (?, ?, ?)", [(*key, at) for at, key in enumerate(keys)])
    project.contract({"t": {"key": ["a", "b"]}})
    assert project.run().tables["t"].failures == {"duplicate_a_b": 2}
    assert project.rows("SELECT v FROM t ORDER BY v") == [(1,), (2,), (3,)]


@pytest.mark.parametrize(
    ("declared", "first", "second"),
    [
        ("TEXT", (None, "a"), ("null", "a")),
        ("TEXT", (None, "a"), ("a", None)),
        ("TEXT", ("", "a"), (None, "a")),
        ("TEXT", ('a","b', "c"), ("a", 'b","c')),
        ("TEXT", ("a\0b", ""), ("a\0c", "")),
        ("BLOB", (b"\xff", b""), (b"\\xFF", b"")),
        ("REAL", (0.1 + 0.2, 0), (0.3, 0)),
        ("DECIMAL(19,0)", (2**63 - 1, 0), (2**63 - 2, 0)),
    ],
)
def test_rows_of_one_key_are_exact_repeats_only_if_every_value_is_equal(project, declared, first, second):
    project.source(f"CREATE TABLE t (id INT, a {declared}, b {declared})")
    project.source("INSERT INTO t VALUES (?, ?, ?)", [(1, *first), (1, *second), (2, *first), (2, *first)])
    project.contract({"t": {"key": "id"}})
    assert project.run().tables["t"].failures == {"duplicate_id": 3}
    assert project.rows("SELECT id FROM t") == [(2,)]


def test_repeated_keys_that_are_judged_a_part_at_a_time_are_each_judged_once(project, monkeypatch):
    monkeypatch.setattr(table_rules, "BYTES_FOR_A_REPEATED_KEY", 100 << 20)
    project.source("CREATE TABLE t (id INT, v INT)")
    project.source("INSERT INTO t VALUES (?, ?)", [(key, copy * (key % 2)) for key in range(60) for copy in (0, 1)])
    project.contract({"t": {"key": "id"}})
    assert project.run().tables["t"].failures == {"duplicate_id": 90}
    assert project.rows("SELECT id FROM t ORDER BY id") == [(key,) for key in range(0, 60, 2)]
