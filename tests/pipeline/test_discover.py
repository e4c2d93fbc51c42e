"""Whatever discover writes must run as it is."""

import json
import os
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from stagepost.cli.main import cli
from stagepost.contract.json_schema import contract_schema
from stagepost.contract.load import parse_contract
from stagepost.core.errors import ContractError, StagepostError
from stagepost.databases import mssql_types
from stagepost.databases.base import CatalogueTable, TableName
from stagepost.pipeline.discover import discover
from stagepost.pipeline.discover_database import _cursor
from stagepost.pipeline.discover_draft import Entry, yaml_lines
from tests.support.project import SHARED_DATA
from tests.support.sakila import load_sakila

PASSWORD = "it's #a\\ ${SECRET}"


def discovered(project, source, **options):
    """The contract's text, which an editor must find no fault with."""
    discover(str(source), "job", project.folder, **options)
    text = (project.folder / "contracts/job.yaml").read_text(encoding="utf-8")
    Draft7Validator(contract_schema()).validate(YAML(typ="safe").load(text))
    return text


def references(project):
    tables = project.load().spec.tables.items()
    return {
        f"{name}.{column}": one.references
        for name, spec in tables
        for column, one in spec.columns.items()
        if one.references
    }


def test_a_database_gives_keys_cursors_and_the_references_that_hold(project):
    project.source("""
        CREATE TABLE team (
            id INTEGER PRIMARY KEY, boss INT REFERENCES "a: b" (id), code TEXT UNIQUE, UpdatedAt DATETIME);
        CREATE TABLE "a: b" (
            id INTEGER PRIMARY KEY, team INT REFERENCES Team, mentor INT REFERENCES "a: b", born DATETIME);
        CREATE TABLE log (team INT REFERENCES team (id), code TEXT REFERENCES team (code));
        CREATE TABLE old (a INT, b INT, current_record INT, PRIMARY KEY (b, a));
        INSERT INTO team VALUES (1, 1, 'x', '2024-01-01 10:00:00'); INSERT INTO "a: b" VALUES (1, 1, 1, NULL);
        INSERT INTO log VALUES (99, 'x'); INSERT INTO old VALUES (1, 2, 3);
    """)
    text = discovered(project, project.folder / "source.sqlite")
    specs = project.load().spec.tables
    found = {name: (spec.key, spec.cursor) for name, spec in specs.items()}
    assert found == {
        "a: b": (("id",), None),
        "log": ((), None),
        "old": (("b", "a"), None),
        "team": (("id",), "UpdatedAt"),
    }
    assert "url: sqlite:///source.sqlite" in text
    assert "cursor: UpdatedAt  # guess" in text
    assert references(project) == {"a: b.team": "team", "a: b.mentor": "a: b"}
    assert "# team: {references: team}  # off: some rows break it" in text
    assert [table.inserted for table in project.ingest().values()] == [1] * 4
    assert project.rows("SELECT a, b, source_current_record FROM {old}") == [(1, 2, 3)]


def test_sakila_is_discovered_in_mysql_and_loads(project, mysql_server, mysql_url):
    load_sakila(mysql_server, mysql_url)
    discovered(project, mysql_url)
    specs = project.load().spec.tables
    assert (specs["film_actor"].key, specs["rental"].cursor) == (("actor_id", "film_id"), "last_update")
    assert references(project)["rental.customer_id"] == "customer"
    tables = project.ingest()
    assert (len(tables), tables["rental"].inserted, tables["store"].inserted) == (16, 16_044, 2)


def test_postgresql_tables_keep_their_schemas_and_references(project, postgresql_server, postgresql_url):
    with postgresql_server.connect(postgresql_url.rpartition("/")[2]) as connection:
        connection.execute("""
            CREATE SCHEMA hr; CREATE TABLE hr.t (id int PRIMARY KEY, updated_at timestamptz);
            CREATE TABLE t (id int PRIMARY KEY, owner int REFERENCES hr.t);
            INSERT INTO hr.t VALUES (1, now()); INSERT INTO t VALUES (5, 1)
        """)
    discovered(project, postgresql_url)
    assert list(references(project).values()) == ["hr_t"]
    assert [table.inserted for table in project.ingest().values()] == [1, 1]


