"""Which servers are on this machine, and one plain sentence for each way in which a connection fails."""

from ipaddress import ip_address
from pathlib import Path

from stagepost.contract.connection import Address
from stagepost.core.errors import StagepostError, TransientError
from stagepost.core.secrets import Secrets

CONNECT_SECONDS = 15


def is_local(server: str) -> bool:
    """Whether the name itself means this machine. Nothing is looked up, since a DNS answer could be forged."""
    try:
        return ip_address(server).is_loopback
    except ValueError:
        return server.lower() in ("", "localhost")


def must_verify(address: Address) -> bool:
    return not (address.trust_cert or is_local(address.server))


def wrong_host(address: Address) -> StagepostError:
    """The name does not resolve."""
    return StagepostError(f"There is no server named '{address.server}': check the host in the connection.")


def no_answer(address: Address) -> TransientError:
    """Refused or timed out, which is also how a server looks while it restarts."""
    return TransientError(f"Nothing answers at {address}: check the host and port, and that the server is running.")


def wrong_password(address: Address) -> StagepostError:
    return StagepostError(f"{address} refused the login '{address.uid}': check the user name and password.")


def wrong_database(address: Address) -> StagepostError:
    return StagepostError(f"There is no database at {address} that '{address.uid}' may open: check its name.")


def missing_right(address: Address, reason: str) -> StagepostError:
    return StagepostError(
        f"The login '{address.uid}' lacks a right at {address} ({clause(address, reason)}): ask for it to be granted."
    )


def unverified_certificate(address: Address) -> StagepostError:
    return StagepostError(
        f"{address} showed no certificate that this machine trusts for that host name: "
        "install its authority's certificate, or set `trust_cert: true` to connect unverified."
    )


def missing_library(library: str, remedy: str) -> StagepostError:
    """`remedy` ends the sentence, as in "install the package unixodbc"."""
    return StagepostError(f"The system library {library} is missing: {remedy}.")


def dropped(address: Address, reason: str) -> TransientError:
    return TransientError(f"The connection to {address} was lost ({clause(address, reason)}).")


def server_said(address: Address, reason: str, kind: type[StagepostError] = StagepostError) -> StagepostError:
    """Any other refusal, in the server's own words."""
    return kind(f"{address}: {clause(address, reason)}.")


def clause(address: Address, reason: str) -> str:
    """The first line of a driver's message, without the password or a full stop."""
    return Secrets(frozenset({address.pwd})).redact(reason).strip().partition("\n")[0].rstrip(". ")


def authority_file(address: Address, *option_names: str) -> str | None:
    """The file of trusted certificates that the URL names, for a server whose authority the system does not know."""
    named = next((value for key, value in address.options if key in option_names), None)
    if named and named != "system" and not Path(named).is_file():
        raise StagepostError(f"There is no certificate file at {named}: check `{option_names[0]}` in the URL.")
    return None if named == "system" else named
