"""Logins, certificates and plain errors on MySQL, MariaDB and PostgreSQL. Every server is on loopback."""

import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import certifi
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from stagepost.contract.connection import Connection
from stagepost.core.errors import StagepostError, TransientError
from stagepost.databases import network
from stagepost.databases.mysql import MySQL
from stagepost.databases.mysql_connection import connectorx_url
from stagepost.sources.database import mysql
from tests.sources.database.dialects import mariadb as mariadb_dialect
from tests.sources.database.dialects import mysql as mysql_dialect
from tests.sources.database.dialects import postgresql as postgresql_dialect
from tests.sources.database.reading import describe, rows, source_at
from tests.support import servers

AWKWARD = "p@ss:w/o;r{d}%41'\"\\ #?é"
DIALECTS = {"mysql": mysql_dialect, "mariadb": mariadb_dialect, "postgresql": postgresql_dialect}
on_mysql_and_mariadb = pytest.mark.parametrize("database", ["mysql", "mariadb"], indirect=True)
with_certificates = pytest.mark.parametrize("database", ["mysql", "postgresql"], indirect=True)


@pytest.fixture(params=DIALECTS)
def database(request, monkeypatch):
    # Even one row is then read through connectorx, which makes connections of its own.
    monkeypatch.setattr(mysql, "ROWS_WORTH_RANGES", 0)
    with DIALECTS[request.param].DIALECT.open(request) as opened:
        opened.create("things", {"id": "int"}, [(1,)], ["id"])
        yield opened


@pytest.fixture
def reader(database):
    """The parts of a login that may only SELECT from `things`."""
    name, server = f"r{database.database}", database.server
    password = "PASSWORD" if database.product == "postgresql" else "IDENTIFIED BY"
    database.execute(f"CREATE USER {name} {password} {database.text(AWKWARD)}")
    database.execute(f"GRANT SELECT ON things TO {name}")
    return {"url": f"{server.scheme}://{server.host}:{server.port}/{database.database}", "uid": name, "pwd": AWKWARD}


@pytest.fixture
def remote(monkeypatch):
    monkeypatch.setattr(network, "is_local", lambda server: False)


@pytest.fixture
def certified(database, remote):
    """The server shows a certificate for `localhost` alone. Gives a URL by that name, which trusts its authority."""
    folder = database.server.data
    authority = _issue(folder, "authority", None)
    _issue(folder, "localhost", authority)
    certificate, key = (database.text((folder / f"localhost.{end}").as_posix()) for end in ("crt", "key"))
    if database.product == "mysql":
        database.execute(
            f"SET GLOBAL ssl_ca = 'authority.crt', GLOBAL ssl_cert = {certificate}, GLOBAL ssl_key = {key}"
        )
        database.execute("ALTER INSTANCE RELOAD TLS")
        yield f"{database.url}?ssl_ca={quote(str(folder / 'authority.crt'))}".replace(servers.HOST, "localhost")
    else:
        _reload(database, "on", f"ssl_cert_file = {certificate}", f"ssl_key_file = {key}")
        yield f"{database.url}?sslrootcert={quote(str(folder / 'authority.crt'))}".replace(servers.HOST, "localhost")
        _reload(database, "off")


def _reload(database, ssl, *settings):
    for setting in (*settings, f"ssl = {ssl}"):
        database.execute(f"ALTER SYSTEM SET {setting}")
    database.execute("SELECT pg_reload_conf()")
    while database.rows("SHOW ssl") != [(ssl,)]:
        time.sleep(0.01)


