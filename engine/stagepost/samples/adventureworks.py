"""A synthetic SQLite database in the manner of AdventureWorks, and a day's changes to it."""

import re
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from uuid import uuid4

from stagepost.contract.connection import Address
from stagepost.databases.sqlite import SQLite

_LAST_GENERATED_DAY = date(2024, 12, 31)
_VERBS = {"INSERT": "inserted", "UPDATE": "updated", "DELETE": "deleted"}


def ensure_database(folder: Path) -> Path:
    path = folder / "adventureworks.sqlite"
    if not path.exists():
        partial = folder / f"{uuid4().hex}.partial"
        with closing(_open(partial)) as database:
            for statement in ("BEGIN", *_statements("adventureworks.sql"), "COMMIT"):
                database.execute(statement)
        partial.replace(path)
    return path


def advance(folder: Path) -> tuple[date, dict[str, int]]:
    """Returns the day that the database has reached, and how many rows were inserted, updated and deleted."""
    changed = dict.fromkeys(_VERBS.values(), 0)
    with closing(_open(ensure_database(folder))) as database:
        database.execute("BEGIN IMMEDIATE")
        number = database.rows("PRAGMA user_version")[0][0] + 1
        day = _LAST_GENERATED_DAY + timedelta(days=number)
        database.execute(f"CREATE TEMP TABLE today AS SELECT {number} AS day, '{day} 17:00:00' AS stamp")
        for statement in _statements("adventureworks_day.sql"):
            changed[_VERBS[statement.split()[0]]] += database.execute(statement)
        database.execute(f"PRAGMA user_version = {number}")
        database.execute("COMMIT")
    return day, changed


def _open(path: Path) -> SQLite:
    return SQLite(Address("sqlite", str(path)), writable=True)


def _statements(file: str) -> list[str]:
    return re.sub(r"(?m)^--.*", "", Path(__file__).with_name(file).read_text(encoding="utf-8")).split(";")
