"""plan, verify, publish, restore and prune, on every target."""

import shutil
from datetime import timedelta
from functools import partial

import pytest

from stagepost.pipeline.deploy import deploy
from stagepost.pipeline.plan import plan
from stagepost.pipeline.prune import prune
from stagepost.pipeline.republish import republish
from stagepost.pipeline.restore import restore, restore_from_target
from stagepost.pipeline.verify import verify
from tests.support.project import counts
from tests.targets.test_suite import CHANGE, COLOURS

CURRENT = "SELECT id, colour FROM {t} WHERE current_record = 1 ORDER BY id"
EVERYTHING = "SELECT * FROM {t} ORDER BY id, ingest_datetime"
BEFORE, AFTER = [(1, "red"), (2, "blue"), (3, None)], [(1, "green"), (3, None), (4, "pink")]


@pytest.fixture
def loaded(any_target):
    any_target.source(COLOURS)
    any_target.contract({"t": {}, "latest": {"from": "t", "load": "upsert"}, "bag": {"query": "SELECT colour FROM t"}})
    assert counts(any_target.run(plan).tables["t"]) == (3, 0, 3, 0, 0, 0)
    any_target.ingest()
    any_target.source(CHANGE)
    return any_target


def test_plan_gives_the_counts_and_cells_of_the_next_run_and_changes_nothing(loaded):
    def everything():
        files = {path: path.read_bytes() for path in (loaded.folder / "staging").rglob("*") if path.is_file()}
        return files, loaded.rows(EVERYTHING), loaded.rows("SELECT run_id FROM {run_history}")

    before, planned = everything(), loaded.run(plan)
    assert everything() == before
    assert planned.tables["t"].samples == (
        {"change": "insert", "key": {"id": "4"}, "row": {"colour": "pink"}},
        {"change": "update", "key": {"id": "1"}, "cells": {"colour": {"from": "red", "to": "green"}}},
        {"change": "delete", "key": {"id": "2"}, "row": {"colour": "blue"}},
    )
    assert {name: counts(one) for name, one in planned.tables.items()} == {
        name: counts(one) for name, one in loaded.ingest().items()
    }


def test_verify_names_what_differs_and_repair_mends_it(loaded):
    against_source = loaded.run(partial(verify, source=True)).tables["t"]
    assert (against_source.status, against_source.counters["source_differs"]) == ("failed", 3)
    loaded.ingest()
    assert loaded.run(partial(verify, source=True)).ok
    before = loaded.rows(EVERYTHING)
    loaded.execute(
        "UPDATE {t} SET colour = 'RED' WHERE colour = 'red'",
        "DELETE FROM {t} WHERE id = 3",
        "UPDATE {t} SET id = 9 WHERE id = 4",
        "UPDATE {latest} SET colour = '' WHERE id = 3",
        "UPDATE {bag} SET colour = 'x' WHERE colour = 'pink'",
    )
    tables = loaded.run(verify).tables
    found = {
        name: [(one["change"], one.get("key", {}).get("id")) for one in table.samples] for name, table in tables.items()
    }
    assert found == {
        "t": [("missing", "3"), ("missing", "4"), ("extra", "9"), ("altered", "1")],
        "latest": [("altered", "3")],
        "bag": [("missing", None), ("extra", None)],
    }
    assert loaded.run(partial(verify, repair=True)).ok
    assert (loaded.rows(EVERYTHING), loaded.run(verify).ok) == (before, True)


def test_a_restore_is_a_run_that_can_itself_be_undone(loaded):
    loaded.ingest()
    undone = loaded.run(partial(restore, run_id=1))
    assert (counts(undone.tables["t"]), loaded.rows(CURRENT)) == ((3, 0, 1, 1, 1, 1), BEFORE)
    assert loaded.rows("SELECT id, colour FROM {latest} ORDER BY id") == BEFORE
    assert loaded.run(partial(restore, run_id=2)).ok
    assert loaded.rows(CURRENT) == AFTER
    assert counts(loaded.ingest()["t"]) == (3, 0, 0, 0, 3, 0)
    assert loaded.run(verify).ok


def test_publish_and_restore_from_target_need_no_source(loaded):
    loaded.ingest()
    before = loaded.rows(EVERYTHING)
    (loaded.folder / "source.sqlite").unlink()
    loaded.execute("DELETE FROM {t}", "DROP TABLE {latest}")
    assert loaded.run(republish).ok
    shutil.rmtree(loaded.folder / "staging")
    assert set(loaded.run(restore_from_target).tables) == {"t", "latest", "bag"}
    assert (loaded.rows(EVERYTHING), loaded.run(verify).ok) == (before, True)
    assert loaded.run(partial(republish, to="sqlite:///copy.sqlite")).ok
    loaded.contract(target={"url": "sqlite:///copy.sqlite"})
    assert (loaded.rows(CURRENT), len(loaded.rows(EVERYTHING))) == (AFTER, 5)


def test_prune_removes_versions_only_when_told_to(loaded):
    loaded.ingest()
    pruned = loaded.run(partial(prune, keep=timedelta(0)))
    assert pruned.counters["freed_bytes"] > 0
    assert loaded.staged("SELECT count(*) FROM history.t") == [(len(loaded.rows(EVERYTHING)),)] == [(5,)]
    assert (
        loaded.run(partial(prune, keep=timedelta(days=1), history=True)).tables["t"].counters["versions_removed"] == 0
    )
    assert loaded.run(partial(prune, keep=timedelta(0), history=True)).tables["t"].counters["versions_removed"] == 2
    assert (loaded.rows(CURRENT), len(loaded.rows(EVERYTHING)), loaded.run(verify).ok) == (AFTER, 3, True)
    with pytest.raises(Exception, match="was pruned"):
        loaded.run(partial(restore, run_id=1))


def test_adopt_takes_over_another_tools_versions(any_target):
    any_target.source(COLOURS)
    any_target.contract()
    any_target.execute(
        "CREATE TABLE {{t}} (id INT, colour VARCHAR(10), ingest_datetime {stamp}, current_record {flag})".format_map(
            any_target.types
        ),
        "INSERT INTO {t} VALUES (1, 'old', '2020-01-01', 0), (1, 'red', '2021-01-01', 1), (2, 'was', "
        "'2020-01-01', 1), (7, 'x', '2020-01-01', 0)",
    )
    assert any_target.run(partial(deploy, adopt=True)).ok
    assert counts(any_target.ingest()["t"]) == (3, 0, 1, 1, 1, 0)
    assert (any_target.rows(CURRENT), len(any_target.rows(EVERYTHING)), any_target.run(verify).ok) == (BEFORE, 6, True)
    assert any_target.staged("SELECT expired_datetime::DATE::VARCHAR FROM history.t WHERE colour = 'old'") == [
        ("2021-01-01",)
    ]
