"""`stagepost api` as real processes."""

import json
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from threading import Event

import pytest

from stagepost.contract.connection import Address
from stagepost.contract.load import load_contract
from stagepost.contract.model import TableSpec
from stagepost.core.errors import ContractError
from stagepost.pipeline.api import _leave_contract, api_contract, endpoint_contract
from tests.sources.openapi.server import Reply, by_offset, spec_of, things
from tests.support.project import STAGEPOST

KEY = "p@ss/w+rd"
SECURITY = {"components": {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "k"}}}}


@pytest.fixture
def call(project, server):
    project.write("spec.json", json.dumps(spec_of(paths=["/a", "/b", "/c"], **SECURITY)))
    project.write(".env", f"PURE_BASE_URL={server.url}\nPURE_API_KEY={KEY}\nRATE_LIMIT_RPS=0\nPAGE_SIZE=10\n")
    server.answer = by_offset(things(25))
    return ["api", "--openapi", "spec.json", "--db", "api.sqlite", "--json"]


def query(project, sql):
    with closing(sqlite3.connect(project.folder / "api.sqlite")) as database:
        return database.execute(sql).fetchall()


def test_processes_fill_one_file_at_once_and_discover_shares_their_state(project, server, call):
    started = [
        subprocess.Popen([*STAGEPOST, *call, "--paths", *paths], cwd=project.folder, stdout=subprocess.DEVNULL)
        for paths in (["/a", "/b"], ["/c"])
    ]
    assert [process.wait(200) for process in started] == [0, 0]
    assert query(project, "PRAGMA journal_mode") == [("wal",)]
    server.requests = []
    done = project.cli(*call, "--discover", "--exclude", "/b", "--page-size", "15", "--rps", "5")
    assert {name: table["unchanged"] for name, table in json.loads(done.stdout)["tables"].items()} == {"a": 25, "c": 25}
    assert [request.query["size"] for request in server.requests] == ["15"] * 4
    assert server.requests[-1].at - server.requests[0].at > 0.4


def test_an_exclude_that_matches_nothing_is_noted_on_the_nearest_endpoint(project, call):
    tables = json.loads(project.cli(*call, "--discover", "--exclude", "/bb", "--rps", "0").stdout)["tables"]
    assert [name for name, table in tables.items() if "'/bb', which matches nothing" in str(table.get("notes"))] == [
        "b"
    ]


def test_a_refused_endpoint_fails_alone_and_the_key_is_written_nowhere(project, server, call):
    working = server.answer
    server.answer = lambda request: Reply(request.query, 403) if request.path == "/b" else working(request)
    done = project.cli(*call[:-1], "--discover", "--verbose")
    assert done.returncode == 1
    assert "answered 403" in done.stdout and "endpoints, 50 items, 6 pages" in done.stdout
    assert query(project, "SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM c)") == [(25, 25)]
    assert server.requests[0].query["k"] == KEY
    written = [path.read_bytes() for path in project.folder.rglob("*") if path.is_file() and path.name != ".env"]
    assert not [
        data for data in (*written, (done.stdout + done.stderr).encode()) if b"p@ss" in data or b"p%40ss" in data
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows can't send Ctrl+C to one process")
def test_ctrl_c_publishes_the_pages_read_and_the_same_command_resumes(project, server, call):
    working, reached, released = server.answer, Event(), Event()

    def answer(request):
        if request.number("offset") == 20:
            reached.set()
            released.wait(200)
        return working(request)

    server.answer = answer
    process = subprocess.Popen([*STAGEPOST, *call, "--paths", "/a"], cwd=project.folder, stdout=subprocess.DEVNULL)
    assert reached.wait(200)
    process.send_signal(signal.SIGINT)
    assert process.wait(200) == 1
    assert query(project, "SELECT count(*) FROM a") == [(20,)]
    released.set()
    server.requests = []
    assert project.cli(*call, "--paths", "/a").returncode == 0
    assert (query(project, "SELECT count(*) FROM a"), len(server.requests)) == ([(25,)], 1)


def test_status_shell_and_verify_open_what_api_loaded(project, server, call):
    assert project.cli(*call, "--paths", "/a", "/b").returncode == 0
    assert json.loads(project.cli("status", "api_b", "--json").stdout)["tables"]["b"]["rows"] == 25
    assert project.cli("shell", "api_a", "-csv", "-c", "SELECT sum(id) AS n FROM a").stdout.split() == ["n", "300"]
    with closing(sqlite3.connect(project.folder / "api.sqlite")) as database, database:
        database.execute("UPDATE b SET name = 'edited' WHERE id = 3")
    checked = project.cli("verify", "api", "--json").stdout.splitlines()
    assert [json.loads(line)["status"] for line in checked] == ["succeeded", "failed"]
    assert project.cli("verify", "api_b", "--repair").returncode == 0
    assert query(project, "SELECT name FROM b WHERE id = 3") == [("thing 3",)]
    refused = project.cli("ingest", "api_a")
    assert (refused.returncode, "was loaded by `stagepost api`" in refused.stderr) == (2, True)
    with pytest.raises(ContractError, match=r"Name one: api_a_\w{8}, api_b_\w{8}\.$"):
        load_contract("api", project.folder)
    project.write("contracts/api.yaml", "target: {url: 'sqlite:///own.sqlite'}")
    assert load_contract("api", project.folder).spec.target.url == "sqlite:///own.sqlite"


def test_a_servers_password_is_not_kept_with_the_store_and_comes_from_a_variable(project):
    url = "mssql://ann:s3cret@127.0.0.1:1500/da${ta}?trust_cert=yes&app=x&access_token=t0ken"
    call = api_contract(project.folder, url, {"base_url": "http://127.0.0.1/?key=k3y"})
    own = endpoint_contract(call, "a", TableSpec.model_validate({"from": "/a?token=k3y"}))
    (project.folder / "staging").mkdir()
    _leave_contract(own)
    assert not re.search("s3cret|t0ken|k3y", (project.folder / "staging" / f"{own.name}.yaml").read_text("utf-8"))
    project.write(".env", "API_DB_PASSWORD=s3cret\n")
    assert load_contract("api_a", project.folder).spec.target.address(project.folder) == Address(
        "mssql", "da${ta}", "127.0.0.1", 1500, "ann", "s3cret", True, options=(("app", "x"),)
    )


def test_a_wrong_setting_is_named_by_its_flag_or_variable(project):
    with pytest.raises(ContractError, match=r"^--page-size: "):
        api_contract(project.folder, "a.sqlite", {"openapi": "spec.json", "page_size": 0})
    project.write(".env", "RETRY_MAX=often\n")
    with pytest.raises(ContractError, match=r"^RETRY_MAX: "):
        api_contract(project.folder, "a.sqlite", {"openapi": "spec.json"})


def test_pures_key_is_not_sent_to_a_server_that_only_a_spec_names(project):
    project.write(".env", f"PURE_API_KEY={KEY}\n")
    assert api_contract(project.folder, "a.sqlite", {"openapi": "spec.json"}).spec.source.api_key is None
