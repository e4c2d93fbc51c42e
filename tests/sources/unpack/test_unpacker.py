import hashlib
import json
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stagepost.contract.api import EndpointOptions
from stagepost.core.names import REJECT, ROW
from stagepost.core.schema import Layout
from stagepost.sources.openapi.schemas import Schemas
from stagepost.sources.openapi.spec_file import SpecFile
from stagepost.sources.unpack import document
from stagepost.sources.unpack.again import unpack_again
from stagepost.sources.unpack.catalogue import Catalogue
from stagepost.sources.unpack.shape import Node, parse_path, snake_case
from stagepost.sources.unpack.unpacker import Unpacker

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def array(items):
    return {"type": "array", "items": items}


class Unpacked:
    """Items, given as data or as the text of a list, unpacked by the shape of `properties` or by their own."""

    def __init__(self, items, properties=None, memory=None, schemas=None, **options):
        options = EndpointOptions(**options)
        root = Node.free(options.max_depth)
        if properties is not None:
            spec = {"openapi": "3.1.0", "paths": {}, "components": {"schemas": schemas or {}}}
            item = {"properties": {"id": INTEGER, **properties}}
            root = Schemas(SpecFile(json.dumps(spec).encode(), "spec")).shape([item], options.max_depth, "t")
        unpacker = Unpacker(Catalogue("t", root, ("id",), options, memory))
        text = items if isinstance(items, str) else json.dumps(items)
        with closing(unpacker.parser):
            self.arrow = unpacker.unpack(document.split(unpacker.parser, document.prepared(text.encode()), ())[0])
        unpacker.catalogue.settle()
        self.tables = {name: rows.to_pylist() for name, rows in ({"t": self.arrow[0]} | self.arrow[1]).items()}
        self.rows, self.notes = self.tables["t"], " ".join(unpacker.notes)
        self.memory = json.loads(json.dumps(unpacker.catalogue.memory))
        shape = unpacker.catalogue.source_table("t")
        self.layouts = {one.name: one for one in (Layout("t", shape.columns, shape.key, path="$"), *shape.children)}

    def types(self, table="t"):
        return {column.name: str(column.type) for column in self.layouts[table].columns if column.path}

    def values(self, *names, table="t"):
        return [tuple(row.get(name) for name in names) for row in self.tables[table]]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("typeDiscriminator", "type_discriminator"),
        ("en_GB", "en_gb"),
        ("printISBNs", "print_isbns"),
        ("HTTPServer", "http_server"),
        ("/data-sets", "data_sets"),
        ("Größe (m²)", "grösse_m²"),
        ("?", "field"),
    ],
)
def test_names_become_snake_case(name, column):
    assert snake_case(name) == column


def test_objects_become_columns_and_arrays_become_child_tables():
    person = {"name": {"firstName": "Ann"}, "externalOrganizations": [{"uuid": "a"}, {"uuid": "b"}]}
    found = Unpacked([{"id": 1, "contributors": []}, {"id": 2, "tags": ["x", None], "contributors": [{}, person]}])
    assert found.values("t_id", "ord", "name_first_name", ROW, table="t__contributors") == [
        (2, 0, None, 1),
        (2, 1, "Ann", 1),
    ]
    deep = "t__contributors__external_organizations"
    assert found.layouts[deep].key == ("t__contributors_t_id", "t__contributors_ord", "ord")
    assert found.values(*found.layouts[deep].key, "uuid", table=deep) == [(2, 1, 0, "a"), (2, 1, 1, "b")]
    assert found.values("value", "raw_json", table="t__tags") == [("x", '"x"'), (None, "null")]


def test_the_hash_is_of_the_content_whatever_its_order_and_spacing():
    found = Unpacked('[{"id": 1, "a": {"y": "\\u00e9", "x": [1]}}, {"a":{"x":[1],"y":"é"},"id":1}]')
    assert found.values("hash") == [(hashlib.sha256('{"a":{"x":[1],"y":"é"},"id":1}'.encode()).hexdigest(),)] * 2


