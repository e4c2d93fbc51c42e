"""Microsoft's parser checks the T-SQL that we emit as a source and as a target. No server is needed.

The product's own code runs against a stand-in that records each statement and answers just enough to go on.
"""

import re
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, date, datetime, time
from decimal import Decimal
from threading import Event

import pyarrow as pa
import pytest

from stagepost.contract.model import TargetSpec
from stagepost.core import types
from stagepost.core.schema import Column, Layout, Reference
from stagepost.core.shipped import shipped
from stagepost.databases import mssql_load
from stagepost.databases.base import TableName
from stagepost.databases.mssql import MSSQL
from stagepost.pipeline.deploy import definitions
from stagepost.sources.base import Read
from stagepost.targets import base
from stagepost.targets.fit import fit_existing, fit_new
from stagepost.targets.mssql_tables import _link_name
from stagepost.targets.placement import Delivery, Step
from stagepost.targets.registry import open_target
from tests.sources.database.reading import Batches, describe, source_at
from tests.support import tsql
from tests.support.project import Project

URL = "mssql://me:pw@localhost/db"
AWKWARD = "a b\"c]d%e'f?; --"
NATIVE = ["int", "bit", "tinyint", "bigint", "real", "float", "money", "decimal", "date", "time", "datetime"]
NATIVE += ["smalldatetime", "datetime2", "datetimeoffset", "char", "varchar", "nvarchar", "ntext", "xml", "sql_variant"]
NATIVE += ["uniqueidentifier", "binary", "varbinary", "image", "hierarchyid", "geography", "timestamp"]
VALUES = {
    "bool": True,
    "int": -1,
    "float": 1e-300,
    "decimal(9,2)": Decimal("-1.50"),
    "text": "it's\\\n\0 ?",
    "varchar(9)": "東京",
    "date": date(1, 1, 1),
    "time": time(1, 2, 3),
    "timestamp": datetime(2025, 1, 1),
    "timestamptz": datetime(2025, 1, 1, tzinfo=UTC),
    "uuid": "00112233-4455-6677-8899-aabbccddeeff",
    "binary": b"",
}
CATALOGUE = {
    r"^SELECT TABLE_SCHEMA": [("dbo", AWKWARD, "BASE TABLE")],
    r"^SELECT COLUMN_NAME": [(f"{name}{AWKWARD}", name, 9, 9, 7, "YES") for name in NATIVE],
    r"^SELECT name, collation_name": [
        (f"{name}{AWKWARD}", "Latin1_General_CI_AS" * ("char" in name), 1252, name == "int", 0) for name in NATIVE
    ],
    r"^SELECT COL_NAME": [(f"int{AWKWARD}",)],
    r"^EXEC sp_describe": [(0, 1, "n", 1, 56, "int", 4, 10, 0)],
    r"^SELECT MIN\(": [(1, 10**6)],
    r"SELECT COUNT_BIG\(\*\), SUM": [(0, None)],
    r"^SELECT 1 FROM sys.databases|MIN_ACTIVE|AS both_sides": [(1,)],
    r"^SELECT OBJECT_NAME\(constraint": [(_link_name("other", ["k"], False), "other", "k", "k")],
}
EMPTY_TARGET = {r"^SELECT (MAX|SCHEMA_ID)": [(None,)], r"^SELECT COUNT|ROWCOUNT_BIG|sp_getapplock": [(0,)]}


class Recorder(list):
    answers = EMPTY_TARGET

    def matching(self, pattern):
        return [sql for sql in self if re.search(pattern, sql)]


@pytest.fixture
def sent(monkeypatch):
    tsql.require_scriptdom()
    recorded, arrived = Recorder(), {}

    def rows(database, sql):
        recorded.append(sql)
        if sql.startswith("SELECT COUNT_BIG(*) FROM"):
            return [(arrived.pop(sql.partition("FROM ")[2]),)]
        return next((answer for pattern, answer in recorded.answers.items() if re.search(pattern, sql)), [])

    @contextmanager
    def stream(database, sql, names):
        recorded.append(sql)
        yield lambda size: pa.table({})

    def load(database, side, batches, insert=mssql_load.insert):
        batches = list(batches)
        arrived[side] = sum(batch.num_rows for batch in batches)
        insert(database, side, batches)

    monkeypatch.setattr(MSSQL, "connect", lambda database: pytest.fail("Nothing here may connect."))
    monkeypatch.setattr(MSSQL, "rows", rows)
    monkeypatch.setattr(MSSQL, "execute", lambda database, sql: recorded.append(sql) or 1)
    monkeypatch.setattr(MSSQL, "stream", stream)
    monkeypatch.setattr(mssql_load, "insert", load)
    monkeypatch.setattr(mssql_load, "bulk_copy", load)
    monkeypatch.setattr(base, "check_count", lambda step, matched: None)
    yield recorded
    tsql.assert_valid(recorded)


