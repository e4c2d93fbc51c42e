"""The quick proof that integer keys are distinct agrees with grouping by them."""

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
    monkeypatch.setattr(table_rules, "ROWS_WORTH_A_BITMAP", 1)
    project.source("CREATE TABLE t (id BIGINT, v INT)")
    project.source("INSERT INTO t VALUES (?, ?)", list(zip(keys, range(len(keys)), strict=True)))
    project.contract({"t": {"key": "id"}})
    table = project.run().tables["t"]
    assert (table.failures, table.inserted) == (failures, len(keys) - sum(failures.values()))
