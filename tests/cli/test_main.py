"""What people see and type."""

import os
import signal
import subprocess
import sys

import pytest

from stagepost.cli.main import COMMANDS, cli
from tests.support.project import STAGEPOST

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 'bad')"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2e8) SELECT i FROM n"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="It needs POSIX signals or a pseudo-terminal.")


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "stagepost", "--help"], capture_output=True, encoding="utf-8"
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "ingest" in done.stdout and "click" in imported
    assert not imported & {"duckdb", "pyarrow", "polars", "pydantic", "rich", "jinja2", "sqlglot", "requests"}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example(name):
    assert f"stagepost {name}" in cli.get_command(None, name).epilog


def test_rejects_from_a_database_exit_1_with_counts_and_where_to_look(project):
    project.source(TABLE)
    project.contract()
    done = project.cli("ingest", "job")
    assert (done.returncode, done.stdout.splitlines()[1].split()) == (1, ["t", "failed", "2", "1", "1", "0", "0", "0"])
    assert "output/job/invalid/t_invalid.csv" in done.stderr and "Traceback" not in done.stderr
    assert "\x1b" not in done.stdout + done.stderr


def test_a_wrong_contract_name_exits_2_with_the_nearest(project):
    project.contract()
    done = project.cli("--project", str(project.folder), "ingest", "jobs")
    assert (done.returncode, "Did you mean 'job'?" in done.stderr) == (2, True)


def test_an_open_shell_changes_nothing_and_blocks_no_run(project):
    project.source(TABLE)
    project.contract()
    project.run()
    command = [*STAGEPOST, "shell", "job", "-csv", "-noheader"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=project.folder, encoding="utf-8", **pipes) as shell:
        print("SELECT rejection_reason FROM rejects.t;", file=shell.stdin, flush=True)
        assert shell.stdout.readline().strip() == "invalid_v"
        project.source("UPDATE t SET v = 5")
        project.ingest()
        output, errors = shell.communicate("FROM current.t; SELECT count(*) FROM meta;\nDELETE FROM meta.batches;\n")
    assert (output.split(), "read-only" in errors) == (["1,1", "1"], True)
    assert project.staged("SELECT count(*) FROM history.t") == [(3,)]


@posix_only
def test_a_terminal_gets_bars_and_ctrl_c_stops_cleanly(project):
    project.source(TABLE)
    project.contract({"endless": {"query": ENDLESS, "load": "append"}})
    ours, theirs = os.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(
        [*STAGEPOST, "ingest", "job"], cwd=project.folder, env=env, stdout=subprocess.PIPE, stderr=theirs
    ) as run:
        os.close(theirs)
        shown = b""
        while b"/s" not in shown:
            shown += os.read(ours, 4096)
        run.send_signal(signal.SIGINT)
        summary = run.stdout.read()
    os.close(ours)
    assert b"endless: extract" in shown
    assert (run.returncode, b"Stopped by the user" in summary) == (1, True)
    assert project.rows("SELECT run_status FROM run_history") == [("failed",)]
    assert not list(project.folder.rglob("*.parquet"))
