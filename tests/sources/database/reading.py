"""Reads a database source as the pipeline would, and gives the rows as Python values."""

from contextlib import closing
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from threading import Event

from stagepost.contract.connection import Connection
from stagepost.contract.model import TableSpec
from stagepost.sources.base import Read
from stagepost.sources.database import open_database

_FROM_TEXT = {
    "bool": lambda text: bool(int(text)),
    "smallint": int,
    "int": int,
    "bigint": int,
    "float": float,
    "decimal": Decimal,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "timestamptz": datetime.fromisoformat,
}


class Batches(list):
    """A sink that keeps what it is given."""

    def land(self, rows, children=None):
        self.append(rows)

    def expect(self, total, detail=""):
        pass


def source_at(url=None, include=(), exclude=(), **parts):
    address = Connection(url=url, **parts).address(Path.cwd())
    return closing(open_database(address, Path.cwd(), include, exclude))


def describe(source, origin=None, *, query=None):
    return source.describe("table", TableSpec.model_validate({"query": query} if query else {"from": origin}))


def read(source, table, sink=None, **request):
    sink = Batches() if sink is None else sink
    defaults = {"columns": tuple(column.name for column in table.columns), "chunksize": 1_000_000, "stop": Event()}
    assert source.read(table, Read(**defaults | request), sink).complete
    return sink


def rows(source, table, **request):
    """A source may send any value as text. Text that is no value of its column's type stays as it is."""
    kinds = {column.name: column.type.kind for column in table.columns}
    return [
        tuple(_value(cell, kinds.get(name)) for name, cell in row.items())
        for batch in read(source, table, **request)
        for row in batch.to_pylist()
    ]


def _value(cell, kind):
    if kind == "decimal" and isinstance(cell, float):
        cell = repr(cell)
    try:
        return _FROM_TEXT[kind](cell) if isinstance(cell, str) and kind in _FROM_TEXT else cell
    except ValueError:
        return cell
