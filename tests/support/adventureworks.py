"""The real AdventureWorks, from the shared data, as a SQLite database with its declared types and keys."""

import json
import sqlite3
from contextlib import closing
from datetime import date, time
from decimal import Decimal

import pyarrow.parquet as pq

from tests.support.project import SHARED_DATA

FOLDER = SHARED_DATA / "adventureworks"


def write_database(path):
    """Returns the names of its tables."""
    schema = json.loads((FOLDER / "schema.json").read_text(encoding="utf-8"))["tables"]
    names = [name for name in schema if (FOLDER / f"{name}.parquet").exists()]
    with closing(sqlite3.connect(path)) as database, database:
        for name in [*names, "Person.Password"]:
            table = schema[name]
            columns = ", ".join(f"[{one['name']}] {one['type'].replace('(max)', '')}" for one in table["columns"])
            database.execute(f"CREATE TABLE [{name}] ({columns}, PRIMARY KEY ({', '.join(table['primary_key'])}))")
            if name in names:
                rows = pq.read_table(FOLDER / f"{name}.parquet", columns=[one["name"] for one in table["columns"]])
                cells = (
                    [str(cell) if isinstance(cell, date | time | Decimal) else cell for cell in column.to_pylist()]
                    for column in rows
                )
                database.executemany(
                    f"INSERT INTO [{name}] VALUES ({', '.join('?' * rows.num_columns)})", zip(*cells, strict=True)
                )
    return names
