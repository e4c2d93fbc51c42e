"""Connections to a real T-SQL server: logins, certificates, errors and the catalogue."""

import re
import socket
import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime
from datetime import time as clock
from decimal import Decimal

import pytest

from stagepost.contract.connection import Address
from stagepost.core.errors import RefusedDataError, StagepostError, TransientError
from stagepost.databases import network
from stagepost.databases.base import TableName
from stagepost.databases.mssql import MSSQL
from tests.support import tsql
from tests.support.tsql import run

address = tsql.database_fixture(drivers={**tsql.DRIVERS, "freetds": "FreeTDS"})
AWKWARD_PASSWORD = "A1 p@ss:w/o;r{d}%41'=}}\"?#"


def failure(address: Address, sql: str = "SELECT 1") -> StagepostError:
    with closing(MSSQL(address)) as database, pytest.raises(StagepostError) as caught:
        database.rows(sql)
    message = str(caught.value)
    assert "\n" not in message and "[" not in message
    assert not address.pwd or address.pwd not in message
    return caught.value


def test_an_awkward_password_works_in_a_url(address: Address) -> None:
    with tsql.login(address, AWKWARD_PASSWORD) as user, closing(MSSQL(tsql.address_of(tsql.url_of(user)))) as database:
        assert database.rows("SELECT SUSER_NAME()") == [(user.uid,)]


def test_a_wrong_password_gets_one_plain_sentence(address: Address) -> None:
    with tsql.login(address, AWKWARD_PASSWORD) as user:
        error = failure(replace(user, pwd="Not-the-0ne"))
    assert "check the user name and password" in str(error)
    assert not isinstance(error, TransientError)


def test_a_wrong_database_gets_one_plain_sentence(address: Address) -> None:
    error = failure(replace(address, database="stagepost_absent"))
    assert re.search("There is no database at|and the database's name", str(error))
    assert not isinstance(error, TransientError)


def test_a_missing_right_is_named(address: Address) -> None:
    run(address, "CREATE TABLE dbo.private (id int)")
    with tsql.login(address, AWKWARD_PASSWORD) as user:
        assert "lacks a right" in str(failure(user, "SELECT id FROM dbo.private"))


def test_a_remote_servers_certificate_is_verified_unless_it_is_trusted(
    address: Address, monkeypatch: pytest.MonkeyPatch
) -> None:
    if not network.is_local(address.server):
        pytest.skip("This needs a server on this machine, whose certificate is its own.")
    with monkeypatch.context() as patched:
        patched.setattr(network, "is_local", lambda server: False)
        assert "trust_cert" in str(failure(replace(address, trust_cert=False)))
        with closing(MSSQL(replace(address, trust_cert=True))) as database:
            assert database.rows("SELECT 1") == [(1,)]


def test_a_dropped_connection_is_worth_a_retry_and_the_next_use_connects_again(address: Address) -> None:
    with closing(MSSQL(address)) as database:
        run(address, f"KILL {database.rows('SELECT @@SPID')[0][0]}")
        time.sleep(0.2)
        with pytest.raises(TransientError):
            database.rows("SELECT 1")
        database.close()
        assert database.rows("SELECT 1") == [(1,)]


def test_a_deadlock_is_worth_a_retry(address: Address) -> None:
    run(address, "CREATE TABLE a (n int)", "CREATE TABLE b (n int)", "INSERT a VALUES (1)", "INSERT b VALUES (1)")
    both_hold_one, errors = threading.Barrier(2), []

    def update(first: str, second: str) -> None:
        with closing(MSSQL(address)) as database:
            database.execute("BEGIN TRANSACTION")
            database.execute(f"UPDATE {first} SET n = 2")
            both_hold_one.wait(20)
            try:
                database.execute(f"UPDATE {second} SET n = 3")
            except StagepostError as error:
                errors.append(error)

    other = threading.Thread(target=update, args=("b", "a"))
    other.start()
    update("a", "b")
    other.join()
    assert [type(error) for error in errors] == [TransientError]


