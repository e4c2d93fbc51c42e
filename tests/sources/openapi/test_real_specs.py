"""Published specs and recorded replies, served from loopback."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import datetime
from functools import cache

import pytest
import yaml

from tests.sources.openapi.reading import api_source, opened
from tests.sources.openapi.server import Generator, Reply, by_offset
from tests.support.project import SHARED_DATA, Project
from tests.support.soak import soak_only

PURE, OTHERS = SHARED_DATA / "pure" / "pure-5.34.1.yaml", SHARED_DATA / "openapi"
GITHUB, SLACK = OTHERS / "github" / "openapi.json", OTHERS / "slack" / "swagger.json"
POKEAPI, TRIPPIN = OTHERS / "pokeapi" / "openapi.yml", OTHERS / "odata-trippin" / "openapi.json"
pytestmark = pytest.mark.skipif(not PURE.exists(), reason="the published specs are not in ../shared/data")


def recorded(path):
    return json.loads(path.read_text(encoding="utf-8"))


@cache
def pure_spec():
    return yaml.load(PURE.read_bytes(), yaml.CSafeLoader)


def pure_items(count, fullness):
    """Items for every list, with the five real research outputs among them."""
    spec = pure_spec()
    lists = [path for path, item in spec["paths"].items() if "{" not in path and "parameters" in item.get("get", {})]
    items = {path: Generator(spec, path, fullness).items(path, count) for path in lists}
    items["/research-outputs"] += map(recorded, sorted(PURE.parent.glob("research-output-*.json")))
    return items


def expected_cells(value, table, key, column=(), depth=0):
    """(table, key, column, value) for each value in an item, by the naming rules of the manual."""
    name = "_".join(column) or "value"
    if isinstance(value, dict | list) and depth > 5:
        yield table, key, name, value
    elif isinstance(value, dict):
        for field, inner in value.items():
            word = re.sub(r"([a-z0-9])([A-Z])", r"\1_\2", field).lower()
            yield from expected_cells(inner, table, key, (*column, word), depth + 1)
    elif isinstance(value, list):
        for number, inner in enumerate(value):
            yield from expected_cells(inner, f"{table}__{name}", (*key, number), (), depth)
    else:
        yield table, key, name, value


def as_held(value, cell):
    if isinstance(value, dict | list):
        return value, json.loads(cell)
    if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\dT", value):
        return datetime.fromisoformat(value), datetime.fromisoformat(cell)
    # Where one variant has a number and another has text, the column is text.
    return value, json.loads(cell) if isinstance(cell, str) and not isinstance(value, str) else cell


def test_pure_has_24_lists_and_the_names_that_queries_rely_on(tmp_path, server):
    with opened(tmp_path, server, PURE, paths=[], discover=True) as api:
        tables = {name: api.describe(name, spec) for name, spec in api.find_tables({}).items()}
    assert (len(tables), {table.key for table in tables.values()}, server.requests) == (24, {("uuid",)}, [])
    children = {child.name: child for table in tables.values() for child in table.children}
    assert len(children) == 572
    assert max(len(name) for child in children.values() for name in child.names) == 323
    people = children["research_outputs__contributors"]
    assert people.key == ("research_outputs_uuid", "ord")
    assert {"type_discriminator", "name_first_name", "person_uuid", "role_uri", "role_term_en_gb"} <= set(people.names)


def test_every_value_that_pures_spec_describes_lands_in_its_column(project, server):
    items = pure_items(2, 0.35)
    server.answer = by_offset(items)
    call = ("--openapi", PURE, "--db", "target.sqlite", "--discover", "--base-url", server.url, "--rps", "0", "--json")
    done = project.cli("api", *call)
    assert done.returncode == 0, done.stderr
    tables = json.loads(done.stdout)["tables"]
    assert len(tables) == 24 and not [table["notes"] for table in tables.values() if "notes" in table]
    assert_landed(project.folder / "target.sqlite", items)


def assert_landed(file, items):
    with closing(sqlite3.connect(file)) as database:
        database.row_factory = sqlite3.Row

        @cache
        def rows(table, key_length):
            return {tuple(row)[:key_length]: row for row in database.execute(f'SELECT * FROM "{table}"')}

        for path, listed in items.items():
            for item in listed:
                for table, key, column, value in expected_cells(item, path[1:].replace("-", "_"), (item["uuid"],)):
                    wanted, held = as_held(value, rows(table, len(key))[key][column])
                    assert held == wanted, (table, column)
        assert not database.execute("PRAGMA foreign_key_check").fetchall()


@soak_only
def test_all_of_pure_loads_into_mysql_with_long_names_mapped_to_their_paths(tmp_path, server, mysql_url):
    items = pure_items(1, 0.2)
    server.answer = by_offset(items)
    project = Project(tmp_path, {"url": mysql_url})
    project.contract(source=api_source(tmp_path, server, PURE, paths=[], discover=True))
    loaded = project.ingest()
    assert {name: table.inserted for name, table in loaded.items()} == {
        path[1:].replace("-", "_"): len(listed) for path, listed in items.items()
    }
    book = recorded(PURE.with_name("research-output-book.json"))
    assert project.rows(
        "SELECT title_value, role_term_en_gb FROM {research_outputs} JOIN {research_outputs__contributors} "
        f"ON research_outputs_uuid = uuid WHERE uuid = '{book['uuid']}'"
    ) == [(book["title"]["value"], "Author")]
    ((short, full, path),) = project.rows(
        "SELECT table_name, full_name, json_path FROM {stagepost_names} WHERE column_name IS NULL "
        "AND full_name = 'research_outputs__keyword_groups__keyword_containers__free_keywords__free_keywords'"
    )
    assert (len(short) <= 64 < len(full), path) == (
        True,
        "$.keywordGroups[*].keywordContainers[*].freeKeywords[*].freeKeywords[*]",
    )
    assert len(project.rows(f"SELECT count(*) FROM {{{short}}}")) == 1


@pytest.mark.parametrize(
    ("spec", "count", "path", "key"),
    [
        (GITHUB, 35, "/user/repos", "id"),
        (SLACK, 26, "/users.list", "id"),
        (POKEAPI, 49, "/api/v2/berry/", "url"),
        (TRIPPIN, 6, "/People", "user_name"),
    ],
)
def test_other_specs_give_their_paged_lists_and_keys(tmp_path, server, spec, count, path, key):
    with opened(tmp_path, server, spec, paths=[], discover=True) as api:
        tables = api.find_tables({})
        name = next(name for name, table in tables.items() if table.from_ == path)
        assert (len(tables), api.describe(name, tables[name]).key) == (count, (key,))


def test_githubs_recorded_pages_are_followed_by_their_link_headers(project, server):
    pages = recorded(GITHUB.with_name("issues-pages.json"))

    def answer(request):
        page = pages[request.number("page", 1) - 1]
        return Reply(page["body"], headers={"Link": page["link"].replace("https://api.github.com", server.url)})

    server.answer = answer
    project.contract(
        {"issues": {"from": "/repos/a/b/issues"}}, source=api_source(project.folder, server, GITHUB, paths=[])
    )
    project.ingest()
    assert project.rows("SELECT count(*), max(number), min(user_login) FROM issues") == [
        (13, 13, "octokit-fixture-user-a")
    ]
    assert (len(server.requests), server.requests[0].query) == (5, {"per_page": "100"})


def test_slack_is_paged_by_cursor_with_a_bearer_token(server, read):
    def answer(request):
        last = "cursor" in request.query
        member = {"id": f"U{int(last)}", "profile": {"real_name": "Ann"}}
        return {"ok": True, "members": [member], "response_metadata": {"next_cursor": "" if last else "dXNlcg=="}}

    server.answer = answer
    landed = read(SLACK, paths=["/users.list"], api_key="xoxb")
    assert [(row["id"], row["profile_real_name"]) for row in landed.rows] == [("U0", "Ann"), ("U1", "Ann")]
    assert server.requests[1].query == {"limit": "100", "cursor": "dXNlcg=="}
    assert server.requests[1].headers["Authorization"] == "Bearer xoxb"


def test_pokeapi_is_paged_by_offset(server, read):
    berries = recorded(POKEAPI.with_name("berry-list.json"))
    server.answer = lambda request: (
        berries | {"results": berries["results"][request.number("offset") :][: request.number("limit")]}
    )
    landed = read(POKEAPI, paths=["/api/v2/berry"], page_size=30)
    assert [row["name"] for row in landed.rows] == [berry["name"] for berry in berries["results"]]
    assert [request.path for request in server.requests] == ["/api/v2/berry/"] * 3


def test_odata_is_paged_by_skip_with_its_count(server, read):
    people = [{"UserName": f"u{number}", "Emails": ["a@example.org"]} for number in range(5)]
    server.answer = lambda request: {
        "@odata.count": 5,
        "value": people[request.number("$skip") :][: request.number("$top")],
    }
    landed = read(TRIPPIN, paths=["/People"], page_size=2)
    assert (len(landed.rows), len(landed.children["people__emails"]), landed.ending.complete) == (5, 5, True)
    assert server.requests[-1].query == {"$count": "true", "$top": "2", "$skip": "4"}
