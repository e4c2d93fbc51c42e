"""Connection strings, and the messages about drivers and libraries. Nothing here opens a connection to a server."""

import builtins
from dataclasses import replace
from typing import Any

import pytest

from stagepost.core.errors import ContractError, StagepostError, TransientError
from stagepost.databases.mssql import MSSQL
from stagepost.databases.odbc import ODBC
from stagepost.databases.odbc_errors import translate
from stagepost.databases.odbc_settings import connection_string
from tests.support.tsql import address_of


def settings(url: str) -> list[str]:
    return connection_string(address_of(url)).split(";")[:-1]


@pytest.mark.parametrize("driver", ["", "?driver=ODBC Driver 17 for SQL Server"])
def test_a_remote_server_is_encrypted_and_verified(driver: str) -> None:
    found = settings(f"mssql://me:pw@db.example:1500/sales{driver}")
    assert {"Server=db.example,1500", "Encrypt=yes", "TrustServerCertificate=no"} <= set(found)


def test_trust_cert_keeps_the_encryption() -> None:
    assert {"Encrypt=yes", "TrustServerCertificate=yes"} <= set(settings("mssql://me:pw@db.example/x?trust_cert=true"))


@pytest.mark.parametrize(
    "server", ["localhost", "127.0.0.1", "[::1]", ".\\SQLEXPRESS", "(localdb)\\one", "localhost,9"]
)
def test_a_server_on_this_machine_needs_no_certificate(server: str) -> None:
    assert "TrustServerCertificate=yes" in settings(f"mssql://me:pw@{server}/sales")


@pytest.mark.parametrize("option", ["Encrypt=no", "TrustServerCertificate=Yes", "driver=FreeTDS"])
@pytest.mark.parametrize("kind", ["mssql://", "odbc://"])
def test_only_trust_cert_switches_verification_off(kind: str, option: str) -> None:
    url = f"{kind}me:pw@db.example/sales?driver=ODBC Driver 18 for SQL Server&{option}"
    with pytest.raises(ContractError, match="trust_cert"):
        settings(url)
    assert "UID=me" in settings(f"{url}&trust_cert=true")


def test_a_password_goes_in_braces_with_its_closing_brace_doubled() -> None:
    address = replace(address_of("mssql://me@localhost/sales"), pwd="a;b}{c")
    assert connection_string(address).endswith(";PWD={a;b}}{c};")


def test_without_a_login_the_operating_systems_is_used() -> None:
    assert "Trusted_Connection=yes" in settings("mssql://localhost/sales")
    assert "Trusted_Connection=yes" not in settings("mssql://me:pw@localhost/sales")


def test_a_data_source_is_named_in_place_of_a_host() -> None:
    assert settings("odbc://me:pw@Warehouse?Role=reader") == ["DSN=Warehouse", "UID=me", "PWD=pw", "Role=reader"]


def test_an_options_name_cannot_hold_a_second_setting() -> None:
    with pytest.raises(ContractError, match="not the name of an ODBC setting"):
        settings("odbc://Warehouse?a%3Bb=c")


@pytest.mark.parametrize(
    ("url", "message"),
    [("odbc://Absent", "no ODBC data source 'Absent'"), ("odbc:///x?driver=Absent", "driver 'Absent' is missing")],
)
def test_a_missing_driver_or_data_source_is_named(url: str, message: str) -> None:
    with pytest.raises(StagepostError, match=message):
        ODBC(address_of(url)).tables()


@pytest.mark.parametrize(("module", "library"), [("mssql_python", "libltdl"), ("pyodbc", "libodbc")])
def test_a_missing_system_library_is_named(module: str, library: str, monkeypatch: pytest.MonkeyPatch) -> None:
    real = builtins.__import__

    def without_library(name: str, *arguments: Any, **options: Any) -> Any:
        if name == module:
            raise ImportError(f"{library}.so.7: cannot open shared object file: No such file or directory")
        return real(name, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", without_library)
    with pytest.raises(StagepostError, match=f"^The system library {library} is missing: install "):
        MSSQL(address_of(f"mssql://me:pw@localhost/x?driver={'Any' * (module == 'pyodbc')}")).tables()


def test_an_unknown_database_is_found_behind_the_failed_login_that_sql_server_reports_first() -> None:
    import pyodbc

    prefix = "[Microsoft][ODBC Driver 18 for SQL Server][SQL Server]"
    text = (
        f"[28000] {prefix}Login failed for user 'me'. (18456) (SQLDriverConnect); "
        f'[42000] {prefix}Cannot open database "x" requested by the login. The login failed. (4060)'
    )
    error = translate(pyodbc.InterfaceError("28000", text), address_of("mssql://me:pw@localhost/x"), connecting=True)
    assert "There is no database at" in str(error)


def test_a_number_in_a_refused_value_is_not_taken_for_an_errors_number() -> None:
    import pyodbc

    text = "[23000] [Microsoft]Cannot insert duplicate key. The value is (1205). (2627) (SQLExecDirectW)"
    error = translate(pyodbc.IntegrityError("23000", text), address_of("mssql://localhost/x"), connecting=False)
    assert not isinstance(error, TransientError)
    assert str(error) == "mssql://localhost/x: Cannot insert duplicate key. The value is (1205)."
