"""An API through the whole pipeline, by contract."""

import json

import pytest

from tests.bench import data
from tests.sources.openapi.reading import api_source
from tests.sources.openapi.server import Reply, by_offset, spec_of, things
from tests.support.project import Project, counts

NOTES = {"type": "array", "items": {"type": "string"}}
LINES = {"type": "array", "items": {"properties": {"qty": {"type": "integer"}, "notes": NOTES}}}
SPEC = spec_of({"lines": LINES, "title": {"additionalProperties": {"type": "string"}}})


def order(number, *notes, qty=1):
    return {"id": number, "lines": [{"qty": qty, "notes": list(notes)}]}


def serve(project, server, items, spec=SPEC, table=None, **source):
    server.answer = by_offset(items)
    project.contract({"things": table} if table else None, source=api_source(project.folder, server, spec, **source))


@pytest.fixture(params=["sqlite", "mysql"])
def either(request, tmp_path):
    return Project(tmp_path, {"url": request.getfixturevalue("mysql_url")} if request.param == "mysql" else None)


def test_a_nested_change_replaces_the_children_and_an_unchanged_item_moves_only_last_seen(either, server):
    serve(either, server, [order(1, "a", "b"), order(2, "c"), order(3)])
    either.ingest()
    before = either.rows("SELECT first_seen, last_seen FROM {things} ORDER BY id")
    reordered = dict(reversed(order(2, "c").items()))
    serve(either, server, [order(1, "z"), reordered, order(4) | {"title": {"fo_FO": "nýtt"}}])
    assert counts(either.ingest()["things"]) == (3, 0, 1, 1, 1, 0)
    assert either.rows("SELECT value FROM {things__lines__notes} ORDER BY things__lines_things_id") == [("z",), ("c",)]
    after = either.rows("SELECT first_seen, last_seen FROM {things} WHERE id < 4 ORDER BY id")
    assert [(new[0] == old[0], new[1] > old[1]) for old, new in zip(before, after, strict=True)] == [
        (True, True),
        (True, True),
        (True, False),
    ]
    assert either.rows("SELECT title_fo_fo FROM {things} WHERE id = 4") == [("nýtt",)]


def test_an_empty_endpoint_has_its_tables_and_fills_them_later(project, server):
    serve(project, server, [])
    project.ingest()
    assert project.rows("SELECT name, type FROM pragma_table_info('things__lines')")[:3] == [
        ("things_id", "INTEGER"),
        ("ord", "INTEGER"),
        ("qty", "INTEGER"),
    ]
    links = 'SELECT "table", "to", on_delete FROM pragma_foreign_key_list(\'things__lines__notes\')'
    assert project.rows(links) == [("things__lines", "things_id", "CASCADE"), ("things__lines", "ord", "CASCADE")]
    serve(project, server, [order(1, "a")])
    project.ingest()
    assert project.rows("SELECT value FROM things__lines__notes") == [("a",)]


def test_an_empty_endpoint_without_a_spec_finds_its_key_later(project, server):
    serve(project, server, [], None)
    project.ingest()
    serve(project, server, [order(1, "a")], None)
    project.ingest()
    assert project.rows("SELECT things_id, qty FROM things__lines") == [(1, 1)]


def test_a_list_without_a_spec_keeps_its_key_when_it_is_empty_for_a_day(project, server):
    serve(project, server, things(2), None)
    project.ingest()
    serve(project, server, [], None)
    table = project.ingest()["things"]
    assert (counts(table), table.schema_changes) == ((0,) * 6, ())
    assert project.rows("SELECT id FROM things") == [(0,), (1,)]


