"""Reads in parts, each through pickle as a worker would get it."""

import pickle
import sqlite3
from contextlib import closing
from threading import Event

import pytest

from stagepost.sources.base import Read
from stagepost.sources.database import base
from tests.sources.database.reading import Batches, describe, source_at


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(base, "KEYS_WORTH_A_PART", 2)


def ids_by_part(source, between=lambda: None):
    table, request, found = describe(source, "things"), Read(("id",), 3, Event()), []
    with source.split(table, request, 3) as split:
        for part in split.parts:
            pickle.loads(pickle.dumps(part))(request, batches := Batches())
            found.append([value for batch in batches for value in batch["id"].to_pylist()])
            between()
    return found


@pytest.mark.parametrize(
    ("ids", "parts"), [([], 1), ([5], 1), (range(-7, 30), 3), ([-(2**63), -1, 0, 1, 2**63 - 1], 3), ([0, 1, 900], 3)]
)
def test_the_parts_hold_each_row_once_and_in_order(project, ids, parts):
    project.source("CREATE TABLE things (id INTEGER PRIMARY KEY)")
    project.source("INSERT INTO things VALUES (?)", [(one,) for one in ids])
    with source_at(f"sqlite:///{project.folder / 'source.sqlite'}") as source:
        found = ids_by_part(source)
    assert len(found) == parts
    assert [one for part in found for one in part] == list(ids)


def test_null_falls_in_the_first_share_alone():
    shares = [base.Share("id", low, high, nullable=True) for low, high in ((None, 1), (1, 2), (2, None))]
    with closing(sqlite3.connect(":memory:")) as connection:
        values = "WITH things(id) AS (VALUES (NULL), (0), (1), (2)) SELECT id FROM things WHERE "
        found = [connection.execute(values + share.condition).fetchall() for share in shares]
    assert found == [[(None,), (0,)], [(1,)], [(2,)]]


def test_postgresql_parts_all_read_the_same_moment(postgresql_server, postgresql_url):
    with (
        closing(postgresql_server.connect(postgresql_url.rpartition("/")[2])) as connection,
        source_at(postgresql_url) as source,
    ):
        connection.execute("CREATE TABLE things (id int PRIMARY KEY); INSERT INTO things SELECT generate_series(1, 9)")
        found = ids_by_part(source, lambda: connection.execute("UPDATE things SET id = id + 100"))
    assert found == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