def test_refused_values_are_told_from_wrong_statements(address: Address) -> None:
    run(address, "CREATE TABLE t (id int PRIMARY KEY, code varchar(3) CHECK (code <> 'no'))", "INSERT t VALUES (1, '')")
    for values in ("1, 'a'", "NULL, 'a'", "2, 'abcdef'", "2, 'no'"):
        assert type(failure(address, f"INSERT t VALUES ({values})")) is RefusedDataError
    assert type(failure(address, "SELECT absent FROM t")) is StagepostError


def test_an_error_after_the_first_result_is_not_missed(address: Address) -> None:
    assert "zero" in str(failure(address, "SELECT 1; SELECT 1 / 0"))


def test_closing_ends_the_transaction(address: Address) -> None:
    run(address, "CREATE TABLE t (id int)")
    with closing(MSSQL(address)) as database:
        database.execute("BEGIN TRANSACTION")
        assert database.execute("INSERT t VALUES (1), (2)") == 2
        database.close()
        assert database.rows("SELECT COUNT(*), @@TRANCOUNT FROM t") == [(0, 0)]


def test_literals_read_back_as_they_were(address: Address) -> None:
    values = ["Łódź 東京 🙂", "it's ? {d}", "C:\\\nnew\\\r\n", "", 0.1 + 0.2, 1e-300, Decimal("1E-18"), b"\0\xff"]
    values += [date(1, 1, 1), datetime(2025, 1, 13, 1, 2, 3, 4), clock(23, 59, 59, 999999)]
    with closing(MSSQL(address)) as database:
        database.execute("SET DATEFORMAT dmy")
        assert database.rows(f"SELECT {', '.join(map(database.literal, values))}") == [tuple(values)]
        instant = database.literal(datetime(2025, 1, 13, 6, 30, tzinfo=UTC))
        assert database.rows(f"SELECT 1 WHERE {instant} = CAST('2025-01-13 12:00:00 +05:30' AS datetimeoffset)")


def test_the_catalogue_gives_keys_references_and_the_columns_that_fill_themselves(address: Address) -> None:
    run(
        address,
        "CREATE SCHEMA Sales",
        "CREATE TYPE dbo.Name FROM nvarchar(50)",
        "CREATE TABLE Sales.head (b int, a int, PRIMARY KEY (a, b))",
        "CREATE TABLE Sales.[Order Line] (Id int IDENTITY PRIMARY KEY, X int NOT NULL, Y int DEFAULT 1, Twice AS X * 2,"
        " Title dbo.Name, FOREIGN KEY (Y, X) REFERENCES Sales.head (a, b))",
        "CREATE VIEW dbo.lines AS SELECT Id FROM Sales.[Order Line]",
    )
    with closing(MSSQL(address)) as database:
        assert {str(table) for table in database.tables()} == {"Sales.head", "Sales.Order Line"}
        head, line, view, absent = (
            database.describe(database.parse_name(name))
            for name in ("Sales.head", "[Sales].[Order Line]", "lines", "x")
        )
    assert head and line and view and absent is None
    assert (head.key, line.key, view.is_view, view.name) == (("a", "b"), ("Id",), True, TableName("dbo", "lines"))
    assert [(link.columns, link.table, link.to) for link in line.references] == [(("Y", "X"), "Sales.head", ("a", "b"))]
    assert line.self_filled == {"Id", "Y", "Twice"}
    assert [column.name for column in line.columns if column.required and column.name != "Twice"] == ["Id", "X"]
    assert str(line.columns[-1].type) == "varchar(50)"


@pytest.mark.parametrize("driver", [*tsql.DRIVERS.values(), "FreeTDS"])
def test_a_port_where_nothing_listens_is_told_from_an_unknown_host(
    driver: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    tsql.require_driver(driver)
    monkeypatch.setattr(network, "CONNECT_SECONDS", 1)

    def unknown(*arguments: object) -> None:
        raise socket.gaierror

    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = Address("mssql", "db", "127.0.0.1", silent.getsockname()[1], "me", "s3cret", driver=driver)
        error = failure(address)
        assert isinstance(error, TransientError) and "Nothing answers" in str(error)
        monkeypatch.setattr(socket, "getaddrinfo", unknown)
        error = failure(address)
        assert not isinstance(error, TransientError) and "There is no server named" in str(error)