def test_a_bad_item_is_rejected_with_its_id_and_reason_and_its_page_goes_on(project, server):
    serve(project, server, [order(1), order(77, "a", qty="four"), {"name": "no key"}, order(2) | {"extra": 1}])
    result = project.run()
    table = result.tables["things"]
    assert (table.status, counts(table)) == ("failed", (4, 2, 2, 0, 0, 0))
    assert "missing_id" in table.failures and "$.extra" in " ".join(table.notes)
    assert project.rows("SELECT things_id FROM things__lines ORDER BY 1") == [(1,), (2,)]
    log = (project.folder / result.log).read_text(encoding="utf-8").splitlines()
    assert [line for line in log if "WARNING" in line and "77" in line[21:] and "qty" in line]


def test_without_a_spec_a_number_that_becomes_a_word_widens_its_column(project, server):
    serve(project, server, [order(1, qty=4)], None)
    project.ingest()
    serve(project, server, [order(1, qty=4), order(2, qty="four")], None)
    table = project.ingest()["things"]
    assert (counts(table), "widened" in table.schema_changes[0]) == ((2, 0, 1, 0, 1, 0), True)
    assert project.rows("SELECT qty FROM things__lines ORDER BY things_id") == [("4",), ("four",)]


def test_history_retires_a_vanished_item_only_after_a_whole_scan(project, server):
    history = {"load": "incremental"}
    serve(project, server, [order(1, "a"), order(2), order(3)], table=history)
    project.ingest()
    serve(project, server, [order(1, "b"), order(2)], table=history, limit=1)
    assert counts(project.ingest()["things"]) == (1, 0, 0, 1, 0, 0)
    serve(project, server, [order(1, "b"), order(2)], table=history)
    assert counts(project.ingest()["things"]) == (2, 0, 0, 0, 2, 1)
    assert project.rows(
        "SELECT value, current_record FROM things JOIN things__lines__notes notes "
        "ON things__lines_things_id = id AND notes.ingest_datetime = things.ingest_datetime ORDER BY value"
    ) == [("a", 0), ("b", 1)]


def test_pages_before_a_failure_are_published_and_the_resumed_scan_retires_nothing(project, server):
    serve(project, server, things(25), table={"load": "incremental"}, page_size=10, retry_max=0)
    working = server.answer
    server.answer = lambda request: Reply(status=503) if request.number("offset") == 20 else working(request)
    assert not project.run().ok
    assert project.rows("SELECT count(*) FROM things") == [(20,)]
    server.answer, server.requests = working, []
    assert counts(project.ingest()["things"]) == (5, 0, 5, 0, 0, 0)
    assert [request.number("offset") for request in server.requests] == [20]


def test_items_with_no_key_are_told_apart_by_content(project, server):
    serve(project, server, [{"n": 1, "tags": ["a"]}] * 2 + [{"n": 2}], None)
    assert "no known key" in project.ingest()["things"].notes[0]
    assert counts(project.ingest()["things"]) == (3, 0, 0, 0, 3, 0)
    assert project.rows("SELECT count(*) FROM things__tags") == [(2,)]


def test_a_key_and_a_paths_values_can_be_given_in_the_contract(project, server):
    spec = spec_of({"shortCode": {"type": "string"}}, paths=["/shops/{shop}/things"])
    table = {"from": "/shops/{shop}/things", "key": "short_code", "params": {"shop": "a/b", "state": ["x", "y"]}}
    serve(project, server, [{"shortCode": "k"}], spec, table, paths=[])
    project.ingest()
    assert (server.requests[0].path, server.requests[0].query["state"]) == ("/shops/a%2Fb/things", "y")
    assert [json.loads(raw) for (raw,) in project.rows("SELECT raw_json FROM things")] == [{"shortCode": "k"}]


@pytest.mark.parametrize(
    ("table", "lacking"), [({"cursor": "id"}, "cursor_param"), ({"cursor_param": "min"}, "cursor")]
)
def test_half_of_a_cursor_reads_every_item_and_names_the_other_half(project, server, table, lacking):
    serve(project, server, things(3), table=table)
    project.ingest()
    again = project.ingest()["things"]
    assert (again.unchanged, [request for request in server.requests if "min" in request.query]) == (3, [])
    assert [note for note in again.notes if note.startswith("Every item is read") and f"needs `{lacking}`" in note]


