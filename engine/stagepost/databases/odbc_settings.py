"""An address as a connection string, which verifies the certificate of any server that is not on this machine."""

import re
from collections.abc import Mapping

from stagepost.contract.connection import Address
from stagepost.core.errors import ContractError
from stagepost.databases import network
from stagepost.databases.odbc_errors import host

SQL_SERVER_PORT = 1433
_UNVERIFIED = {"encrypt": ("no", "false", "optional"), "trustservercertificate": ("yes", "true")}


def connection_string(address: Address, *, doubled: bool = True) -> str:
    """The URL's own options win over ours. `doubled` is how ODBC escapes a closing brace."""
    if address.kind == "odbc" and not address.driver:
        if not address.server:
            raise ContractError("An ODBC connection needs a data source, as in odbc://NAME, or a `driver`.")
        place: Mapping[str, object] = {"DSN": address.server}
    elif _is_microsofts(address):
        place = _for_microsoft(address)
    else:
        place = _for_others(address)
    login = {"Database": address.database, "UID": address.uid, "PWD": address.pwd}
    layers = (place, login, dict(address.options))
    merged = {key.lower(): (key, str(value)) for layer in layers for key, value in layer.items() if value}
    for key, _ in merged.values():
        if not re.fullmatch(r"\w[\w ]*", key):
            raise ContractError(f"'{key}' is not the name of an ODBC setting. Check what follows ? in the URL.")
    # FreeTDS finds a closing brace only before a semicolon.
    return "".join(f"{key}={_braced(value, doubled)};" for key, value in merged.values())


def is_freetds(address: Address) -> bool:
    return bool(re.search("freetds|tdsodbc", address.driver, re.IGNORECASE))


def _is_microsofts(address: Address) -> bool:
    return not address.driver or bool(re.search("for SQL Server|^SQL Server|msodbcsql", address.driver, re.IGNORECASE))


def _for_microsoft(address: Address) -> dict[str, object]:
    local = network.is_local(host(address))
    verified = not (local or address.trust_cert)
    options = {re.sub("[ _]", "", key.lower()): value.strip().lower() for key, value in address.options}
    for key, unsafe in _UNVERIFIED.items():
        if verified and options.get(key) in unsafe:
            raise ContractError(f"`{key}={options[key]}` leaves {address} unverified: set `trust_cert: true` if so.")
    server = address.server or "localhost"
    return {
        "Driver": address.driver,
        "Server": f"{server},{address.port}" if address.port else server,
        "Encrypt": "no" if local else "yes",
        "TrustServerCertificate": "no" if verified else "yes",
        "Trusted_Connection": "" if address.uid or "authentication" in options else "yes",
        # A session that is silently reconnected would have lost its locks.
        "ConnectRetryCount": "0",
    }


def _for_others(address: Address) -> dict[str, object]:
    local = network.is_local(host(address))
    if not (local or address.trust_cert):
        raise ContractError(
            f"Stagepost cannot make the driver '{address.driver}' verify the certificate of {address}: "
            "set `trust_cert: true` to leave that to the driver's own settings."
        )
    settings: dict[str, object] = {"Driver": address.driver, "Server": address.server, "Port": address.port}
    if is_freetds(address):
        settings["Port"] = address.port or ("" if "\\" in address.server else SQL_SERVER_PORT)
        settings |= {"TDS_Version": "7.4", "ClientCharset": "UTF-8", "Encryption": "" if local else "require"}
    if "sqlite" in address.driver.lower():
        # Left alone, the driver creates a missing file, and holds all of a result in memory.
        settings |= {"NoCreat": "1", "StepAPI": "1"}
    return settings


def _braced(value: str, doubled: bool) -> str:
    """Only where it is needed, since some drivers take braces for a part of the value."""
    if re.search("[;{}=]", value) or value != value.strip():
        return "{" + value.replace("}", "}}" if doubled else "}") + "}"
    return value