@pytest.mark.parametrize("described", [True, False])
def test_each_locale_gets_a_column_from_a_map_or_an_array(described):
    properties = {
        "title": {"additionalProperties": STRING},
        "note": array({"properties": {"locale": STRING, "value": STRING}}),
    }
    note = [{"locale": "en_GB", "value": "one"}, {"locale": "da_DK", "value": "en"}]
    found = Unpacked(
        [{"id": 1, "title": {"en_GB": "A"}}, {"id": 2, "title": {"da_DK": "B"}, "note": note}],
        properties if described else None,
    )
    assert found.values("title_en_gb", "title_da_dk", "note_en_gb", "note_da_dk") == [
        ("A", None, None, None),
        (None, "B", "one", "en"),
    ]
    assert (list(found.layouts), found.notes) == (["t"], "")


def test_a_locale_that_comes_twice_is_named_in_the_summary():
    assert "$.note" in Unpacked([{"id": 1, "note": [{"locale": "en", "value": text} for text in "ab"]}]).notes


def test_a_field_in_one_item_of_thousands_is_not_missed():
    items = [{"id": number, "a": {"b": 1, "c": None}} for number in range(3000)]
    items[1501]["a"]["rare"], items[7]["a"] = "x", "text"
    found = Unpacked(items)
    assert (found.rows[1501]["a_rare"], found.rows[7]["a"], found.rows[8]["a_b"]) == ("x", "text", 1)
    described = Unpacked(items, {"a": {"properties": {"b": INTEGER}}})
    assert "spec lacks them: $.a.rare" in described.notes
    assert '"rare":"x"' in described.rows[1501]["raw_json"]
    assert [row["id"] for row in described.rows if row[REJECT] == "invalid_a"] == [7]


def test_a_value_of_the_wrong_kind_is_sent_as_its_text_or_rejects_its_item():
    properties = {"qty": INTEGER, "lines": array({"properties": {"n": INTEGER}})}
    items = [{"id": 1, "qty": 4, "lines": {}}, {"id": 2, "qty": "four"}, {"id": 3, "qty": [4], "lines": [7]}]
    assert Unpacked(items, properties).values("qty", REJECT) == [("4", None), ("four", None), ("[4]", "invalid_lines")]


def test_two_fields_never_share_a_column_and_keep_theirs_in_later_runs():
    first = Unpacked([{"id": 1, "a_b": 1, "hash": "mine"}])
    second = Unpacked([{"id": 1, "aB": 2, "a": {"b": 3}, "a_b": 4, "A_B": 5, "hash": "mine"}], memory=first.memory)
    assert second.values("a_b", "a_b_2", "a_b_3", "a_b_4", "hash_2") == [(4, 5, 3, 2, "mine")]


def test_a_field_that_a_new_spec_adds_does_not_take_an_old_fields_column():
    memory = Unpacked([{"id": 1}], {"a_b": STRING}).memory
    found = Unpacked([{"id": 1, "aB": "new", "a_b": "old"}], {"aB": STRING, "a_b": STRING}, memory)
    assert found.values("a_b", "a_b_2") == [("old", "new")]


def test_types_follow_the_data_and_only_ever_widen():
    first = Unpacked([{"id": 1, "qty": 4, "price": 4, "big": 2**40, "on": True, "nothing": None}])
    assert first.types() == {
        "id": "bigint",
        "qty": "int",
        "price": "int",
        "big": "bigint",
        "on": "bool",
        "nothing": "text",
    }
    second = Unpacked([{"id": 1, "qty": "four", "price": 2.5, "big": 1, "nothing": 1}], memory=first.memory)
    assert second.types() == first.types() | {"qty": "text", "price": "float"}
    assert "t.qty was widened from int to text" in second.notes


def test_numbers_keep_every_digit():
    text = '{"id":1,"a":0.1234567890123456789,"b":123456789012345678901234567890,'
    text += '"c":[1.00000000000000000001],"d":":12345678901234567.891"}'
    found = Unpacked(f"[{text}]")
    assert found.values("a", "b", "d", "raw_json") == [
        ("0.1234567890123456789", "1234567890" * 3, ":12345678901234567.891", text)
    ]
    assert found.values("value", table="t__c") == [("1.00000000000000000001",)]


def test_half_a_surrogate_pair_rejects_only_its_item():
    found = Unpacked(r'[{"id":1,"a":"cut \ud83d"},{"id":2,"a":"\ud83d\ude42 \\ud83d"}]')
    assert found.values("a", REJECT) == [("cut \\ud83d", "invalid_raw_json"), ("🙂 \\ud83d", None)]


