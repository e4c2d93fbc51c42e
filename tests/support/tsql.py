"""For the tests of SQL Server: a fresh database on the developer's server, and ScriptDom's word on all that is sent."""

import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import quote, urlencode

import pytest

from stagepost.contract.connection import Address, Connection
from stagepost.core.errors import StagepostError
from stagepost.core.names import string
from stagepost.databases.mssql import MSSQL
from tests.support import scriptdom
from tests.support.server_fixtures import unavailable
from tests.support.servers import ServerError

ODBC_DRIVER = os.environ.get("STAGEPOST_TEST_MSSQL_DRIVER", "ODBC Driver 18 for SQL Server")
DRIVERS = {"mssql-python": "", "pyodbc": ODBC_DRIVER}
LARGE = 100_000

_parsed: set[str] = set()


def address_of(url: str) -> Address:
    return Connection.model_validate({"url": url}).address(Path())


def url_of(address: Address) -> str:
    options = {"driver": address.driver, "trust_cert": "true" * address.trust_cert, **dict(address.options)}
    login = f"{quote(address.uid, safe='')}:{quote(address.pwd, safe='')}@" if address.uid else ""
    query = urlencode({key: value for key, value in options.items() if value})
    return str(address).replace("://", f"://{login}") + (f"?{query}" if query else "")


def require_driver(driver: str) -> None:
    if driver and driver not in pytest.importorskip("pyodbc", exc_type=ImportError).drivers():
        pytest.skip(f"The ODBC driver '{driver}' is not installed.")


@contextmanager
def fresh_database(server_url: str, driver: str = "") -> Iterator[Address]:
    require_driver(driver)
    server, name = address_of(server_url), f"stagepost_test_{uuid.uuid4().hex[:10]}"
    run(server, f"CREATE DATABASE {name}")
    try:
        with checked_by_scriptdom():
            yield replace(server, database=name, driver=driver)
    finally:
        _end_sessions(server, f"database_id = DB_ID('{name}')")
        run(server, f"DROP DATABASE {name}")


def is_babelfish(address: Address) -> bool:
    return "Babelfish" in run(address, "SELECT @@VERSION")[0][0]


def skip_on_babelfish(address: Address, lack: str) -> None:
    """Each test that calls this is listed in docs/sql-server.md."""
    if is_babelfish(address):
        pytest.skip(f"Babelfish {lack}.")


@contextmanager
def plain_alter_column_on_babelfish(address: Address) -> Iterator[None]:
    """Babelfish takes only a type in ALTER COLUMN. Leaving out the rest lets it run the statements around that one."""
    send, lacks = MSSQL.send, is_babelfish(address)

    def shortened(database: MSSQL, cursor: Any, sql: str, parameters: Sequence[object] = ()) -> None:
        if lacks and " ALTER COLUMN " in sql:
            assert_valid([sql])
            sql = re.sub(r"( COLLATE \w+)?( NOT)? NULL$", "", sql)
        send(database, cursor, sql, parameters)

    with patch.object(MSSQL, "send", shortened):
        yield


def require_scriptdom() -> None:
    try:
        scriptdom.errors("")
    except (scriptdom.ScriptDomError, ServerError, ImportError, OSError) as error:
        unavailable(str(error))


def assert_valid(statements: Iterable[str]) -> None:
    for sql in set(statements) - _parsed:
        assert scriptdom.errors(_with_variables(sql)) == [], sql
        # The statement that is described stands in a literal, where the parser would not look.
        if inner := re.fullmatch(r"EXEC sp_describe_first_result_set N'(.*)'", sql, re.DOTALL):
            assert_valid([inner[1].replace("''", "'")])
        _parsed.add(sql)


def _with_variables(sql: str) -> str:
    """The statement as a driver passes it on, with a variable for each parameter marker."""
    numbers = count(1)
    tokens = r"""--[^\n]*|'[^']*'|"[^"]*"|\[(?:[^\]]|\]\])*\]|\?"""
    return re.sub(tokens, lambda found: f"@P{next(numbers)}" if found[0] == "?" else found[0], sql)


@contextmanager
def checked_by_scriptdom() -> Iterator[list[str]]:
    """Records each statement that this process sends to SQL Server, and at the end has all of them parsed."""
    require_scriptdom()
    sent: list[str] = []
    send = MSSQL.send

    def record(database: MSSQL, cursor: Any, sql: str, parameters: Sequence[object] = ()) -> None:
        # Of the rows of a large load, the first request for each table stands for the rest.
        if len(sql) < LARGE or not any(earlier[:100] == sql[:100] for earlier in sent):
            sent.append(sql)
        send(database, cursor, sql, parameters)

    with patch.object(MSSQL, "send", record):
        yield sent
    assert_valid(sent)


def database_fixture(*, drivers: Mapping[str, str] = DRIVERS) -> Any:
    """A fixture that gives the address of an empty database, once for each driver."""

    @pytest.fixture(params=list(drivers))
    def database(request: pytest.FixtureRequest, mssql_server_url: str) -> Iterator[Address]:
        with fresh_database(mssql_server_url, drivers[request.param]) as address:
            yield address

    return database


def run(address: Address, *statements: str) -> list[tuple[Any, ...]]:
    """Runs a test's own statements on a connection of their own, and returns the rows of the last."""
    with closing(MSSQL(replace(address, kind="mssql", driver=""))) as database:
        return [database.rows(sql) for sql in statements][-1]


@contextmanager
def login(address: Address, password: str, *grants: str) -> Iterator[Address]:
    """A login that may open the database, and do what `grants` allow it."""
    name = f"stagepost_test_{uuid.uuid4().hex[:10]}"
    run(address, f"CREATE LOGIN {name} WITH PASSWORD = {string(password)}")
    try:
        run(address, f"CREATE USER {name} FOR LOGIN {name}", *(f"GRANT {grant} TO {name}" for grant in grants))
        yield replace(address, uid=name, pwd=password)
    finally:
        _end_sessions(address, f"login_name = '{name}'")
        run(address, f"DROP LOGIN {name}")


def _end_sessions(address: Address, condition: str) -> None:
    """A closed session lingers for a moment, and a failed test may have left one open."""
    for _ in range(50):
        sessions = run(
            address, f"SELECT session_id FROM sys.dm_exec_sessions WHERE {condition} AND is_user_process = 1"
        )
        if not sessions:
            return
        for (session,) in sessions:
            with suppress(StagepostError):
                run(address, f"KILL {session}")
        time.sleep(0.05)


def require_sqlite_driver() -> None:
    """The one ODBC driver that CI has, so there its absence is a failure."""
    try:
        import pyodbc
    except ImportError as error:
        unavailable(str(error))
    if "SQLite3" not in pyodbc.drivers():
        unavailable("The ODBC driver 'SQLite3' is not installed.")


def cut_connections(address: Address) -> None:
    """Ends every session in the test's own database."""
    _end_sessions(replace(address, database="master"), f"database_id = DB_ID('{address.database}')")
