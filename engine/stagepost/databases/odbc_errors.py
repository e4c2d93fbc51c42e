"""The errors of pyodbc and mssql-python, sorted by SQLSTATE and SQL Server's numbers into ours."""

import re
import socket

from stagepost.contract.connection import Address
from stagepost.core.errors import RefusedDataError, StagepostError, TransientError
from stagepost.databases import network

_NO_DATABASE = {911, 4060}
_NO_LOGIN = {18452, 18456, 18470, 18486, 18487, 18488}
_NO_RIGHT = {229, 230, 262, 297, 300, 916, 2760, 4834, 15247}
# Deadlocks, lock time-outs, a changed schema, a server that is starting, and Azure's throttling and fail-overs.
_WORTH_A_RETRY = {539, 601, 1205, 1222, 3960, 3961, 4221, 10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920}
_BAD_VALUES = {220, 242, 511, 515, 547, 1946, 2601, 2627, 2628, 8114, 8115, 8152, *range(9400, 9466)}
_LOST = (
    r"communication link|connection (is|was) (broken|closed)|protocol error in tds"
    r"|the server failed|unexpected eof|freetds.*unknown error"
)
_NO_ANSWER = r"timeout expired|tcp provider|pipes provider|unable to connect|connection refused|communication link"


def translate(error: Exception, address: Address, *, connecting: bool) -> StagepostError | None:
    """None where the error did not come from a driver."""
    if isinstance(error, UnicodeDecodeError):
        return network.server_said(address, f"some text is not valid {error.encoding}; read it as binary in a `query`")
    if type(error).__module__.partition(".")[0] not in ("pyodbc", "mssql_python"):
        return None
    state, numbers, text = _parts(error)
    reason = re.sub(r"^(\s*\[[^\]]*\])+\s*|( \(-?\d+\))*( \(SQL\w+\).*|; \[\w{5}\].*)$", "", text, flags=re.DOTALL)
    if numbers & _WORTH_A_RETRY or state == "40001":
        return network.server_said(address, reason, TransientError)
    if connecting:
        return _not_connected(address, state, numbers, text, reason)
    if state.startswith("08") or state in ("HYT00", "HYT01") or re.search(_LOST, text, re.IGNORECASE):
        return network.dropped(address, reason)
    if numbers & _NO_RIGHT or state == "42501" or re.search("permission (was )?denied", text, re.IGNORECASE):
        return network.missing_right(address, reason)
    refused = numbers & _BAD_VALUES or state.startswith(("22", "23"))
    return network.server_said(address, reason, RefusedDataError if refused else StagepostError)


def missing_library(error: BaseException) -> StagepostError:
    named = re.search(r"lib[\w+-]+(?=[\w.]*(: cannot open shared|' \(no such file))", str(error))
    remedy = "install unixODBC, libltdl and Kerberos (on Debian, unixodbc libltdl7 libkrb5-3 libgssapi-krb5-2)"
    return network.missing_library(named[0] if named else "that the database driver needs", remedy)


def host(address: Address) -> str:
    """The machine's name, without SQL Server's protocol, instance or port."""
    name = re.split(r"[\\,]", address.server.removeprefix("tcp:"))[0]
    return "localhost" if name.lower() in (".", "(local)", "(localdb)") else name


def _parts(error: Exception) -> tuple[str, set[int], str]:
    """The SQLSTATE, the server's error numbers and the message."""
    if hasattr(error, "ddbc_error"):
        fields = vars(error)
        return fields["sqlstate"] or "", {fields["native_error"]}, fields["ddbc_error"] or fields["driver_error"]
    state, text = map(str, error.args) if len(error.args) == 2 else ("", " ".join(str(error).split()))
    return state, {int(number) for number in re.findall(r"\((\d+)\)(?= \(SQL|; \[|$)", text)}, text


def _not_connected(address: Address, state: str, numbers: set[int], text: str, reason: str) -> StagepostError:
    if state == "IM002" or "Can't open lib" in text:
        return _no_driver(address)
    if numbers & _NO_DATABASE:
        return network.wrong_database(address)
    if numbers & _NO_LOGIN or state == "28000":
        # SQL Server reports an unknown database as a failed login first, and mssql-python keeps only that report.
        unsure = address.database and not address.driver and address.kind == "mssql"
        refused = network.wrong_password(address)
        return StagepostError(f"{str(refused).rstrip('.')}, and the database's name.") if unsure else refused
    if re.search("certificate|principal name is incorrect|encryption not supported", text, re.IGNORECASE):
        return network.unverified_certificate(address)
    if state.startswith("HYT") or re.search(_NO_ANSWER, text, re.IGNORECASE):
        return network.no_answer(address) if _may_exist(address) else network.wrong_host(address)
    return network.server_said(address, reason, TransientError if state in ("08001", "08S01") else StagepostError)


def _no_driver(address: Address) -> StagepostError:
    import pyodbc

    if not address.driver:
        known = ", ".join(pyodbc.dataSources()) or "none"
        return StagepostError(f"There is no ODBC data source '{address.server}' (defined: {known}): check its name.")
    known = ", ".join(pyodbc.drivers()) or "none"
    return StagepostError(
        f"The ODBC driver '{address.driver}' is missing, or a library that it needs is (installed: {known}): "
        "install it, or correct `driver`."
    )


def _may_exist(address: Address) -> bool:
    """The drivers report an unknown name as a time-out. The name of a data source is no host's."""
    if address.kind == "odbc" and not address.driver:
        return True
    try:
        socket.getaddrinfo(host(address) or "localhost", None)
    except (OSError, UnicodeError):
        return False
    return True
