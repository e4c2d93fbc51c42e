"""Runs on a real Dask cluster on loopback, and compares with what one process makes of the same source."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, nullcontext
from threading import Event

import distributed
import pytest

from stagepost.core.errors import ContractError
from stagepost.pipeline import cluster_client
from stagepost.pipeline.ingest import ingest
from stagepost.pipeline.run import Options
from stagepost.report.listener import Listener
from stagepost.report.log import LOG
from stagepost.sources.base import Split
from stagepost.sources.database import base
from stagepost.sources.database.sqlite import SQLiteSource
from tests.sources.openapi.server import Reply, Server, by_offset
from tests.support.project import STAGEPOST, Project, counts

KEY = "s3cret-Key-42"
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
ROWS = """
CREATE TABLE things (code TEXT PRIMARY KEY, amount INT, changed INT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
INSERT INTO things SELECT 'c' || i, i * 7, i FROM n;
"""


@pytest.fixture(scope="module")
def client():
    local = distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=logging.INFO, **LOOPBACK)
    with local, distributed.Client(local, set_as_default=False) as connected:
        yield connected


@pytest.fixture
def address(client, monkeypatch):
    monkeypatch.setattr(base, "KEYS_WORTH_A_PART", 500)
    return client.scheduler.address


@pytest.fixture
def alone(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("alone"))


@pytest.fixture
def server():
    with closing(Server()) as opened:
        yield opened


def log_of(project, result):
    return (project.folder / result.log).read_text(encoding="utf-8")


def logs_of(project):
    return "".join(path.read_text(encoding="utf-8") for path in (project.folder / "output" / "logs").iterdir())


def content(project, table):
    """A target table without the columns that hold the time of the run."""
    names = [name for (name,) in project.rows(f"SELECT name FROM pragma_table_info('{table}')")]
    kept = ", ".join(f'"{name}"' for name in names if not name.endswith(("_datetime", "_seen")))
    return sorted(project.rows(f'SELECT {kept} FROM "{table}"'), key=repr)


def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_idle(client):
    busy = client.run(lambda dask_worker: dask_worker.state.executing_count)
    return not any(busy.values()) and not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def nested(count):
    return [{"id": number, "tags": [{"name": f"{number}a"}, {"name": f"{number}b"}]} for number in range(count)]


def api(project, server, paths=("/things",), **settings):
    source = {"base_url": server.url, "paths": paths, "page_size": 10, "rps": 0, "token": KEY, **settings}
    project.contract(source=source, defaults={"chunksize": 10})


def test_a_table_read_in_ranges_and_then_by_cursor_equals_one_process(project, alone, address):
    for one in (project, alone):
        one.source(ROWS + "UPDATE things SET code = NULL WHERE amount = 14000")
        one.contract({"things": {"cursor": "changed", "chunksize": 400}})
    first = project.run(cluster=address)
    assert counts(first.tables["things"]) == counts(alone.run().tables["things"]) == (3000, 1, 2999, 0, 0, 0)
    assert "3000 rows landed on workers, in 4 parts" in log_of(project, first)

    for one in (project, alone):
        one.source(
            "DELETE FROM things WHERE code IS NULL OR amount = 7;"
            "UPDATE things SET amount = 0, changed = 5000 WHERE code = 'c9'"
        )
    second = project.ingest(cluster=address)["things"]
    assert counts(second) == counts(alone.ingest()["things"])
    assert (second.updated, second.deleted) == (1, 1)
    assert content(project, "things") == content(alone, "things")


def test_a_sqlite_table_written_between_the_parts_is_read_again_in_one_piece(project, address):
    project.source(ROWS)
    project.contract()
    moved = []

    class MovesARow(Listener):
        def advance(self, table, rows):
            if not moved:
                moved.append(project.source("REPLACE INTO things VALUES ('c1', -1, 1)"))

    assert counts(project.ingest(cluster=address, listener=MovesARow())["things"]) == (3000, 0, 3000, 0, 0, 0)
    assert project.rows("SELECT amount FROM things WHERE code = 'c1'") == [(-1,)]
    assert "read again in one piece" in logs_of(project)


@pytest.mark.parametrize("kind", ["mysql", "postgresql"])
def test_a_servers_table_is_cut_by_its_key_and_each_row_is_read_once(project, address, request, kind):
    url = request.getfixturevalue(f"{kind}_url")
    expected = [(number, line) for number in range(-10_000, 14_000) for line in range(1 + (number % 1000 == 0))]
    with closing(request.getfixturevalue(f"{kind}_server").connect(url.rpartition("/")[2])) as connection:
        cursor = connection.cursor()
        cursor.execute("CREATE TABLE things (id INT, line INT, PRIMARY KEY (id, line))")
        cursor.execute(f"INSERT INTO things VALUES {str(expected)[1:-1]}, (50000, 0)")
        connection.commit()
    project.contract(source={"url": url, "include": ["*"]})
    assert project.ingest(cluster=address)["things"].read == len(expected) + 1
    assert project.rows("SELECT id, line FROM things ORDER BY 1, 2") == [*expected, (50_000, 0)]
    assert "in 4 parts" in logs_of(project)


def test_a_later_file_wins_whichever_worker_reads_it(project, alone, address):
    for one in (project, alone):
        for day in range(7):
            lines = "".join(f"{key},day {day}\n" for key in range(day, 40 - 4 * day))
            one.write(f"data/{day}.csv", f"id,said\n{lines}x{day},bad\n")
        one.write("data/7.csv", "id,said\n")
        one.write("data/items.jsonl", "\n".join(map(json.dumps, nested(30))))
        days = {"from": "*.csv", "key": "id", "columns": {"id": {"type": "int"}, "said": {"type": "text"}}}
        tables = {"days": days, "lines": {"from": "*.csv"}, "items": {"from": "items.jsonl", "chunksize": 7}}
        one.contract(tables, source={"path": "data"})
    spread, single = project.ingest(cluster=address), alone.ingest()
    assert logs_of(project).count("in 4 parts") == 2
    assert project.rows("SELECT said FROM days WHERE id IN (0, 10, 20, 39) ORDER BY id") == [
        (f"day {day}",) for day in (0, 6, 4, 0)
    ]
    for name in spread:
        assert (counts(spread[name]), spread[name].notes) == (counts(single[name]), single[name].notes)
    for table in ("days", "lines", "items", "items__tags"):
        assert content(project, table) == content(alone, table)
    rejects = "output/job/invalid/days_invalid.csv"
    assert (project.folder / rejects).read_bytes() == (alone.folder / rejects).read_bytes()


def test_workbooks_and_parquet_files_are_read_on_workers(project, address):
    import polars as pl

    (project.folder / "data").mkdir()
    pl.DataFrame({"id": [1, 2], "said": ["a", "b"]}).write_excel(project.folder / "data" / "1.xlsx")
    pl.DataFrame({"id": [2, 3], "said": ["c", "d"]}).write_parquet(project.folder / "data" / "2.parquet")
    project.contract({"both": {"from": "*", "key": "id"}}, source={"path": "data"})
    project.ingest(cluster=address)
    assert content(project, "both") == [("1", "a"), ("2", "c"), ("3", "d")]
    assert "in 2 parts" in logs_of(project)


def test_a_worker_killed_after_landing_some_rows_changes_nothing(project, alone, client, address, server):
    server.answer = answer = by_offset(nested(100))
    for one in (project, alone):
        api(one, server)
    single = alone.ingest()["things"]
    killed = []

    def kill_half_way(request):
        if request.number("offset") == 60 and not killed:
            eventually(lambda: any((project.folder / "staging").glob("job/.work/*/*.parquet")))
            workers = client.run(lambda dask_worker: dask_worker.state.executing_count and os.getpid())
            killed.append(max(workers.values()))
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))
        return answer(request)

    server.answer = kill_half_way
    assert counts(project.ingest(cluster=address)["things"]) == counts(single) == (100, 0, 100, 0, 0, 0)
    assert killed
    assert len(content(project, "things__tags")) == 200
    for table in ("things", "things__tags"):
        assert content(project, table) == content(alone, table)
    client.wait_for_workers(2, timeout=60)


def test_all_workers_together_keep_to_the_rate_limit_and_to_a_wait_that_one_was_told(project, address, server):
    answer, refused = by_offset(nested(80)), []

    def busy_once(request):
        if request.number("offset") == 20 and not refused:
            refused.append(request.at)
            return Reply({}, 429, {"Retry-After": 1})
        return answer(request)

    server.answer = busy_once
    api(project, server, ("/a", "/b", "/c"), rps=15)
    assert [table.read for table in project.ingest(cluster=address).values()] == [80] * 3
    assert logs_of(project).count("landed on workers") == 3
    times = sorted(request.at for request in server.requests)
    assert times[-1] - times[0] >= 1 + (len(times) - 5) / 15
    assert "answered 429" in logs_of(project)


def careless_driver(request, sink):
    LOG.warning("Logging in with %s", KEY)
    raise ValueError(f"{KEY} was refused")


def test_a_secret_that_a_driver_lets_out_reaches_no_log_or_task_name(project, client, address):
    class Careless(SQLiteSource):
        def split(self, table, request, most):
            return nullcontext(Split([careless_driver]))

    project.source(ROWS)
    project.contract({"things": {}}, source={"type": "sqlite", "database": "source.sqlite", "pwd": KEY})
    contract = project.load()
    with closing(Careless(contract.spec.source.address(project.folder), project.folder, (), ())) as source:
        result = ingest(contract, Options(cluster=address), source)
    assert result.tables["things"].error == "ValueError: *** was refused"
    assert "Logging in with ***" in logs_of(project)
    story = client.run_on_scheduler(lambda dask_scheduler: repr(dask_scheduler.transition_log))
    assert "stagepost-" in story
    seen = (client.get_scheduler_logs(), client.get_worker_logs(), client.get_events(), story, result, logs_of(project))
    assert KEY not in repr(seen)


def test_a_failure_on_a_worker_fails_its_table_alone_with_the_same_message(project, alone, address):
    for one in (project, alone):
        one.source(ROWS)
        one.contract(
            {"things": {}, "broken": {"query": "SELECT abs(-9223372036854775807 - 1 + amount * 0) AS a FROM things"}}
        )
    spread, single = project.run(cluster=address).tables, alone.run().tables
    assert spread["things"].inserted == 3000
    assert "overflow" in spread["broken"].error
    assert spread["broken"].error == single["broken"].error.replace(str(alone.folder), str(project.folder))


def test_stopping_ends_the_tasks_and_keeps_an_endpoints_items(project, client, address, server):
    stop, answer = Event(), by_offset(nested(10_000))

    def stop_early(request):
        if request.number("offset") == 30:
            stop.set()
        return answer(request)

    server.answer = stop_early
    api(project, server, rps=50)
    table = project.run(cluster=address, stop=stop).tables["things"]
    assert "Stopped" in table.error
    assert 30 <= table.inserted == len(content(project, "things")) < 10_000
    eventually(lambda: is_idle(client))


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
@pytest.mark.skipif(sys.platform == "win32", reason="It sends POSIX signals.")
def test_no_task_outlives_the_command(project, client, address, server, name):
    server.answer = by_offset(nested(10_000))
    api(project, server, rps=20)
    with subprocess.Popen([*STAGEPOST, "ingest", "job", "--cluster", address], cwd=project.folder) as command:
        try:
            eventually(lambda: len(server.requests) > 3)
            assert not is_idle(client)
        finally:
            command.send_signal(getattr(signal, name))
    assert command.returncode
    eventually(lambda: is_idle(client))


def test_the_sample_api_and_models_stay_in_this_process(project, address):
    project.contract(source={"base_url": "sample://pure", "paths": ["/data-sets"], "limit": 3})
    project.write("sql/models/job/total.sql", "SELECT count(*) AS items FROM data_sets")
    project.ingest(cluster=address)
    assert project.rows("SELECT items FROM total") == [(3,)]
    assert "landed on workers" not in logs_of(project)


class TestRefusals:
    @pytest.fixture(autouse=True)
    def contract(self, project):
        project.source(ROWS)
        project.contract()

    def test_no_scheduler(self, project, monkeypatch):
        monkeypatch.setattr(cluster_client, "CONNECT_SECONDS", 0.5)
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
            assert project.run(cluster=address).error.startswith(f"No Dask scheduler answers at {address},")

    @pytest.mark.parametrize("address", ["", "127.0.0.1", "pigeon://127.0.0.1:1", "tcp://127.0.0.1:port"])
    def test_no_address(self, project, address):
        with pytest.raises(ContractError, match="takes a scheduler's address"):
            project.run(cluster=address)

    def test_no_workers(self, project, monkeypatch):
        monkeypatch.setattr(cluster_client, "SECONDS_FOR_A_FIRST_WORKER", 0)
        with distributed.LocalCluster(n_workers=0, **LOOPBACK) as empty:
            assert "has no workers" in project.run(cluster=empty.scheduler_address).error

    def test_a_scheduler_that_goes_away(self, project):
        with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as doomed:

            class Closes(Listener):
                def stage(self, table, name, total=None):
                    doomed.close()

            result = project.run(cluster=doomed.scheduler_address, listener=Closes())
        assert "was lost, so check it and run again" in result.tables["things"].error

    def test_another_version(self, project, address, monkeypatch):
        monkeypatch.setattr(cluster_client.Cluster, "version", "0.0.0")
        assert "and this machine has 0.0.0, so install the same" in project.run(cluster=address).error

    def test_a_folder_that_workers_lack(self, project, address, monkeypatch):
        check = cluster_client.Cluster.check
        monkeypatch.setattr(cluster_client.Cluster, "check", lambda cluster, folder: check(cluster, folder / "unseen"))
        assert "share the project folder with every worker" in project.run(cluster=address).error

    def test_no_extra(self, project, monkeypatch):
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(ContractError, match=r"stagepost\[dask\]"):
            project.run(cluster="tcp://127.0.0.1:1")


def test_a_run_without_a_cluster_imports_nothing_of_it(project):
    project.source(ROWS)
    project.contract()
    script = "import stagepost, sys; stagepost.ingest('job'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=project.folder, encoding="utf-8").split()
    assert "stagepost.pipeline.extract" in loaded
    assert not [name for name in loaded if name.startswith(("dask", "distributed", "stagepost.pipeline.cluster"))]
