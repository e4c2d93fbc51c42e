import gzip
import json

import pytest

from tests.support.project import counts

ORDERS = [{"id": 1, "shop": {"cityName": "Århus"}, "lines": [{"qty": 2}, {"qty": 3}]}, {"id": 2, "lines": []}]
LINES = "\r\n".join(json.dumps(order, ensure_ascii=False) for order in ORDERS)
SAVED = {
    "list.json": json.dumps(ORDERS, indent=2).encode(),
    "wrapped.json": json.dumps({"count": 2, "orders": ORDERS}, ensure_ascii=False).encode("utf-8-sig"),
    "wide.json": json.dumps(ORDERS, ensure_ascii=False).encode("utf-16"),
    "lines.json": LINES.encode(),
    "lines.jsonl": (LINES + "\r\n\r\n").encode(),
    "lines.ndjson.gz": gzip.compress(LINES.encode()),
}


def load(project, files, **table):
    (project.folder / "data").mkdir(exist_ok=True)
    for name, data in files.items():
        (project.folder / "data" / name).write_bytes(data)
    project.contract({"orders": {"from": "*", **table}}, source={"path": "data"})
    return project.run().tables["orders"]


@pytest.mark.parametrize("name", SAVED)
def test_each_way_of_saving_gives_the_same_tables(project, name):
    table = load(project, {name: SAVED[name]})
    assert (table.error, counts(table)) == (None, (2, 0, 2, 0, 0, 0))
    assert project.rows("SELECT id, shop_city_name, ord, qty FROM orders JOIN orders__lines ON orders_id = id") == [
        (1, "Århus", 0, 2),
        (1, "Århus", 1, 3),
    ]


def test_a_malformed_line_is_rejected_with_its_number_and_text(project):
    table = load(project, {"a.jsonl": b'{"id": 1}\n\n{"id": "cut\n{"id": 3, "n": 0.1234567890123456789}\n'})
    assert (table.status, table.failures, table.inserted) == ("succeeded", {"malformed_row": 1}, 2)
    assert project.rows("SELECT n FROM orders WHERE id = 3") == [("0.1234567890123456789",)]
    rejects = (project.folder / "output/job/invalid/orders_invalid.csv").read_text(encoding="utf-8-sig")
    assert '3,"{""id"": ""cut"' in rejects


def test_a_later_file_wins_for_a_key(project):
    load(project, {"1.json": b'[{"sku": "a", "tags": [1, 2]}]', "2.json": b'[{"sku": "a", "tags": [3]}]'}, key="sku")
    assert project.rows("SELECT orders_sku, value FROM orders__tags") == [("a", 3)]


def test_items_with_no_key_load_once_with_their_repeats(project):
    events = b'{"id": 1, "what": "click"}\n' * 2
    assert load(project, {"a.jsonl": events}).inserted == 2
    table = load(project, {"b.jsonl": events + b'{"id": 1, "what": "leave"}\n'})
    assert (table.error, table.inserted, table.rejected) == (None, 1, 0)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'[{"id": 1},\n{"id": ]', "a.json can't be read: it is not JSON (line 2"),
        (b'{"a": [{}], "b": [{}]}', "several lists (a, b)"),
    ],
)
def test_a_document_that_cannot_be_read_says_why(project, data, message):
    assert message in load(project, {"a.json": data}).error
