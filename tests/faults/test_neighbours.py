"""Other programs write to the source, and read from the target, while runs go on."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from random import Random
from threading import Event

import pytest

from stagepost.pipeline.ingest import ingest
from stagepost.pipeline.restore import restore
from stagepost.pipeline.verify import verify
from stagepost.targets.registry import open_target
from tests.faults.processes import run_apart
from tests.faults.story import succeeded
from tests.support.soak import SEED, SOAK

ROUNDS = 10 if SOAK else 2
ROWS = 2000


@contextmanager
def throughout(action):
    """Repeats `action` on another thread, and yields the list of what it returned."""
    done, seen = Event(), []

    def repeat():
        while not done.wait(0.005):
            seen.append(action())

    with ThreadPoolExecutor(1) as thread:
        repeating = thread.submit(repeat)
        try:
            yield seen
        finally:
            done.set()
            repeating.result()


@pytest.fixture(params=["sqlite", "mysql"])
def source(request, project):
    """The URL of a source, and a function that runs a statement on it."""
    if request.param == "sqlite":
        project.source("PRAGMA journal_mode = WAL")
        yield "sqlite:///source.sqlite", project.source
        return
    url = request.getfixturevalue("mysql_url")
    with request.getfixturevalue("mysql_server").connect(url.rpartition("/")[2]) as connection:
        yield url, connection.cursor().execute


def test_a_source_that_changes_throughout_is_matched_by_the_first_quiet_run(project, source):
    url, execute = source
    random, ticks, rows = Random(SEED), count(ROWS), {n: n for n in range(0, ROWS, 2)}
    execute("CREATE TABLE item (id INT PRIMARY KEY, at INT)")
    execute(f"INSERT INTO item VALUES {', '.join(map(str, rows.items()))}")
    project.contract({"item": {"cursor": "at", "chunksize": 300}}, source={"url": url})

    def write():
        # The rows whose key is a multiple of ten are left alone.
        key, tick, chance = random.randrange(ROWS // 10) * 10 + random.randint(1, 9), next(ticks), random.random()
        if chance < 0.25:
            rows.pop(key, None)
            execute(f"DELETE FROM item WHERE id = {key}")
        else:
            rows[key] = tick if chance < 0.8 else -tick  # a late row, behind the cursor
            execute(f"REPLACE INTO item VALUES ({key}, {rows[key]})")

    with throughout(write) as writes:
        for _ in range(ROUNDS + 1):
            succeeded(project, run_apart(project, ingest)[0])
    assert len(writes) > ROUNDS
    project.ingest()
    assert project.rows("SELECT id, at FROM item WHERE current_record ORDER BY id") == sorted(rows.items())
    assert project.rows("SELECT id FROM item WHERE id % 10 = 0 AND NOT current_record") == []
    assert project.rows("SELECT id FROM item GROUP BY id, at HAVING count(*) > 1") == []
    succeeded(project, project.run(partial(verify, source=True)))


@pytest.mark.parametrize("kind", ["sqlite", "mysql"])
def test_a_reader_sees_a_table_before_a_batch_or_after_it(new_project, kind):
    project = new_project(kind)
    project.source("CREATE TABLE item (id INT PRIMARY KEY, day INT)")
    project.source("INSERT INTO item VALUES (?, 0)", [(n,) for n in range(ROWS)])
    project.contract({load: {"from": "item", "load": load} for load in ("incremental", "upsert", "truncate")})
    project.ingest()
    summary = "SELECT count(*), count(DISTINCT id), min(day), max(day) FROM"
    queries = [f"{summary} {rows}" for rows in ("`incremental` WHERE current_record", "`upsert`", "`truncate`")]
    contract = project.load()
    with (
        closing(open_target(contract.spec.target, contract.project)) as target,
        target.pool.lend() as reader,
        throughout(lambda: [reader.rows(query)[0] for query in queries]) as seen,
    ):
        for day in range(1, ROUNDS):
            project.source(f"UPDATE item SET day = {day}")
            succeeded(project, run_apart(project, ingest)[0])
        succeeded(project, run_apart(project, partial(restore, run_id=1))[0])
    assert {row for rows in seen for row in rows} == {(ROWS, ROWS, day, day) for day in range(ROUNDS)}
