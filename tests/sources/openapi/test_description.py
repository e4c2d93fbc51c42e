import copy
import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from stagepost.contract.api import EndpointOptions
from stagepost.core.errors import ContractError
from stagepost.samples.pure import SPEC
from stagepost.sources.openapi.description import Description
from stagepost.sources.openapi.spec_file import SpecFile
from stagepost.sources.unpack.catalogue import Catalogue
from stagepost.sources.unpack.keys import likely_key
from tests.sources.openapi.reading import opened
from tests.sources.openapi.server import spec_of

SAMPLE = json.loads(json.dumps(yaml.safe_load(SPEC.read_text(encoding="utf-8"))))


def plan(spec):
    description = Description(spec if isinstance(spec, SpecFile) else SpecFile(spec, "spec.yaml"))
    assert isinstance(description.server, str)
    tables = {}
    for path in description.paged_lists({}):
        operation = description.operation(path)
        root = description.schemas.shape(operation.item_schemas, 5, path)
        key = likely_key(Catalogue("t", root, (), EndpointOptions(), None), operation.key_hints)
        tables[path] = Catalogue("t", root, key, EndpointOptions(), None).source_table(path)
    return tables


def columns(table):
    return [column.name for column in table.columns if column.path]


def test_yaml_words_stay_text_and_merge_keys_and_other_files_are_followed(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "item.yaml").write_text(
        "Base: &base {id: {$ref: '#/Id'}}\nId: {type: integer}\n"
        "Item: {properties: {<<: *base, no: {type: string}, on: {$ref: 'flag.json'}, 2020-01-01: {}}}\n",
        encoding="utf-8",
    )
    (tmp_path / "parts" / "flag.json").write_text('{"type": "boolean"}', encoding="utf-8")
    (tmp_path / "spec.yaml").write_text(
        "swagger: 2.0\npaths:\n  /a:\n    parameters: [{name: page, in: query}]\n"
        "    get: {responses: {200: {schema: {type: array, items: {$ref: 'parts/item.yaml#/Item'}}}}}\n",
        encoding="utf-8-sig",
    )
    table = plan(SpecFile.open(tmp_path / "spec.yaml"))["/a"]
    assert [(column.name, str(column.type)) for column in table.columns[:4]] == [
        ("id", "bigint"),
        ("no", "text"),
        ("on", "bool"),
        ("2020_01_01", "json"),
    ]


def wide_cycle():
    node = {"properties": {f"p{number}": {"$ref": "#/node"} for number in range(40)}}
    return spec_of({"a": {"$ref": "#/node"}}, node=node)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (b"<html></html>", "not an OpenAPI 2 or 3 description"),
        (b"openapi: 3.0.0\npaths: {a: [}", "spec.yaml:2: this is neither YAML nor JSON"),
        (b"\xff\x00\xfe", "Save it as UTF-8"),
        (b"[" * 200_000, "nest"),
        (b"a: &a {b: *a}", "no finished anchor"),
        (spec_of({"a": {"$ref": "#/nowhere"}}), "#/nowhere` points at nothing"),
        (spec_of({"a": {"$ref": "https://example.invalid/a.json"}}), "is not fetched"),
        ({"openapi": "3.0.0", "paths": {"/a": {"$ref": "#/paths/~1a"}}}, "leads in a circle"),
        (wide_cycle(), "Lower `max_depth`"),
    ],
    ids=range(9),
)
def test_a_faulty_spec_gets_a_message_that_names_the_fault(spec, message):
    with pytest.raises(ContractError, match=message):
        plan(spec if isinstance(spec, bytes) else json.dumps(spec).encode())


def test_aliases_that_multiply_cost_no_more_than_their_text():
    levels = "".join(f"l{n + 1}: &l{n + 1} {{allOf: [{', '.join([f'*l{n}'] * 9)}]}}\n" for n in range(30))
    paths = json.dumps(spec_of({"a": "HERE"})["paths"]).replace('"HERE"', "*l30")
    assert (
        columns(plan(f"openapi: 3.0.0\nl0: &l0 {{type: string}}\n{levels}paths: {paths}".encode())["/things"])[-1]
        == "a"
    )


def places(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(inner, (*path, key))


PLACES = list(places(SAMPLE))
WORDS = st.sampled_from(
    "$ref allOf oneOf anyOf items prefixItems properties additionalProperties type array object string format enum "  # noqa: SIM905
    "discriminator mapping locale value example get parameters schema in query name servers url "
    "variables swagger # {a}".split()
)
REFERENCES = st.sampled_from(PLACES).map(lambda path: "#/" + "/".join(str(step).replace("/", "~1") for step in path))
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS | REFERENCES | REFERENCES.map(lambda to: {"$ref": to}),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


def assert_sound_or_refused(data):
    with suppress(ContractError):
        for table in plan(data).values():
            for layout in (table, *table.children):
                names = [column.name for column in layout.columns]
                assert len(set(names)) == len(names) and set(layout.key) <= set(names)


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from(PLACES), st.none() | WORDS, JUNK), min_size=1, max_size=5))
def test_any_mangled_spec_gives_sound_tables_or_a_clear_error(edits):
    spec = copy.deepcopy(SAMPLE)
    for path, other_key, junk in edits:
        with suppress(LookupError, TypeError):
            holder = spec
            for step in path[:-1]:
                holder = holder[step]
            holder[other_key or path[-1]] = copy.deepcopy(junk)
    assert_sound_or_refused(json.dumps(spec).encode())


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(st.integers(0, SPEC.stat().st_size), st.integers(0, 30), st.sampled_from(b'*&:[]{}"-?!<\t\n\0\xff')),
        max_size=3,
    )
)
def test_any_damaged_yaml_gives_sound_tables_or_a_clear_error(edits):
    data = bytearray(SPEC.read_bytes())
    for start, length, byte in edits:
        data[start : start + length] = [byte]
    assert_sound_or_refused(bytes(data))


def test_paths_are_matched_to_the_spec_and_keep_their_names_whichever_are_read(tmp_path, server):
    spec = spec_of(paths=["/data-sets", "/data_sets", "/prizes", "/users/{name}/repos"])

    def found(**source):
        with opened(tmp_path, server, spec, **source) as api:
            return {name: table.from_ for name, table in api.find_tables({}).items()}

    assert found(paths=[], discover=True, exclude=["/pri*"]) == {"data_sets": "/data-sets", "data_sets_2": "/data_sets"}
    assert found(paths=["data_sets/", "/users/ann/repos"]) == {
        "data_sets_2": "/data_sets",
        "users_ann_repos": "/users/ann/repos",
    }
    with pytest.raises(ContractError, match=r"no GET /prises\. Did you mean '/prizes'"):
        found(paths=["/prises"])
