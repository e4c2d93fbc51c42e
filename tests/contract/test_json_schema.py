import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from stagepost.contract.json_schema import contract_schema
from stagepost.contract.load import parse_contract
from stagepost.core.errors import ContractError
from stagepost.core.shipped import shipped

SCHEMA = contract_schema()
TARGET = "target: {url: 'sqlite:///a'}\n"
VARIABLES = {"N": "5", "FLAG": "true", "LOAD": "append"}


def accepts(text):
    return Draft7Validator(SCHEMA).is_valid(YAML(typ="safe").load(text))


def test_it_is_a_valid_schema_that_describes_every_key():
    Draft7Validator.check_schema(SCHEMA)
    sections = [SCHEMA, *SCHEMA["definitions"].values()]
    assert [key for one in sections for key, value in one["properties"].items() if not value.get("description")] == []


@pytest.mark.parametrize("path", sorted(shipped("contracts").glob("*.yaml")), ids=lambda path: path.stem)
def test_it_accepts_each_shipped_contract(path):
    assert accepts(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "text",
    [
        "source: {port: '${N}', trust_cert: '${FLAG:-false}', rps: '${N}', pwd: 1234}",
        "defaults: {chunksize: '${N}', active: '${FLAG}', load: '${LOAD}', max_deleted: 5%, cursor: null}",
        "tables:\n  a:\n  b: {key: id, from: x, columns: {c: , d: {required: '${FLAG}', one_of: [1, true, NULL]}}}",
        "source: {paging: offset, params: {year: 2024}}\ntables: {a: {paging: {first_page: '${N}'}}}",
        "notify: {url: x, on: [failed, rejects]}",
    ],
)
def test_it_accepts_what_the_loader_accepts(text):
    parse_contract(TARGET + text, "c.yaml", VARIABLES)
    assert accepts(TARGET + text)


@pytest.mark.parametrize(
    "text",
    [
        "tabels: {}",
        "source: {port: many}",
        "defaults: {chunksize: 0}",
        "tables: {a: {load: merge}}",
        "tables: {a: {columns: {b: {requierd: true}}}}",
        "notify: {url: x, format: irc}",
    ],
)
def test_it_refuses_what_the_loader_refuses(text):
    with pytest.raises(ContractError):
        parse_contract(TARGET + text, "c.yaml", VARIABLES)
    assert not accepts(TARGET + text)
