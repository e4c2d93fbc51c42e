import json
from datetime import timedelta

import pytest
from click.testing import CliRunner

from stagepost.cli.main import cli
from stagepost.core.clock import now, parse_age
from stagepost.core.errors import ContractError
from stagepost.pipeline import status as status_module
from stagepost.pipeline.deploy import deploy
from stagepost.pipeline.status import status
from stagepost.staging.access import write_store


@pytest.fixture
def loaded(project):
    project.source(
        "CREATE TABLE a (id INTEGER PRIMARY KEY, at DATETIME); CREATE TABLE b (id INTEGER PRIMARY KEY);"
        "INSERT INTO a VALUES (1, '2024-01-01 09:00:00'), (2, '2024-01-02 09:00:00'); INSERT INTO b VALUES (1)"
    )
    project.contract({"a": {"cursor": "at"}, "b": {}})
    project.ingest()
    return project


def health(project, max_age="26h"):
    return {name: table.status for name, table in status(project.load(), max_age).tables.items()}


def command(project, *arguments):
    return CliRunner().invoke(cli, ["status", *arguments, "--project", str(project.folder)])


def age_the_runs(project):
    with write_store(project.load()) as store:
        store.rows("UPDATE meta.runs SET started = started - INTERVAL 2 DAY, finished = finished - INTERVAL 2 DAY")


def test_status_gives_the_runs_and_each_tables_cursor_rows_and_rejects(loaded):
    loaded.source("INSERT INTO a VALUES (3, 'soon')")
    loaded.run()
    found = json.loads(command(loaded, "--json").stdout)
    a, b = found["tables"].values()
    assert (a["status"], a["cursor"], a["rows"], a["rejects"]) == ("failed", "2024-01-02 09:00:00", 2, 1)
    assert (b["status"], b["cursor"], b["rows"], b["rejects"]) == ("ok", None, 1, 0)
    runs = [(run["run_id"], run["status"], run["inserted"], run["rejected"]) for run in found["runs"]]
    assert runs == [(2, "failed", 0, 1), (1, "succeeded", 3, 0)]
    assert a["last_success"] == found["runs"][1]["finished"]
    assert (command(loaded).exit_code, command(loaded, "--max-age", "26h").exit_code) == (0, 1)


def test_a_table_goes_stale_just_past_the_age(loaded, monkeypatch):
    for hours, code in ((25.9, 0), (26.1, 1)):
        monkeypatch.setattr(status_module, "now", lambda hours=hours: now() + timedelta(hours=hours))
        done = command(loaded, "job", "--max-age", "26h")
        assert (done.exit_code, "2 stale" in done.stdout) == (code, bool(code))


def test_only_an_ingest_of_the_table_makes_it_fresh_even_with_no_change(loaded):
    age_the_runs(loaded)
    assert loaded.run(deploy).ok
    loaded.ingest(tables=("a",))
    assert health(loaded) == {"a": "ok", "b": "stale"}


def test_a_table_that_left_the_contract_raises_no_alarm_and_one_never_loaded_does(loaded):
    age_the_runs(loaded)
    loaded.contract({"a": {}})
    loaded.ingest()
    assert health(loaded) == {"a": "ok", "b": "inactive"}
    assert status(loaded.load(), "26h").ok
    loaded.contract({"a": {"active": False}, "c": {}})
    assert health(loaded) == {"a": "inactive", "b": "inactive", "c": "stale"}
    assert health(loaded, None)["c"] == "pending"


def test_a_run_that_cannot_reach_the_target_is_seen_until_one_succeeds(loaded):
    target = loaded.folder / "target.sqlite"
    saved = target.read_bytes()
    target.write_bytes(b"not a database" * 100)
    assert not loaded.run().ok
    found = status(loaded.load(), "26h")
    assert not found.ok
    assert [(run.run_id, run.status) for run in found.runs] == [(None, "failed"), (1, "succeeded")]
    target.write_bytes(saved)
    loaded.ingest()
    assert status(loaded.load(), "26h").ok


def test_a_run_in_progress_is_no_failure_and_one_that_died_is(loaded):
    with write_store(loaded.load()) as store:
        store.start_run(2, "ingest", None)
        assert status(loaded.load(), "26h").ok
    assert status(loaded.load(), "26h").error == "The last ingest failed: The process died."


def test_a_broken_or_unloaded_contract_does_not_hide_the_others(loaded):
    loaded.contract(name="new")
    assert command(loaded, "--max-age", "1d").exit_code == 1
    loaded.write("contracts/broken.yaml", "target: {url: '${UNSET_TARGET}'}")
    done = command(loaded, "--json")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["contract"], line["ok"]) for line in lines] == [("broken", False), ("job", True), ("new", False)]
    assert done.exit_code == 2
    assert "UNSET_TARGET is not set" in done.stderr


def test_a_folder_with_no_contracts_is_never_reported_well(project):
    assert command(project, "--max-age", "1d").exit_code == 2


def test_an_age_needs_its_unit():
    assert [parse_age(text).total_seconds() for text in ("90m", "1.5 H", "2d")] == [5400, 5400, 172800]
    with pytest.raises(ContractError, match="is not an age"):
        parse_age("26")
