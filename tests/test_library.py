import _thread
import asyncio
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from threading import Thread, Timer
from uuid import UUID

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import stagepost
from stagepost.sources.frames import spool
from tests.support.project import counts

ROWS = [{"id": 1, "name": "Łódź"}, {"id": 2, "name": None}]
ENDLESS = "SELECT sum(a.range * b.range) AS n FROM range(100000000) AS a, range(100000000) AS b"


@pytest.fixture
def load(project):
    project.contract({"t": {"key": "id"}}, source={})
    return lambda rows, **options: stagepost.ingest("job", project=project.folder, sources={"t": rows}, **options)


@pytest.fixture
def items(project):
    project.source("CREATE TABLE items (id INT PRIMARY KEY, qty INT); INSERT INTO items VALUES (1, 5), (2, 6)")
    project.contract()
    return project


def held(project, select="FROM t ORDER BY id"):
    return stagepost.query("job", select, project=project.folder)


def test_importing_the_package_imports_no_library():
    script = "import sys, stagepost; print({'duckdb', 'pyarrow', 'pydantic', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], encoding="utf-8") == "set()\n"


def test_it_is_silent_and_leaves_signals_alone_on_any_thread_and_in_an_event_loop(items, capfd):
    async def in_a_notebook():
        return stagepost.ingest("job", project=str(items.folder), tables="items", parent_id=4)

    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    assert counts(asyncio.run(in_a_notebook()).tables["items"]) == (2, 0, 2, 0, 0, 0)
    with ThreadPoolExecutor() as threads:
        assert isinstance(threads.submit(stagepost.ingest, "job", project=items.folder).result(), stagepost.RunResult)
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers
    assert capfd.readouterr() == ("", "")
    stagepost.ingest("job", project=items.folder, progress=True)
    assert "items: succeeded" in capfd.readouterr().err


def test_each_job_has_a_function(items):
    here = {"project": items.folder}
    assert stagepost.deploy("job", **here).ok
    assert stagepost.plan("job", **here).tables["items"].inserted == 2
    first = stagepost.ingest("job", **here)
    items.source("UPDATE items SET qty = 0")
    assert not stagepost.verify("job", source=True, **here).ok
    stagepost.ingest("job", **here)
    assert stagepost.restore("job", run=first.run_id, **here).ok
    assert stagepost.replay("job", **here).ok
    assert stagepost.prune("job", keep="1d", **here).ok
    assert stagepost.verify("job", **here).ok
    assert stagepost.status("job", max_age="1h", **here).ok
    assert "items" in stagepost.write_report("job", **here).read_text(encoding="utf-8")
    assert stagepost.publish("job", to="sqlite:///copy.sqlite", **here).ok
    with closing(sqlite3.connect(items.folder / "copy.sqlite")) as copy:
        assert copy.execute("SELECT sum(qty) FROM items WHERE current_record").fetchall() == [(11,)]


def test_a_wrong_call_raises(items):
    with pytest.raises(TypeError, match="'table'"):
        stagepost.ingest("job", project=items.folder, table="items")
    for wrong in ({"tables": []}, {"tables": ["nope"]}, {"parent_id": "1); --"}):
        with pytest.raises(stagepost.ContractError):
            stagepost.ingest("job", project=items.folder, **wrong)