def test_a_cursor_param_that_the_spec_lacks_is_named(project, server):
    spec = spec_of(parameters=("size", "offset", "since"))
    serve(project, server, things(3), spec, {"cursor": "id", "cursor_param": "sinse"})
    assert project.ingest()["things"].notes == (
        "The spec has no parameter 'sinse' for /things, so the server may ignore it. Did you mean 'since'?",
    )


def test_a_default_cursor_is_sent_only_where_the_items_have_its_field(project, server):
    spec = spec_of({"editedAt": {"type": "integer"}}, parameters=("size", "offset", "since"))
    spec["paths"] |= spec_of(paths=["/plain"])["paths"]
    server.answer = by_offset({"/things": [{"id": 1, "editedAt": 7}], "/plain": things(2)})
    source = api_source(project.folder, server, spec, paths=["/things", "/plain"])
    project.contract(source=source, defaults={"cursor": "editedAt", "cursor_param": "since"})
    project.ingest()
    server.requests = []
    assert {name: table.unchanged for name, table in project.ingest().items()} == {"things": 1, "plain": 2}
    assert {(one.path, one.query.get("since")) for one in server.requests} == {("/things", "7"), ("/plain", None)}


def test_a_lower_max_depth_says_once_that_child_rows_fall_away(project, server):
    seen = []
    for depth in (5, 0, 0, 5):
        serve(project, server, [order(1, "a")], max_depth=depth)
        warned = any(note.startswith("Less is unpacked") for note in project.ingest()["things"].notes)
        seen.append((warned, project.rows("SELECT value FROM things__lines__notes")))
    assert seen == [(False, [("a",)]), (True, []), (False, []), (False, [("a",)])]


@pytest.mark.parametrize("load", ["upsert", "incremental"])
@pytest.mark.parametrize("known", ["qty", "notes"])
def test_what_a_new_spec_adds_to_a_child_table_is_filled_for_unchanged_items(project, server, load, known):
    older = spec_of({"lines": {"type": "array", "items": {"properties": {known: LINES["items"]["properties"][known]}}}})
    items, updated = [order(1, "a"), order(2, "b"), {"id": 3}], []
    for spec, more in ((older, {}), (SPEC, {"limit": 1}), (SPEC, {}), (SPEC, {"page_size": 2})):
        serve(project, server, items, spec, {"load": load}, **more)
        updated.append(project.ingest()["things"].updated)
    assert updated == [0, 1, 1, 0]
    assert project.rows("SELECT DISTINCT things_id FROM things__lines WHERE qty = 1 ORDER BY 1") == [(1,), (2,)]
    assert project.rows("SELECT DISTINCT value FROM things__lines__notes ORDER BY 1") == [("a",), ("b",)]


def test_an_item_with_no_key_is_rejected_for_that_alone(project, server):
    serve(project, server, [order(None, "a"), order(2, "b")])
    assert project.run().tables["things"].failures == {"missing_id": 1}
    assert project.rows("SELECT value FROM things__lines__notes") == [("b",)]


@pytest.mark.parametrize("kind", ["file", "api"])
def test_a_greater_max_depth_on_a_source_with_no_spec_fills_the_new_child_tables(project, kind):
    project.write("data/items.json", json.dumps([data.item(number) for number in range(3)]))
    updated = []
    with data.item_server(3) as url:
        source, origin = ({"path": "data"}, "items.json") if kind == "file" else ({"base_url": url, "rps": 0}, "/items")
        for depth in (1, 5, 5):
            project.contract({"items": {"from": origin}}, source=source | {"max_depth": depth})
            updated.append(project.ingest()["items"].updated)
    assert updated == [0, 3, 0]
    assert project.rows("SELECT count(*) FROM items__contributors__organizations") == [(42,)]