@pytest.mark.parametrize("described", [True, False])
def test_what_lies_past_the_depth_stays_json(described):
    schemas = {"Part": {"properties": {"n": INTEGER, "parts": array({"$ref": "#/components/schemas/Part"})}}}
    item = {"id": 1, "parts": [{"n": 1, "parts": [{"n": 2, "parts": [{"n": 3}]}]}]}
    found = Unpacked([item], schemas["Part"]["properties"] if described else None, schemas=schemas, max_depth=2)
    assert found.values("n", "parts", table="t__parts__parts") == [(2, '[{"n":3}]')]
    assert found.types("t__parts__parts")["parts"] == "json"


def test_an_object_keyed_by_ids_stays_json():
    found = Unpacked([{"id": number, "scores": {f"user{number}": 1}} for number in range(300)])
    assert (found.types(), found.rows[299]["scores"]) == ({"id": "bigint", "scores": "json"}, '{"user299":1}')


def test_separators_and_empty_arrays_follow_the_options():
    item = {"id": 1, "a": {"b": 1, "c": []}}
    assert list(Unpacked([item]).layouts) == ["t"]
    found = Unpacked([item], prefix_separator="__", array_table_separator="$", skip_empty_arrays=False)
    assert (list(found.layouts), list(found.types())) == (["t", "t$a__c"], ["id", "a__b"])


def test_variants_are_merged_but_a_subtype_does_not_get_its_siblings_fields():
    def extends(base, field):
        return {"allOf": [{"$ref": f"#/components/schemas/{base}"}, {"properties": {field: STRING}}]}

    schemas = {
        "Pet": {"discriminator": {"propertyName": "kind"}, "properties": {"kind": STRING}},
        "Cat": extends("Pet", "purr"),
        "Dog": extends("Pet", "bark"),
        "Pug": extends("Dog", "snore"),
    }
    properties = {
        "pet": {"$ref": "#/components/schemas/Pet"},
        "dog": {"$ref": "#/components/schemas/Dog"},
        "n": {"anyOf": [INTEGER, {"type": ["number", "null"]}]},
        "x": {"oneOf": [STRING, {"properties": {"y": {"type": "string", "format": "date"}}}]},
    }
    texts = ("pet_kind", "pet_purr", "pet_bark", "pet_snore", "dog_kind", "dog_bark", "dog_snore", "x")
    expected = {"id": "bigint", "n": "float", "x_y": "date"} | dict.fromkeys(texts, "text")
    assert Unpacked([{"id": 1}], properties, schemas=schemas).types() == expected


def test_stored_items_unpack_again_to_the_same_rows():
    item = {"id": 1, "a.b": {"c": [[1], [{"d": "x"}]]}, "e": {}, "aB": 0.5, "t": [{"locale": "en", "value": "v"}]}
    first = Unpacked([item])
    rows, children = unpack_again(list(first.layouts.values()), first.arrow[0]["raw_json"], {"shape": first.memory})
    assert {name: table.to_pylist() for name, table in ({"t": rows} | children).items()} == first.tables


KEYS = st.sampled_from(["a", "A", "b", "a_b", "", "ord", "raw_json", "x'\"{{ y }}", "\0", "é.[*]"])
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5)
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3), max_leaves=12
)


def scalars(value, path=(), order=()):
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            is_key = isinstance(step, str)
            yield from scalars(inner, (*path, step if is_key else None), order if is_key else (*order, step))
    elif value is not None:
        yield (path, order), value


@settings(max_examples=30)
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=4), min_size=1, max_size=4))
def test_every_value_of_any_json_lands_in_its_own_cell_and_nothing_else_does(items):
    items = [item | {"id": number} for number, item in enumerate(items)]
    found = Unpacked(items, max_depth=20)
    cells = {
        (parse_path(column.path), tuple(row[name] for name in layout.key)): row[column.name]
        for layout in found.layouts.values()
        for row in found.tables.get(layout.name, ())
        for column in layout.columns
        if column.path and row.get(column.name) is not None
    }
    expected = dict(pair for item in items for pair in scalars(item, (), (item["id"],)))
    assert cells.keys() == expected.keys()
    for place, value in expected.items():
        assert value == (cells[place] if isinstance(value, str) else json.loads(str(cells[place])))
    assert [json.loads(row["raw_json"]) for row in found.rows] == items
