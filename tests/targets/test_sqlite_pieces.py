"""Rows that go into SQLite several to a statement arrive as they would one by one."""

from random import Random

import pytest

from stagepost.pipeline.verify import verify
from stagepost.staging import workspace
from stagepost.targets import sqlite_pieces
from tests.support.soak import shortened

EXACT = "12345678901234567890.5"


def cell(random, *values):
    return random.choice([None, *values])


@pytest.mark.parametrize("count", shortened(1, [2600, 1024, 1031]))
@pytest.mark.parametrize("extra_columns", [0, 40, 100])
def test_every_cell_keeps_its_row(project, monkeypatch, count, extra_columns):
    monkeypatch.setattr(workspace, "STREAMED_ROWS", 1027)
    monkeypatch.setattr(sqlite_pieces, "WIDEST_ROW_BYTES", 10_000)
    random, others = Random(count), [f"c{number}" for number in range(extra_columns)]
    rows = [
        (
            at,
            cell(random, "", f"é'?1 {at}"),
            cell(random, EXACT, at + 0.5),
            cell(random, b"", bytes([at % 256])),
            *tuple(cell(random, at + number) for number in range(extra_columns)),
        )
        for at in range(count)
    ]
    project.source(
        f"CREATE TABLE t (id INTEGER PRIMARY KEY, {', '.join(['v TEXT, d, b BLOB', *map('{} INT'.format, others)])})"
    )
    project.source(f"INSERT INTO t VALUES ({', '.join('?' * len(rows[0]))})", rows)
    project.contract({"t": {"columns": {"d": {"type": "decimal(30,1)"}}, "other_columns": "keep"}})
    project.ingest()
    assert project.rows(f"SELECT {', '.join(['id, v, b', *others])} FROM t ORDER BY id") == [
        row[:2] + row[3:] for row in rows
    ]
    assert project.rows("SELECT CAST(d AS TEXT) FROM t ORDER BY id") == [(row[2] and str(row[2]),) for row in rows]
    assert project.rows("SELECT count(DISTINCT ingest_datetime), sum(current_record) FROM t") == [(1, count)]
    assert project.run(verify).ok


def test_a_row_that_is_refused_in_the_middle_of_a_statement_takes_the_whole_batch_back(project):
    project.source("CREATE TABLE t (id INTEGER PRIMARY KEY, v INT); INSERT INTO t VALUES (0, 1501)")
    project.contract({"t": {}})
    project.ingest()
    project.execute("CREATE UNIQUE INDEX theirs ON t (v)")
    project.source("INSERT INTO t VALUES (?, ?)", [(at, at) for at in range(1, 2000)])
    assert "refused the batch" in project.run().tables["t"].error
    assert project.rows("SELECT id, v FROM t") == [(0, 1501)]
