"""A pytest plugin: real servers, each started on first use, and a fresh database on them for each test."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import NoReturn

import pytest

from tests.support import servers
from tests.support.servers import Server, ServerError


def unavailable(reason: str) -> NoReturn:
    """Skip the test, except in CI, where a skip would pass for a success."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def _started(launch: Callable[[], AbstractContextManager[Server]]) -> Iterator[Server]:
    with ExitStack() as stack:
        try:
            server = stack.enter_context(launch())
        except (ServerError, ImportError, OSError) as error:
            unavailable(str(error))
        yield server


def _fresh_database(server: Server) -> Iterator[str]:
    with server.database(f"test_{uuid.uuid4().hex[:12]}") as url:
        yield url


@pytest.fixture(scope="session")
def mysql_server() -> Iterator[Server]:
    yield from _started(servers.mysql)


@pytest.fixture(scope="session")
def mariadb_server() -> Iterator[Server]:
    yield from _started(servers.mariadb)


@pytest.fixture(scope="session")
def postgresql_server() -> Iterator[Server]:
    yield from _started(servers.postgresql)


@pytest.fixture(scope="session")
def mssql_server_url() -> str:
    """A T-SQL server that the developer supplies, since conda-forge has none."""
    url = os.environ.get("STAGEPOST_TEST_MSSQL_URL")
    if not url:
        pytest.skip("Set STAGEPOST_TEST_MSSQL_URL to run this against a SQL Server.")
    return url


@pytest.fixture
def mysql_url(mysql_server: Server) -> Iterator[str]:
    yield from _fresh_database(mysql_server)


@pytest.fixture
def mariadb_url(mariadb_server: Server) -> Iterator[str]:
    yield from _fresh_database(mariadb_server)


@pytest.fixture
def postgresql_url(postgresql_server: Server) -> Iterator[str]:
    yield from _fresh_database(postgresql_server)
