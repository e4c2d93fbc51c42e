"""The shipped shop contract from end to end, against rejects that plain Python works out from the same files."""

import csv
import re
from collections import Counter
from datetime import datetime
from decimal import Decimal

import pytest

from stagepost.core.shipped import shipped
from stagepost.samples.shop import ensure_files
from tests.sources.files.loading import reasons, report
from tests.support.project import SHARED_DATA, counts

KEYS = {"customers": ["customer_id"], "products": ["product_id"], "orders": ["order_id", "customer_id", "product_id"]}
NO_COUNTRY = "atlantis"
needs_shared = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="The public data in ../shared/data is absent.")


def value_of(column, text):
    """The cell's value; ValueError or ArithmeticError where it has none."""
    if column.endswith("_id") or column == "quantity":
        return int(text)
    if column in ("created_at", "order_date"):
        return datetime.strptime(text, "%d/%m/%Y" if column == "created_at" else "%Y-%m-%d")
    if text.lower() == NO_COUNTRY or (column == "email" and not re.fullmatch(r"[^@\s]+@[^@\s]+\.\w+", text)):
        raise ValueError(text)
    return Decimal(text) if column == "price" else " ".join(text.lower().split())


def checked(row, known):
    values, broken = {}, set()
    for column, text in row.items():
        if text.strip() in ("", "NaN"):
            broken.add(f"missing_{column}")
            continue
        try:
            values[column] = value = value_of(column, text.strip())
        except (ValueError, ArithmeticError):
            broken.add(f"invalid_{column}")
            continue
        if column in ("price", "quantity") and value <= 0:
            broken.add(f"failed_check_{column}")
        if column in known and value not in known[column]:
            broken.add(f"unknown_{column}")
    return values, broken


def expected(folder):
    """For each table, the reasons by line and the keys that load."""
    known, result = {}, {}
    for table, key in KEYS.items():
        with (folder / f"{table}.csv").open(encoding="utf-8", newline="") as file:
            rows = dict(enumerate(csv.DictReader(file), 2))
        broken, by_key = {}, {}
        for line, row in rows.items():
            values, broken[line] = ({}, {"malformed_row"}) if None in row.values() else checked(row, known)
            if all(name in values for name in key):
                by_key.setdefault(tuple(values[name] for name in key), {})[line] = values
        for same in by_key.values():
            first = next(iter(same.values()))
            for line in list(same)[all(values == first for values in same.values()) :]:
                broken[line].add(f"duplicate_{'_'.join(key)}")
        loaded = sorted(found for found, lines in by_key.items() if any(not broken[line] for line in lines))
        known[key[0]] = {found[0] for found in loaded}
        result[table] = {line: "; ".join(sorted(rules)) for line, rules in broken.items() if rules}, loaded
    return result


@pytest.fixture
def shop(project, monkeypatch):
    monkeypatch.delenv("SHOP_DATA", raising=False)
    monkeypatch.delenv("SHOP_URL", raising=False)
    project.write("contracts/shop.yaml", (shipped("contracts") / "shop.yaml").read_text(encoding="utf-8"))
    return project


def assert_loaded_as_expected(shop, folder):
    for table, (rejected, loaded) in expected(folder).items():
        key = ", ".join(KEYS[table])
        assert reasons(shop, table, "shop") == rejected
        assert shop.rows(f"SELECT {key} FROM {{{table}}} ORDER BY {key}", "shop") == loaded
        assert report(shop, table, "shop") == {
            "input rows": len(rejected) + len(loaded),
            "valid rows": len(loaded),
            "rejected rows": len(rejected),
            "validation failures": Counter(rule for rules in rejected.values() for rule in rules.split("; ")),
        }


def test_the_sample_is_the_same_everywhere_and_is_not_written_twice(tmp_path):
    one, other = ensure_files(tmp_path / "a"), ensure_files(tmp_path / "b")
    for table in KEYS:
        content = (one / f"{table}.csv").read_bytes()
        assert content == (other / f"{table}.csv").read_bytes()
        assert 950 < content.count(b"\n") < 1100
    (one / "orders.csv").write_bytes(b"edited")
    assert (ensure_files(tmp_path / "a") / "orders.csv").read_bytes() == b"edited"


@pytest.mark.parametrize("target", ["sqlite", "mysql"])
@pytest.mark.parametrize("data", ["sample", pytest.param("shared", marks=needs_shared)])
def test_the_good_rows_load_and_each_bad_one_has_all_its_reasons(shop, monkeypatch, request, data, target):
    folder = SHARED_DATA / "shop" if data == "shared" else shop.folder / "output/samples/shop"
    if data == "shared":
        monkeypatch.setenv("SHOP_DATA", str(folder))
    if target == "mysql":
        monkeypatch.setenv("SHOP_URL", request.getfixturevalue("mysql_url"))
    shop.ingest("shop")
    assert_loaded_as_expected(shop, folder)
    assert {counts(table)[2:4] for table in shop.ingest("shop").values()} == {(0, 0)}
    assert_loaded_as_expected(shop, folder)


@pytest.mark.parametrize("target", ["sqlite", "mysql"])
def test_values_arrive_clean_under_real_keys_and_a_mended_customers_order_follows(shop, monkeypatch, request, target):
    monkeypatch.setenv("SHOP_DATA", "data")
    if target == "mysql":
        monkeypatch.setenv("SHOP_URL", request.getfixturevalue("mysql_url"))
    customers = "customer_id,name,email,country,created_at\n1,JOhN   SmiTh  ,J@X.ORG,South Korea,03/07/2026\n"
    shop.write("data/customers.csv", customers + "2,ann,no address,UK,1/1/2026\n")
    shop.write("data/products.csv", "product_id,name,category,price\n1,hdmi  cable,food -  dips,3.50\n")
    shop.write(
        "data/orders.csv",
        "order_id,customer_id,product_id,quantity,order_date\n7,1,1,2,2026-07-09\n8,2,1,1,2026-07-09\n",
    )
    shop.ingest("shop")
    texts = [[str(cell) for cell in shop.rows(f"SELECT * FROM {{{table}}}", "shop")[0]] for table in KEYS]
    assert texts[0] == ["1", "John Smith", "j@x.org", "KOR", "2026-07-03"]
    assert (texts[1][:3], Decimal(texts[1][3])) == (["1", "HDMI Cable", "Food - Dips"], Decimal("3.5"))
    assert reasons(shop, "orders", "shop") == {3: "unknown_customer_id"}

    shop.write("data/customers.csv", customers + "2,ann,ann@x.org,UK,1/1/2026\n")
    assert shop.ingest("shop")["orders"].inserted == 1
    query = {
        "sqlite": "SELECT \"table\" FROM pragma_foreign_key_list('orders') ORDER BY 1",
        "mysql": "SELECT referenced_table_name FROM information_schema.referential_constraints "
        "WHERE constraint_schema = DATABASE() AND table_name = 'orders' ORDER BY 1",
    }[target]
    assert shop.rows(query, "shop") == [("customers",), ("products",)]
    with pytest.raises(Exception, match=r"(?i)unique|duplicate"):
        shop.execute("INSERT INTO {orders} SELECT * FROM {orders}", name="shop")
