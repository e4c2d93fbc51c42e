"""The test tools themselves: a checker that accepted anything would make every test that uses it pass."""

import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest

from tests.support import scriptdom, servers
from tests.support.server_fixtures import unavailable
from tests.support.servers import Server, ServerError

PRODUCTS = ["mysql", "mariadb", "postgresql"]


def rows(connection: Any, *statements: str) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
        return list(cursor.fetchall())


@pytest.fixture(scope="module")
def parser() -> None:
    try:
        scriptdom.errors("")
    except (scriptdom.ScriptDomError, ServerError, ImportError, OSError) as error:
        unavailable(str(error))


@pytest.fixture(params=PRODUCTS)
def product(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def server(request: pytest.FixtureRequest, product: str) -> Server:
    started: Server = request.getfixturevalue(f"{product}_server")
    return started


@pytest.mark.usefixtures("parser")
@pytest.mark.parametrize(
    "tsql",
    [
        "SELECT TOP (1) [a]]b], N'é😀' FROM [dbo].[t] WITH (UPDLOCK);",
        "CREATE UNIQUE INDEX ix ON dbo.t (id) WHERE is_current = 1;",
        "MERGE t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET t.a = s.a;",
        "DROP TABLE IF EXISTS dbo.t;\nGO\nCREATE SCHEMA sales;",
    ],
)
def test_scriptdom_accepts_valid_tsql(tsql: str) -> None:
    assert scriptdom.errors(tsql) == []


@pytest.mark.usefixtures("parser")
@pytest.mark.parametrize(
    "tsql",
    [
        "SELECT a FROM t LIMIT 1;",
        "CREATE TABLE IF NOT EXISTS t (a INT);",
        "SELECT a FROM t WHERE (a, b) IN (SELECT a, b FROM s);",
        "MERGE t USING s ON t.id = s.id WHEN MATCHED THEN DELETE",
        "SELECT 'unclosed",
    ],
)
def test_scriptdom_refuses_invalid_tsql(tsql: str) -> None:
    assert scriptdom.errors(tsql)


@pytest.mark.usefixtures("parser")
def test_scriptdom_says_where_the_error_is() -> None:
    assert scriptdom.errors("SELECT 1;\nSELECT FROM t;")[0].startswith("line 2, column 8: ")


def test_each_server_is_the_product_it_claims_to_be(product: str, server: Server) -> None:
    expected = {"mysql": servers.MYSQL_PACKAGE[1], "mariadb": "MariaDB", "postgresql": servers.POSTGRESQL_PACKAGE[1]}
    with server.connect() as connection:
        assert expected[product] in rows(connection, "SELECT version()")[0][0]


def test_a_fresh_database_keeps_its_rows_across_a_restart(
    request: pytest.FixtureRequest, product: str, server: Server
) -> None:
    database = urlsplit(request.getfixturevalue(f"{product}_url")).path[1:]
    with server.connect(database) as connection:
        rows(connection, "CREATE TABLE t (a VARCHAR(9))", "INSERT INTO t VALUES ('é')", "SELECT 1")
        server.restart()
    with server.connect(database) as connection:
        assert rows(connection, "SELECT a FROM t") == [("é",)]


def test_a_database_is_dropped_despite_an_open_transaction(server: Server) -> None:
    with server.database("abandoned"):
        connection = server.connect("abandoned")
        rows(connection, "CREATE TABLE t (a INT)", "BEGIN", "SELECT a FROM t")
    connection.close()
    with pytest.raises(Exception, match="abandoned"):
        server.connect("abandoned")


def test_mysql_keeps_local_infile_off_and_listens_on_loopback(mysql_server: Server) -> None:
    with mysql_server.connect() as connection:
        assert rows(connection, "SELECT @@local_infile, @@bind_address") == [(0, "127.0.0.1")]


@pytest.mark.usefixtures("mysql_server")
@pytest.mark.skipif(servers.WINDOWS, reason="Windows can't send Ctrl+C to a single process.")
def test_the_playground_prints_its_url_and_stops_when_told() -> None:
    command = [sys.executable, "-m", "tests.support.servers"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            assert process.stdout
            url = urlsplit(process.stdout.readline().strip())
            assert (url.scheme, url.hostname, url.path) == ("mysql", "127.0.0.1", "/stagepost")
            socket.create_connection((url.hostname, url.port or 0)).close()
        finally:
            # Handled as Ctrl+C is, which a background job would ignore.
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((url.hostname, url.port or 0))
