"""Runs that go wrong destroy nothing, and each is accounted for in the target."""

import json
import shutil
import subprocess
import sys

import pytest

from stagepost.core.errors import ContractError, StagepostError
from stagepost.pipeline.ingest import ingest
from stagepost.sources.database.sqlite import SQLiteSource
from tests.support.project import STAGEPOST, Project, counts

THREE = (
    "CREATE TABLE t (id INT PRIMARY KEY, v TEXT, n INT); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3);"
)
MANY = (
    "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); "
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200) INSERT INTO t SELECT i, 'v' FROM n;"
)
CURSOR = 'SELECT "cursor" FROM meta.tables'


@pytest.mark.parametrize("batches_before_failing", [0, 1])
def test_a_source_that_fails_leaves_rows_and_cursor(project, monkeypatch, batches_before_failing):
    project.source(THREE)
    project.contract({"t": {"load": "truncate", "cursor": "n", "chunksize": 1}})
    project.ingest()
    project.source("UPDATE t SET v = 'new', n = n + 10")
    read = SQLiteSource.read

    def failing(self, table, request, sink):
        land, landed = sink.land, []

        def land_some(rows):
            if len(landed) == batches_before_failing:
                raise StagepostError("The source went away.")
            landed.append(land(rows))

        sink.land = land_some
        return read(self, table, request, sink)

    monkeypatch.setattr(SQLiteSource, "read", failing)
    assert project.run().reason == "t: The source went away."
    assert (project.rows("SELECT v FROM t ORDER BY 1"), project.staged(CURSOR)) == ([("a",), ("b",), ("c",)], [("3",)])
    assert project.rows("SELECT run_status FROM run_history ORDER BY run_id") == [("succeeded",), ("failed",)]


@pytest.mark.parametrize(
    ("kept", "limit", "stops"),
    [(0, None, True), (99, None, True), (100, None, False), (150, 49, True), (20, "90%", False)],
)
def test_retiring_most_of_a_table_needs_force_or_max_deleted(project, kept, limit, stops):
    project.source(MANY)
    project.contract({"t": {"max_deleted": limit}})
    project.ingest()
    project.source(f"DELETE FROM t WHERE id > {kept}")
    result = project.run()
    assert project.rows("SELECT count(*) FROM t WHERE current_record") == [(200 if stops else kept,)]
    if stops:
        assert "--force" in result.reason and "max_deleted" in result.reason
        assert project.ingest(force=True)["t"].deleted == 200 - kept


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        ({"load": "truncate"}, "load: incremental"),
        ({"key": "v"}, "key"),
        ({"columns": {"id": {}, "n": {"type": "smallint"}}}, "bigint"),
    ],
)
def test_an_edit_that_would_lose_history_is_refused_with_the_way_forward(project, edit, says):
    project.source(THREE)
    project.contract({"t": {}})
    project.ingest()
    project.source("UPDATE t SET v = 'z' WHERE id = 1")
    project.ingest()
    project.contract({"t": edit})
    assert says in project.run(force=True).reason
    assert project.rows("SELECT count(*) FROM t") == project.staged("SELECT count(*) FROM history.t") == [(4,)]


def test_on_schema_change_fail_stops_the_table(project):
    project.source(THREE)
    project.contract({"t": {"on_schema_change": "fail"}})
    project.ingest()
    project.source("ALTER TABLE t ADD w INT DEFAULT 5")
    table = project.run().tables["t"]
    assert (table.status, table.schema_changes) == ("failed", ("Column w (bigint) was added.",))
    assert len(project.rows("SELECT * FROM t")[0]) == 6


def test_a_new_column_arrives_although_the_cursor_did_not_move(project):
    project.source(THREE)
    project.contract({"t": {"cursor": "n"}})
    project.ingest()
    project.source("ALTER TABLE t ADD w INT; UPDATE t SET w = 9 WHERE id = 1")
    assert counts(project.ingest()["t"]) == (3, 0, 0, 1, 2, 0)
    assert project.staged("SELECT run_id, change FROM meta.schema_changes") == [(2, "Column w (bigint) was added.")]


