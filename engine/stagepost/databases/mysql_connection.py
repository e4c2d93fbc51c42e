"""Opens connections to MySQL and MariaDB, and puts their errors into plain words."""

import socket
import ssl
from urllib.parse import quote, urlencode

import pymysql
from pymysql.constants import CLIENT, COMMAND
from pymysql.protocol import OKPacketWrapper

from stagepost.contract.connection import Address
from stagepost.core.errors import RefusedDataError, StagepostError, TransientError
from stagepost.databases import network

PORT = 3306
UNKNOWN_DATABASE = 1049
_PACKET_BYTES = 1 << 17
_WRONG_PASSWORD = (1045, 1698)
_TLS_IS_REQUIRED = 3159
_CANNOT_CONNECT = 2003
_NO_TLS = 2026
_MISSING_RIGHT = (1044, 1095, 1130, 1142, 1143, 1227, 1370, 3118, 4151)
# The server is stopping, the session was killed, or the socket broke.
_DROPPED = (0, 1053, 1152, 1158, 1159, 1160, 1161, 1317, 1927, 2006, 2013, 2055, 4031)
# Too many connections, a lock wait that ran out, a deadlock, or a table that changed under the statement.
_WORTH_A_RETRY = (1020, 1040, 1203, 1205, 1213, 1412, 3058)
# NULL, duplicate key, row size, range, cut or unreadable value, foreign key, trigger's SIGNAL, JSON and CHECK.
_REFUSED_VALUES = (1048, 1062, 1118, 1263, 1264, 1265, 1292, 1364, 1366, 1406, 1416, 1451, 1452, 1644, 3140, 3819, 4025)


class Connection(pymysql.Connection):  # type: ignore[misc]
    def load(self, statement: str, data: memoryview) -> tuple[int, int]:
        """Runs LOAD DATA LOCAL on bytes in memory, and returns the counts of rows and of warnings."""
        self._execute_command(COMMAND.COM_QUERY, statement)
        reply = self._read_packet()
        if reply.is_load_local_packet():
            for start in range(0, len(data), _PACKET_BYTES):
                self.write_packet(bytes(data[start : start + _PACKET_BYTES]))
            self.write_packet(b"")
            reply = self._read_packet()
        done = OKPacketWrapper(reply)
        return done.affected_rows, done.warning_count


def connect(address: Address, database: str, *, writable: bool) -> Connection:
    if network.must_verify(address):
        return _open(address, database, writable, ssl=_verifying(authority(address)))
    if network.is_local(address.server):
        # Encryption on loopback only costs time, so it is left for servers and logins that insist on it.
        try:
            return _open(address, database, writable, ssl_disabled=True)
        except pymysql.OperationalError as error:
            if error.args[0] not in (*_WRONG_PASSWORD, _TLS_IS_REQUIRED):
                raise
    return _open(address, database, writable)


def connectorx_url(address: Address, *, encrypted: bool) -> str:
    """The same server under the same checks, for connectorx's own client."""
    # By default that client leaves a loopback port for whichever socket file the server names.
    options = {"prefer_socket": "false", "ssl-mode": "REQUIRED" if encrypted else "DISABLED"}
    if network.must_verify(address):
        options["ssl-mode"] = "VERIFY_IDENTITY"
        if file := authority(address) or ssl.get_default_verify_paths().cafile:
            options["ssl-ca"] = file
    host = f"[{address.server}]" if ":" in address.server else address.server or "localhost"
    login = f"{quote(address.uid, safe='')}:{quote(address.pwd, safe='')}"
    return f"mysql://{login}@{host}:{address.port or PORT}/?{urlencode(options, quote_via=quote)}"


def authority(address: Address) -> str | None:
    return network.authority_file(address, "ssl_ca", "ssl-ca")


def translate(address: Address, error: Exception) -> StagepostError:
    cause = getattr(error, "original_exception", error)
    if isinstance(cause, socket.gaierror | UnicodeError):
        return network.wrong_host(address)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return network.unverified_certificate(address)
    if len(error.args) == 2 and isinstance(error, pymysql.MySQLError):
        return from_code(address, *error.args)
    return network.dropped(address, str(error))


def from_code(address: Address, code: int, reason: str) -> StagepostError:
    if code == _CANNOT_CONNECT:
        return network.no_answer(address)
    if code == _NO_TLS:
        return network.unverified_certificate(address)
    if code in _WRONG_PASSWORD:
        return network.wrong_password(address)
    if code == UNKNOWN_DATABASE:
        return network.wrong_database(address)
    if code in _MISSING_RIGHT:
        return network.missing_right(address, reason)
    if code in _DROPPED:
        return network.dropped(address, reason or "it was closed")
    if code in _WORTH_A_RETRY:
        return network.server_said(address, reason, TransientError)
    return network.server_said(address, reason, RefusedDataError if code in _REFUSED_VALUES else StagepostError)


def _open(address: Address, database: str, writable: bool, **tls: object) -> Connection:
    connection = Connection(
        host=address.server or "localhost",
        port=address.port or PORT,
        user=address.uid,
        # PyMySQL would encode a text password as Latin-1.
        password=address.pwd.encode("utf-8"),
        database=database or None,
        charset="utf8mb4",
        autocommit=True,
        # PyMySQL's own `local_infile` stays off, since with it a server can ask for any file on this machine.
        client_flag=CLIENT.FOUND_ROWS | (CLIENT.LOCAL_FILES if writable else 0),
        connect_timeout=network.CONNECT_SECONDS,
        # Another kind of server on that port would never greet us.
        read_timeout=network.CONNECT_SECONDS,
        **tls,
    )
    connection._read_timeout = None
    return connection


def _verifying(authority: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=authority)
    # Python 3.13 turns this on, and it refuses the authorities that MySQL and several clouds generate.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