def _issue(folder, name, authority):
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    issuer, signing_key = authority or (subject, key)
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.BasicConstraints(ca=authority is None, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(signing_key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    (folder / f"{name}.key").chmod(0o600)
    servers.hand_over(folder / f"{name}.key")
    return subject, key


def things(url=None, **parts):
    with source_at(url, **parts) as source:
        return rows(source, describe(source, "things"))


def refusal(url=None, **parts):
    with pytest.raises(StagepostError) as caught:
        things(url, **parts)
    message = str(caught.value)
    assert message.endswith(".")
    assert not any(part in message for part in ("\n", ". ", servers.PASSWORD, AWKWARD))
    return caught.value


@pytest.mark.parametrize(
    ("server", "local"),
    [("localhost", True), ("127.0.0.1", True), ("::1", True), ("localhost.example", False), ("192.0.2.1", False)],
)
def test_only_loopback_names_are_local(server, local):
    assert network.is_local(server) is local


def test_a_read_only_login_with_an_awkward_password_is_enough(reader):
    with source_at(include=("*",), **reader) as source:
        ((name, spec),) = source.find_tables({}).items()
        assert source.describe(name, spec).key == ("id",)
    assert things(**reader) == [(1,)]
    assert things(reader["url"].replace("://", f"://{reader['uid']}:{quote(AWKWARD, safe='')}@")) == [(1,)]


def test_a_wrong_password_gets_one_sentence_and_no_retry(database):
    error = refusal(database.url, pwd=AWKWARD)
    assert "check the user name and password" in str(error)
    assert not isinstance(error, TransientError)


def test_a_wrong_database_gets_one_sentence(database):
    assert "no database at" in str(refusal(f"{database.url}_not"))


def test_a_wrong_port_gets_one_sentence(database):
    with socket.socket() as silent:
        silent.bind((servers.HOST, 0))
        assert "Nothing answers at" in str(refusal(database.url, port=silent.getsockname()[1]))


def test_a_wrong_host_gets_one_sentence(database, monkeypatch):
    def unknown(*arguments, **options):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    with monkeypatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", unknown)
        assert "no server named 'localhost'" in str(refusal(database.url, server="localhost"))


def test_a_missing_right_gets_one_sentence(database, reader):
    database.create("secrets", {"id": "int"})
    with source_at(**reader) as source, pytest.raises(StagepostError, match=r"lacks a right .*secrets.*granted\.$"):
        rows(source, describe(source, query="SELECT * FROM secrets"))


@on_mysql_and_mariadb
def test_a_source_session_cannot_write(database):
    refused = pytest.raises(StagepostError, match="READ ONLY")
    with source_at(database.url) as source, source.pool.lend() as session, refused:
        session.execute("DELETE FROM things")


def test_a_dropped_connection_is_worth_a_retry_which_then_works(database):
    own, end = ("CONNECTION_ID()", "KILL {}")
    if database.product == "postgresql":
        own, end = ("pg_backend_pid()", "SELECT pg_terminate_backend({}, 5000)")
    with source_at(database.url) as source:
        with source.pool.lend() as session:
            database.execute(end.format(session.rows(f"SELECT {own}")[0][0]))
        with pytest.raises(TransientError, match="was lost"):
            describe(source, "things")
        assert rows(source, describe(source, "things")) == [(1,)]


@on_mysql_and_mariadb
def test_a_deadlock_is_worth_a_retry(database):
    database.insert("things", [(2,)])
    address = Connection(url=database.url).address(Path.cwd())
    with closing(MySQL(address, writable=True)) as first, closing(MySQL(address, writable=True)) as second:
        for session, key in ((first, 1), (second, 2)):
            session.execute("BEGIN")
            session.execute(f"DELETE FROM things WHERE id = {key}")
        with ThreadPoolExecutor(2) as threads:
            crossed = [
                threads.submit(s.execute, f"DELETE FROM things WHERE id = {k}") for s, k in ((first, 2), (second, 1))
            ]
    (error,) = filter(None, (future.exception() for future in crossed))
    assert isinstance(error, TransientError)
    assert "Deadlock" in str(error)


def test_a_remote_server_without_a_trusted_certificate_needs_trust_cert(database, remote):
    assert "trust_cert" in str(refusal(database.url))
    assert things(f"{database.url}?trust_cert=true") == [(1,)]


@with_certificates
def test_a_remote_server_is_verified_by_authority_and_name(database, certified):
    assert things(certified) == [(1,)]
    assert "trust_cert" in str(refusal(certified, server=servers.HOST))
    assert "trust_cert" in str(refusal(certified.partition("?")[0]))
    assert "no certificate file" in str(refusal(f"{certified}.missing"))


@with_certificates
def test_the_systems_authorities_are_trusted(database, certified, monkeypatch, tmp_path):
    bundle = tmp_path / "bundle.pem"
    bundle.write_bytes(Path(certifi.where()).read_bytes() + (database.server.data / "authority.crt").read_bytes())
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    assert things(certified.partition("?")[0]) == [(1,)]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_the_connection_that_carries_rows_verifies_for_itself(database, certified):
    with source_at(certified) as source:
        table = describe(source, "things")
        _issue(database.server.data, "authority", None)
        with pytest.raises(StagepostError, match="trust_cert"):
            rows(source, table)


@pytest.mark.parametrize("database", ["mysql"], indirect=True)
def test_connectorx_verifies_the_name_and_the_authority_for_itself(database, certified):
    for wrong in (certified.replace("localhost", servers.HOST), certified.partition("?")[0]):
        url = connectorx_url(Connection(url=wrong).address(Path.cwd()), encrypted=True)
        # It logs a refusal at once, but goes on trying for half a minute, so it runs in a process that can be ended.
        program = f"import connectorx; connectorx.read_sql({url!r}, 'SELECT 1', return_type='arrow')"
        with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE, encoding="utf-8") as process:
            said = process.stderr.readline()
            process.kill()
        assert "TlsError" in said


@pytest.mark.parametrize("database", ["mysql"], indirect=True)
def test_a_local_login_that_must_encrypt_does(database, reader):
    database.execute(f"ALTER USER {reader['uid']} REQUIRE SSL")
    assert things(**reader) == [(1,)]


@on_mysql_and_mariadb
def test_the_server_gets_no_file_from_this_machine(database, tmp_path):
    private = tmp_path / "private.txt"
    private.write_text("7\n", encoding="utf-8")
    (before,) = database.rows("SELECT @@local_infile")[0]
    database.execute("SET GLOBAL local_infile = 1")
    address = Connection(url=database.url).address(Path.cwd())
    try:
        with closing(MySQL(address, writable=True)) as session, pytest.raises(RuntimeError, match="local_infile"):
            session.write(f"LOAD DATA LOCAL INFILE '{private.as_posix()}' INTO TABLE things")
    finally:
        database.execute(f"SET GLOBAL local_infile = {before}")
    assert database.rows("SELECT id FROM things") == [(1,)]