def test_a_password_goes_to_env_unchanged_and_displaces_nothing(project):
    project.source("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    project.write(".env", "JOB_TARGET_URL=mine\nSOURCE=sqlite:///source.sqlite")
    text = discovered(project, "${SOURCE}", target=f"mysql://me:{PASSWORD}@127.0.0.1/db")
    assert re.findall(r"url: (\S+)", text) == ["${SOURCE}", "${JOB_TARGET_URL_2}"]
    assert project.load().spec.target.address(project.folder).pwd == PASSWORD
    assert (project.folder / ".env").read_text(encoding="utf-8").startswith("JOB_TARGET_URL=mine\n")
    assert ".env" in (project.folder / ".gitignore").read_text(encoding="utf-8").split()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_new_env_is_for_its_owner_alone(project):
    project.source("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    discovered(project, "source.sqlite", target="mysql://me:secret@127.0.0.1/db")
    assert (project.folder / ".env").stat().st_mode & 0o077 == 0


def test_a_refused_login_shows_no_password_and_writes_nothing(project, mysql_url):
    url = f"mysql://nobody:wr0ngSecret@{mysql_url.rpartition('@')[2]}"
    done = CliRunner().invoke(cli, ["discover", url, "--name", "job", "--project", str(project.folder)])
    assert done.exit_code == 1
    assert "wr0ngSecret" not in done.output
    assert [path for path in project.folder.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("data", "JOB", "already"),
        ("data", "../up", "cannot be a contract's name"),
        ("nowhere", "new", "no file or folder of the name 'nowhere'"),
        ("me:secret@host/db", "new", "no file or folder of that name"),
        ("${UNSET_SOURCE}", "new", "UNSET_SOURCE is not set"),
    ],
)
def test_a_wrong_call_is_explained_and_overwrites_nothing(project, source, name, message):
    project.write("data/t.csv", "id\n1\n")
    mine = project.write("contracts/job.yaml", "mine")
    with pytest.raises(ContractError, match=message):
        discover(source, name, project.folder)
    assert (list(mine.parent.iterdir()), mine.read_text(encoding="utf-8")) == ([mine], "mine")


@settings(max_examples=100)
@given(st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=12))
@example("${HOME} $${x:-y}")
@example("null")
@example("a #b: [c]")
def test_any_name_reads_back_from_the_yaml_as_it_was(name):
    keys = {name: Entry({"from": Entry(name, name), "key": Entry((name, name))})}
    text = "\n".join(["target: {url: 'sqlite:///a'}", *yaml_lines({"tables": Entry(keys)})])
    spec = parse_contract(text, "c.yaml", {}).tables[name]
    assert (spec.from_, spec.key) == (name, (name, name))


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        url, code = urlsplit(self.path), 200
        if url.path == "/spec.json":
            body = SPEC
        elif self.headers["X-Key"] != "k3y":
            body, code = {}, 401
        elif url.path == "/v1/tags":
            body = [{"label": "a"}]
        else:
            start = int(parse_qs(url.query).get("offset", [0])[0])
            body = {"count": 3, "items": [{"id": n, "toys": ["ball"]} for n in range(3)][start : start + 2]}
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode("ascii"))

    def log_message(self, *_):
        pass


def get(schema, *parameters):
    return {
        "get": {"parameters": parameters, "responses": {"200": {"content": {"application/json": {"schema": schema}}}}}
    }


def listing(**properties):
    return {"type": "array", "items": {"type": "object", "properties": properties}}


PETS = listing(id={"type": "integer"}, toys={"type": "array", "items": {"type": "string"}})
SPEC = {
    "openapi": "3.0.0",
    "servers": [{"url": "/v1"}],
    "components": {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}},
    "paths": {
        "/pets": get(
            {"type": "object", "properties": {"count": {"type": "integer"}, "items": PETS}},
            *({"name": name, "in": "query", "schema": {"type": "integer"}} for name in ("offset", "limit")),
        ),
        "/tags": get(listing(label={"type": "string"})),
        "/search": get(PETS, {"name": "q", "in": "query", "required": True}),
        "/pets/{id}": get(PETS["items"]),
    },
}


@pytest.mark.parametrize("by_url", [True, False])
def test_a_spec_gives_its_lists_which_load_once_the_key_is_set(project, monkeypatch, by_url):
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        home = f"http://127.0.0.1:{server.server_port}"
        try:
            if by_url:
                discovered(project, f"{home}/spec.json")
            else:
                discovered(project, project.write("spec.json", json.dumps(SPEC)), base_url=f"{home}/v1")
            assert {name: spec.key for name, spec in project.load().spec.tables.items()} == {
                "pets": ("id",),
                "tags": (),
            }
            project.write(".env", "JOB_API_KEY=k3y")
            assert {name: table.inserted for name, table in project.ingest().items()} == {"pets": 3, "tags": 1}
        finally:
            server.shutdown()


def test_a_spec_with_no_address_asks_for_one(project):
    with pytest.raises(StagepostError, match="--base-url"):
        discovered(project, project.write("spec.json", json.dumps(SPEC)))


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the shared data is absent")
def test_pures_spec_gives_its_lists_with_their_keys(project):
    discovered(project, SHARED_DATA / "pure/pure-5.34.1.yaml", base_url="http://127.0.0.1/ws/api")
    tables = project.load().spec.tables
    assert (len(tables), tables["research_outputs"].key) == (25, ("uuid",))


def test_a_rowversion_is_a_surer_cursor_than_a_stamp():
    columns = (mssql_types.column("ModifiedDate", "datetime", 0, 23, 3), mssql_types.column("v", "timestamp", 8, 0, 0))
    assert _cursor(CatalogueTable(TableName("dbo", "t"), columns)) == "v"
