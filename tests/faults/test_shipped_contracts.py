"""The commands that prove and undo, on files with foreign keys and on API items with child tables."""

import shutil
from collections import Counter
from copy import deepcopy
from datetime import timedelta
from functools import partial

import pytest

from stagepost.core.shipped import shipped
from stagepost.pipeline.deploy import deploy
from stagepost.pipeline.plan import plan
from stagepost.pipeline.prune import prune
from stagepost.pipeline.replay import replay
from stagepost.pipeline.republish import republish
from stagepost.pipeline.restore import restore
from stagepost.pipeline.verify import verify
from stagepost.samples import pure
from tests.faults.api import serving
from tests.faults.story import succeeded
from tests.support.project import counts
from tests.support.soak import shortened, soak_only

CUSTOMERS = "customer_id,name,email,country,created_at\n1,ann,a@x.org,UK,1/2/2025\n2,bo,b@x.org,DE,2/2/2025\n"
PRODUCTS = "product_id,name,category,price\n1,kite,toys,2.50\n2,gift,toys,0\n"
ORDERS = "order_id,customer_id,product_id,quantity,order_date\n1,1,1,1,2026-01-01\n2,2,2,1,2026-01-02\n"


def changes(tables):
    return {name: (table.inserted, table.updated, table.deleted) for name, table in tables.items()}


def prove_mend_and_take_over(project, tables, contents, damage):
    """Each of these commands must leave the target's `contents` as they are now. `tables` has parents first."""
    before = contents()

    def run(job):
        result = succeeded(project, project.run(job))
        assert contents() == before
        return result.tables

    project.execute(*damage)
    assert contents() != before and not project.run(verify).ok
    run(partial(verify, repair=True))
    project.execute(*(f"DROP TABLE {{{table}}}" for table in reversed(tables)))
    run(republish)
    run(partial(prune, keep=timedelta(0)))
    run(verify)
    # With no record of an owner, the tables look like another tool's.
    shutil.rmtree(project.folder / "staging")
    project.execute("DELETE FROM {stagepost_tables}")
    run(partial(deploy, adopt=True))
    run(verify)


@soak_only
def test_the_shop_is_planned_replayed_restored_mended_and_adopted_on_mysql(new_project, monkeypatch):
    project, tables = new_project("mysql"), ("customers", "products", "orders")
    monkeypatch.setenv("SHOP_DATA", "data")
    monkeypatch.setenv("SHOP_URL", project.target["url"])
    contract = (shipped("contracts") / "shop.yaml").read_text(encoding="utf-8")

    def write(*texts):
        for table, text in zip(tables, texts, strict=True):
            project.write(f"data/{table}.csv", text)

    def contents():
        return [sorted(project.rows(f"SELECT * FROM {{{table}}}")) for table in tables]

    project.write("contracts/job.yaml", contract)
    write(CUSTOMERS, PRODUCTS, ORDERS)
    planned = project.run(plan).tables
    assert (
        changes(planned)
        == changes(project.ingest())
        == dict(zip(tables, [(2, 0, 0), (1, 0, 0), (1, 0, 0)], strict=True))
    )
    first = contents()

    shutil.rmtree(project.folder / "data")
    project.write("contracts/job.yaml", contract.replace("price > 0", "price >= 0"))
    replayed = succeeded(project, project.run(replay))
    assert list(changes(replayed.tables).values()) == [(0, 0, 0), (1, 0, 0), (1, 0, 0)]
    mended = contents()

    write(CUSTOMERS.replace("ann", "anna") + "3,cy,c@x.org,UK,3/2/2025\n", PRODUCTS, ORDERS + "3,3,1,1,2026-01-03\n")
    project.ingest()
    succeeded(project, project.run(partial(restore, run_id=1)))
    assert contents() == first
    succeeded(project, project.run(partial(restore, run_id=replayed.run_id)))
    assert contents() == mended
    succeeded(project, project.run(replay))
    assert contents() == mended

    damage = ["SET foreign_key_checks = 0", "DELETE FROM {customers} LIMIT 1", "UPDATE {orders} SET quantity = 9"]
    prove_mend_and_take_over(project, tables, contents, damage)
    write(CUSTOMERS, PRODUCTS, ORDERS)
    assert set(changes(project.ingest()).values()) == {(0, 0, 0)}
    assert contents() == mended


PURE = [("sqlite", "upsert"), ("mysql", "incremental"), ("sqlite", "incremental"), ("mysql", "upsert")]


@pytest.mark.parametrize(("kind", "load"), shortened(1, PURE))
def test_api_items_are_planned_replayed_restored_mended_and_adopted_with_their_children(new_project, kind, load):
    project, items = new_project(kind), deepcopy(pure.items("data-sets")[:6])
    for at, item in enumerate(items):
        item["keywords"] = [f"word {at}", "shared"]

    def contract(**rules):
        source = {"base_url": api.url, "openapi": str(pure.SPEC), "api_key": "unchecked", "rps": 0, "retry_max": 0}
        project.contract({"sets": {"from": "/data-sets", "load": load, "rules": rules}}, source=source)

    def contents():
        return [Counter(project.rows(f"SELECT * FROM {{{table}}}")) for table in tables]

    def keywords():
        joint = "AND item.ingest_datetime = word.ingest_datetime AND item.current_record" * (load == "incremental")
        rows = f"{{sets}} AS item JOIN {{sets__keywords}} AS word ON word.sets_uuid = item.uuid {joint}"
        return sorted(word for (word,) in project.rows(f"SELECT word.value FROM {rows} WHERE word.value <> 'shared'"))

    with serving(items) as api:
        contract(not_the_first=f"pure_id <> {items[0]['pureId']}")
        assert counts(project.run(plan).tables["sets"]) == counts(project.run().tables["sets"]) == (6, 1, 5, 0, 0, 0)
        items[1]["keywords"] = ["changed"]
        del items[2]
        assert counts(project.run().tables["sets"]) == (5, 1, 0, 1, 3, int(load == "incremental"))
        tables = [
            name
            for (name,) in project.staged(
                "SELECT unnest(json_extract_string(arg_max(state, batch), '$.layouts[*].name')) FROM meta.batches"
            )
        ]

        api.requests.clear()
        contract()
        replayed = succeeded(project, project.run(replay))
        assert (changes(replayed.tables), api.requests) == ({"sets": (1, 0, 0)}, [])
        mended = sorted(["changed", *(f"word {at}" for at in (0, 3, 4, 5)), *["word 2"] * (load == "upsert")])
        assert keywords() == mended

        succeeded(project, project.run(partial(restore, run_id=1)))
        assert keywords() == [f"word {at}" for at in range(1, 6)]
        succeeded(project, project.run(partial(restore, run_id=replayed.run_id)))
        assert keywords() == mended

        prove_mend_and_take_over(project, tables, contents, ["DELETE FROM {sets__keywords} WHERE value = 'changed'"])
        assert changes(project.ingest()) == {"sets": (0, 0, 0)}
        items[0]["keywords"] = ["word 0", "zeal"]
        assert changes(project.ingest()) == {"sets": (0, 1, 0)}
        assert keywords() == [*mended, "zeal"]
        succeeded(project, project.run(partial(prune, keep=timedelta(0), history=True)))
        assert keywords() == [*mended, "zeal"]
        succeeded(project, project.run(verify))
