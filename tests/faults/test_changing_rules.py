"""A rule that is too strict is in force for a while, and is then mended."""

import pytest

from stagepost.pipeline.ingest import ingest
from stagepost.pipeline.replay import replay
from stagepost.pipeline.verify import verify
from tests.faults.story import succeeded

TABLES = {"log": {"load": "append"}, "snapshot": {"load": "truncate"}}


@pytest.mark.parametrize("job", [ingest, replay])
def test_rows_with_no_key_that_loaded_and_were_then_rejected_come_back_once(project, job):
    def contract(**rules):
        tables = {name: {"from": "*.csv", "rules": rules, **spec} for name, spec in TABLES.items()}
        project.contract(tables, source={"path": "data"})

    project.write("data/day.csv", "v\na\na\nb\n")
    contract()
    project.ingest()
    contract(too_strict="v <> 'a'")
    project.write("data/day.csv", "v\nb\na\na\na\n")
    succeeded(project, project.run(job))
    project.ingest()
    contract()
    succeeded(project, project.run(replay))
    for name in TABLES:
        assert (name, project.rows(f"SELECT v FROM {name} ORDER BY v")) == (name, [("a",)] * 3 + [("b",)])
    succeeded(project, project.run(verify))


def test_a_replay_under_a_stricter_rule_keeps_the_rows_of_a_file_that_is_gone(project):
    def contract(**rules):
        project.contract({"log": {"from": "*.csv", "rules": rules}}, source={"path": "data"})

    monday = project.write("data/monday.csv", "v\na\nb\n")
    contract()
    project.ingest()
    monday.unlink()
    project.write("data/tuesday.csv", "v\nc\n")
    contract(too_strict="v <> 'a'")
    assert succeeded(project, project.run(replay)).tables["log"].rejected == 1
    project.ingest()
    contract()
    succeeded(project, project.run(replay))
    assert project.rows("SELECT v FROM log ORDER BY v") == [("a",), ("b",), ("c",)]