def test_the_check_fails_on_a_statement_of_another_dialect(sent):
    for sql in ("SELECT a FROM t LIMIT 1", "EXEC sp_describe_first_result_set N'SELECT ''a'' FROM'"):
        with pytest.raises(AssertionError):
            tsql.assert_valid([sql])


def test_what_a_source_sends_is_valid(sent):
    sent.answers = CATALOGUE
    with source_at(URL, include=("*",)) as source:
        MSSQL(source.address).set_up()
        table = describe(source, next(iter(source.find_tables({}).values())).from_)
        names = tuple(column.name for column in table.columns)
        source.fingerprint(table, names)
        source.read(table, Read(names, 10, Event(), marked=names), Batches())
        by_kind = {text.partition("(")[0]: value for text, value in VALUES.items()}
        for column in table.columns:
            value = by_kind.get(column.type.kind, 1)
            request = Read(names[:1], 10, Event(), column.name, value, value, {column.name: [value, None]})
            source.read(table, request, Batches())
        query = describe(source, query="WITH c AS (SELECT 1 AS n) SELECT n FROM c ORDER BY n OPTION (MAXDOP 1) -- end")
        source.fingerprint(query, ("n",))
        source.read(query, Read(("n",), 10, Event(), "n", 1), Batches())
    for expected in ("SNAPSHOT", "MIN_ACTIVE_ROWVERSION", "HASHBYTES", "SQL_VARIANT", "<= 500000", "^WITH c"):
        assert sent.matching(expected)


@pytest.mark.parametrize("bulk", [True, False])
def test_what_a_first_run_and_a_dry_run_send_is_valid(sent, tmp_path, bulk):
    project = Project(tmp_path, {"url": URL, "schema": AWKWARD, "bulk": bulk})
    project.source("CREATE TABLE t (k TEXT PRIMARY KEY, at TIMESTAMP); INSERT INTO t VALUES ('a', '2025-01-01')")
    tables = {load: {"from": "t", "load": load} for load in ("truncate", "append", "upsert")}
    tables[AWKWARD] = {"from": "t", "cursor": "at", "columns": {"k": {"references": "upsert"}, "at": {}}}
    project.contract(tables, orchestration={"url": URL, "schema": "runs"} if bulk else None)
    project.ingest()
    sent += definitions(project.load())
    for expected in ("CREATE SCHEMA", "CREATE UNIQUE INDEX .* WHERE", "FOREIGN KEY", "entity_params", "TABLOCKX"):
        assert sent.matching(expected)
    assert bool(sent.matching("CREATE TABLE #")) != bulk


def deliver(target, placement):
    def step(action, values, match):
        def read(expressions):
            cells = [VALUES.get(str(placed.held.type), 0) for placed in dict.fromkeys(values + match)]
            yield pa.record_batch([[cell, None] for cell in cells], names=[f"c{n}" for n in range(len(cells))])

        return Step(placement, action, values, match, placement.placed("current_record"), 2, read)

    every = placement.columns
    steps = (step("delete", (), every), step("update", every, every), step("insert", every, ()))
    with target.pool.lend() as database:
        target.deliver(database, Delivery((placement,), steps, True, False, nullcontext, nullcontext))


def test_what_changes_and_alters_tables_is_valid(sent, tmp_path):
    sent.answers = CATALOGUE | EMPTY_TARGET
    target = open_target(TargetSpec(url=URL), tmp_path)
    columns = tuple(Column(f"{kind}{AWKWARD}", types.Type.parse(kind)) for kind in VALUES)
    key = (f"text{AWKWARD}", f"binary{AWKWARD}")
    layout = Layout(AWKWARD, columns, key, "incremental", (Reference(key[:1], "parent", ("k",)),))
    with target.pool.lend() as database:
        existing = target.describe(database, [layout])[AWKWARD]
    for ours in (fit_new(target, layout), fit_new(target, replace(layout, parent="parent"))):
        sent += target.create_table(ours) + target.create_indexes(ours) + target.add_column(ours, ours.columns[0])
        as_text = [replace(placed, held=ours.placed(key[0]).held) for placed in ours.columns]
        sent += target.alter_columns(ours, as_text, existing) + target.alter_columns(
            ours, as_text, replace(existing, key=())
        )
        deliver(target, ours)
    theirs = Layout(AWKWARD, tuple(replace(column, native="") for column in existing.columns), load="upsert")
    deliver(target, fit_existing(target, theirs, replace(existing, name=TableName("dbo", AWKWARD))))
    for expected in (
        "IDENTITY_INSERT",
        "AS hierarchyid",
        "stagepost_float",
        "DROP CONSTRAINT",
        "CASCADE",
        r"NCHAR\(0\)",
    ):
        assert sent.matching(expected)
    rendered = {statement.file for statement in target.statements[AWKWARD]}
    assert rendered >= {f"publish/mssql/{file.name}" for file in (shipped("sql") / "publish" / "mssql").iterdir()}
