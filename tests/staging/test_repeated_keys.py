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
