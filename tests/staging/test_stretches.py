"""A large table is compared a stretch at a time, with the same outcome as in one join."""

import pytest

from stagepost.pipeline.verify import verify
from stagepost.staging import stretches
from stagepost.staging.engine import DEFAULT_MEMORY
from tests.support.project import counts

ORDERS = {"ascending": "id", "descending": "id DESC", "shuffled": "id * 37 % 101"}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("key", [["id"], ["name"], ["hundred", "id"]])
def test_changes_are_found_in_every_stretch_and_between_them(project, monkeypatch, key, order):
    monkeypatch.setattr(stretches, "SHARE_OF_MEMORY", DEFAULT_MEMORY // 8000)
    project.source("CREATE TABLE t (id INT, hundred INT, name TEXT, v INT)")
    insert = "INSERT INTO t VALUES (?1, ?1 / 100, printf('n%04d', ?1), 0)"
    project.source(insert, [(at,) for at in range(0, 2000, 2)])
    project.contract(
        {"t": {"query": f"SELECT * FROM t ORDER BY {ORDERS[order]} LIMIT -1", "key": key, "chunksize": 300}}
    )
    project.ingest()
    project.source(insert, [(at,) for at in range(1, 2100, 100)])
    project.source(
        "UPDATE t SET v = 1 WHERE id % 6 = 0; DELETE FROM t WHERE id % 600 = 2; UPDATE t SET v = 'x' WHERE id = 4"
    )
    assert counts(project.run().tables["t"]) == (1017, 1, 21, 334, 661, 4)
    ran = project.staged("SELECT count(*) FROM meta.run_sql WHERE file = 'merge/compare_stretch.sql'")
    assert ran == [(int(order != "shuffled"),)]
    assert project.rows("SELECT count(*), sum(v) FROM t WHERE current_record") == [(1017, 334)]
    assert project.run(verify).ok