def test_keyboard_interrupt_stops_a_run_and_a_query_cleanly(items):
    def interrupt_once_loaded():
        while not any("items: {" in log.read_text("utf-8") for log in items.folder.glob("output/logs/*")):
            time.sleep(0.05)
        time.sleep(0.3)
        _thread.interrupt_main()

    model = items.write("sql/models/job/slow.sql", ENDLESS)
    Thread(target=interrupt_once_loaded, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        stagepost.ingest("job", project=items.folder)
    assert items.rows("SELECT run_status FROM {run_history}") == [("failed",)]
    with pytest.raises(KeyboardInterrupt):
        Timer(0.5, _thread.interrupt_main).start()
        held(items, ENDLESS)
    model.unlink()
    assert counts(items.ingest()["items"]) == (2, 0, 0, 0, 2, 0)


@pytest.mark.parametrize(
    "make",
    [
        pl.DataFrame,
        lambda rows: pl.LazyFrame(rows).with_columns(pl.col("name").cast(pl.Categorical)),
        lambda rows: pa.Table.from_pylist(rows).to_reader(1),
        lambda rows: (pl.DataFrame([row]) for row in rows),
        lambda rows: (row for row in rows),
    ],
)
def test_frames_streams_and_dicts_load_alike(project, load, make):
    assert load(make(ROWS)).ok
    assert project.rows("SELECT id, name FROM {t} ORDER BY 1") == [(1, "Łódź"), (2, None)]


def test_given_rows_stand_beside_the_tables_of_the_source_and_feed_models(items):
    items.write("sql/models/job/both.sql", "SELECT sum(qty * rate) AS total FROM items JOIN rates USING (id)")
    result = stagepost.ingest("job", project=items.folder, sources={"rates": [{"id": 1, "rate": 3}]})
    assert (result.ok, items.rows("SELECT total FROM {both}")) == (True, [(15,)])


def test_real_rows_are_not_mixed_with_the_sample(project):
    project.contract({"a": {}, "b": {}}, source={"path": "sample://shop"})
    with pytest.raises(stagepost.ContractError, match="never mix"):
        stagepost.ingest("job", project=project.folder, sources={"a": ROWS})
    assert stagepost.ingest("job", project=project.folder, sources={"a": ROWS, "b": ROWS}).ok
    assert project.staged("SELECT sample FROM meta.store") == [(False,)]


@pytest.mark.parametrize("at_a_time", [1, 100])
def test_later_dicts_may_add_keys_and_change_types(project, load, monkeypatch, at_a_time):
    monkeypatch.setattr(spool, "DICTS_AT_A_TIME", at_a_time)
    monkeypatch.setattr(spool, "HELD_BYTES", 0)
    noon, guid = datetime(2026, 1, 2, 12), UUID(int=255)
    columns = {
        "word": ((4, "four"), ["4", "four"]),
        "fraction": ((4, 2.5), [4.0, 2.5]),
        "truth": ((1.5, True), ["1.5", "true"]),
        "moment": ((date(2026, 1, 1), noon), [datetime(2026, 1, 1), noon]),
        "money": ((7, Decimal("0.125")), [7, Decimal("0.125")]),
        "huge": ((1, 10**30 + 1), [1, 10**30 + 1]),
        "nested": (({"a": [1]}, [Decimal("1.10")]), ['{"a": [1]}', '["1.10"]']),
        "zoned": ((None, noon.replace(tzinfo=UTC)), [None, noon.replace(tzinfo=UTC)]),
        "guid": ((None, guid), [None, str(guid)]),
        "bytes": (("é", b"\xff"), ["é".encode(), b"\xff"]),
    }
    rows = ({"id": at} | {name: v[at] for name, (v, _) in columns.items() if v[at] is not None} for at in (0, 1))
    assert load(rows).reason is None
    assert held(project).drop("id").to_dict(as_series=False) == {name: kept for name, (_, kept) in columns.items()}


def test_a_value_that_its_column_cannot_hold_is_rejected_with_its_text(project, load):
    assert load([{"id": 1, "n": 0.5}, {"id": 2, "n": 2**53 + 1}]).tables["t"].failures == {"invalid_n": 1}
    assert held(project, "SELECT n FROM rejects.t").rows() == [(str(2**53 + 1),)]


def test_a_column_keeps_its_type_through_a_run_in_which_it_is_empty(project, load):
    load([{"id": 1, "n": 5}])
    assert load([{"id": 2, "n": None, "new": "x"}]).ok
    assert held(project).rows() == [(1, 5, None), (2, None, "x")]


def test_dicts_can_be_replayed_under_a_mended_rule(project, load):
    project.contract({"t": {"key": "id", "rules": {"large": "id < 2"}}}, source={})
    assert load(ROWS).tables["t"].rejected == 1
    project.contract({"t": {"key": "id"}}, source={})
    assert stagepost.replay("job", project=project.folder).reason is None
    assert held(project).rows(named=True) == ROWS


def test_a_generator_may_use_its_threads_cursor_and_yield_one_dict_again_and_again(project, load):
    def rows(connection):
        row = {"seen": []}
        for (row["id"],) in connection.execute("SELECT 1 UNION SELECT 2"):
            row["seen"].append(row["id"])
            yield row

    with closing(sqlite3.connect(":memory:")) as connection:
        load(rows(connection))
    assert held(project, "SELECT id, seen FROM t ORDER BY id").rows() == [(1, "[1]"), (2, "[1, 2]")]


def test_a_used_or_failing_stream_never_passes_for_the_table(project, load):
    def failing():
        yield ROWS[0]
        raise ConnectionError

    project.contract({"t": {"key": "id", "load": "truncate"}}, source={})
    generator, begun, reader = (row for row in ROWS), (row for row in ROWS), pa.Table.from_pylist(ROWS).to_reader()
    next(begun)
    assert load(generator).ok and load(reader).ok
    for used in (generator, begun, (row for row in generator), reader, iter([])):
        with pytest.raises(stagepost.ContractError, match="read already"):
            load(used, force=True)
    with pytest.raises(ConnectionError):
        load(failing(), force=True)
    assert project.rows("SELECT count(*) FROM {t}") == [(2,)]
    assert load(pl.DataFrame(ROWS).clear(), force=True).tables["t"].deleted == 2


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"id": [1]}, "is a dict"),
        ([{"id": 1}, (2,)], "row 2 is a tuple"),
        ([{"id": 1, 5: 1}], "the key 5 is not text"),
        ([{"id": object()}], "column 'id': .*cannot be stored"),
        (pl.Series("id", [1]), "not a table"),
        ([{"id": [{1}]}], "a set cannot be stored"),
        (pl.DataFrame({"id": pl.Series([object()], dtype=pl.Object)}), "Python objects"),
    ],
)
def test_what_is_not_rows_is_refused_with_the_reason(load, rows, message):
    with pytest.raises(stagepost.ContractError, match=message):
        load(rows)


def test_a_number_with_more_digits_than_its_arrow_type_says_is_rejected(project):
    project.contract({"t": {}}, source={})
    rows = duckdb.sql(f"SELECT unnest([1, {2**127 - 1}]::HUGEINT[]) AS h")
    table = stagepost.ingest("job", project=project.folder, sources={"t": rows}).tables["t"]
    assert (table.inserted, table.failures) == (1, {"invalid_h": 1})
    assert project.staged("SELECT h FROM rejects.t") == [(str(2**127 - 1),)]