def test_one_failing_table_or_contract_does_not_stop_the_next(project):
    project.source(THREE)
    project.contract({"gone": {}, "t": {}}, name="first")
    project.write("contracts/broken.yaml", "target: {url: 'sqlite:///x'}\ntabels: {}")
    project.contract({"u": {"from": "t"}}, name="last")
    done = project.cli("ingest", "first", "broken", "last", "--json", "--parent-id", "41")
    first, broken, last = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, first["status"], broken["status"], last["status"]) == (2, "failed", "failed", "succeeded")
    assert first["tables"]["t"] == {
        "status": "succeeded",
        "read": 3,
        "rejected": 0,
        "inserted": 3,
        "updated": 0,
        "unchanged": 0,
        "deleted": 0,
    }
    assert project.rows("SELECT run_id, job, parent_id FROM run_history", "last") == [(1, "first", 41), (2, "last", 41)]
    assert project.rows("SELECT contract, table_name FROM entity_params ORDER BY 1", "last") == [
        ("first", "t"),
        ("last", "u"),
    ]
    assert "run_id=2 " in (project.folder / last["log"]).read_text(encoding="utf-8")


def test_two_contracts_cannot_write_one_table(project):
    project.source(THREE)
    project.contract()
    project.contract(name="other")
    project.ingest()
    assert "belongs to the contract 'job'" in project.run(ingest, "other").reason


def test_orchestration_has_the_run_table_in_a_database_of_its_own(project):
    project.source(THREE)
    project.contract(orchestration={"url": "sqlite:///runs.sqlite"})
    project.write("contracts/runs.yaml", "target: {url: 'sqlite:///runs.sqlite'}")
    project.ingest()
    assert project.rows("SELECT run_id, job, run_status FROM history", "runs") == [(1, "job", "succeeded")]
    assert project.rows("SELECT name FROM sqlite_schema WHERE name LIKE '%history'") == [("history",)]


def test_two_runs_started_together_leave_one_current_row_for_each_key(project):
    project.source(MANY)
    project.contract()
    runs = [
        subprocess.Popen(
            [*STAGEPOST, "ingest", "job"], cwd=project.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        for _ in range(2)
    ]
    outputs = [run.communicate()[0] for run in runs]
    assert all(run.returncode == 0 or b"Another run" in output for run, output in zip(runs, outputs, strict=True))
    assert project.rows("SELECT count(*), count(DISTINCT id) FROM t") == [(200, 200)]


def test_a_program_that_holds_the_staging_file_is_named(project):
    project.source(THREE)
    project.contract()
    project.ingest()
    hold = (
        "import duckdb, os; held = duckdb.connect('staging/job.duckdb', read_only=True); print(os.getpid(), "
        "flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", hold], cwd=project.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        pid = holder.stdout.readline().decode().strip()
        reason = project.run().reason
        holder.communicate(b"\n")
    assert "Another program" in reason and pid in reason


def test_a_store_from_a_newer_release_is_refused_and_untouched(project):
    import duckdb

    project.source(THREE)
    project.contract()
    project.ingest()
    path = project.folder / "staging/job.duckdb"
    with duckdb.connect(path) as store:
        store.execute("INSERT INTO meta.migrations VALUES (999, '999_future.sql', '')")
    before = path.read_bytes()
    assert "Upgrade Stagepost" in project.run().reason
    assert path.read_bytes() == before


def test_the_project_folder_can_move(tmp_path):
    project = Project(tmp_path / "old")
    project.source(THREE)
    project.contract({"t": {"cursor": "n"}})
    project.ingest()
    moved = Project(shutil.move(project.folder, tmp_path / "new [a=1] é's"))
    assert counts(moved.ingest()["t"]) == (1, 0, 0, 0, 1, 0)
    assert moved.cli("shell", "job", "-csv", "-noheader", "-c", "SELECT count(*) FROM history.t").stdout.strip() == "3"


def test_each_run_records_the_sql_files_that_it_ran(project):
    project.source(THREE)
    project.contract()
    project.ingest()
    project.source("DELETE FROM t WHERE id = 1")
    project.ingest()
    ran = dict(project.staged("SELECT file, rendered FROM meta.run_sql WHERE run_id = 2 AND length(checksum) = 64"))
    assert 'accepted."v" IS DISTINCT FROM held."v"' in ran["merge/compare_by_key.sql"]
    assert {"validate/rules.sql", "merge/retired.sql", "publish/sqlite/update.sql"} <= set(ran)


def test_an_unknown_table_is_a_wrong_call(project):
    project.source(THREE)
    project.contract({"things": {"from": "t"}})
    with pytest.raises(ContractError, match="Did you mean 'things'"):
        project.run(tables=("thing",))
