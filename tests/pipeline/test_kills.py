"""A real process is killed at each stage, and the next run ends where an unbroken one would."""

import subprocess
import sys
from pathlib import Path

import pytest

from stagepost.pipeline.verify import verify

STAGES = {
    "land": ("staging.landing:Landing.land", "after"),
    "validate": ("pipeline.stage:validate", "after"),
    "merge": ("pipeline.stage:compare", "after"),
    "staging's commit": ("staging.store:Store.commit", "after"),
    "the target's transaction": ("targets.ledger:Ledger.add_history", "after"),
    "between two tables": ("targets.publisher:Publisher.publish", "after"),
    "the report": ("staging.store:Store.finish_run", "before"),
}


@pytest.mark.parametrize("stage", STAGES)
def test_a_kill_during_the_first_load_and_during_a_delta_changes_nothing(project, stage):
    def kill_then_run():
        command = [sys.executable, "-m", "tests.support.killed", project.folder, *STAGES[stage]]
        killed = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
        assert killed.returncode not in (0, 1), killed.stderr
        project.ingest()

    project.source(
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT, at INT); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', "
        "2), (3, 'c', 3)"
    )
    project.contract(
        {
            "t": {"cursor": "at"},
            "latest": {"from": "t", "load": "truncate"},
            "log": {"query": "SELECT v FROM t", "load": "append"},
        }
    )
    kill_then_run()
    project.source(
        "UPDATE t SET v = 'z', at = 4 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (4, 'd', 5)"
    )
    kill_then_run()
    assert project.rows("SELECT v, current_record FROM t ORDER BY 1") == [
        ("a", 0),
        ("b", 0),
        ("c", 1),
        ("d", 1),
        ("z", 1),
    ]
    assert project.rows("SELECT v FROM latest ORDER BY 1") == [("c",), ("d",), ("z",)]
    assert project.rows("SELECT v FROM log ORDER BY 1") == [("a",), ("b",), ("c",), ("d",), ("z",)]
    assert project.rows("SELECT rows_processed FROM history WHERE table_name = 't' ORDER BY id") == [(3,), (3,)]
    assert project.rows("SELECT run_status FROM run_history ORDER BY run_id") == [("failed",), ("succeeded",)] * 2
    assert project.run(verify).ok
