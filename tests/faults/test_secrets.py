"""A failed run leaves no password and no API key behind, in any spelling."""

from urllib.parse import quote

import duckdb
import pyarrow.parquet as pq
import pytest

from tests.faults.api import serving
from tests.support.soak import shortened

# Every escaping leaves the letters and digits as they are, so a search for them finds every spelling of the whole.
PARTS = ("Zq7head", "Xv3middle", "Wk9tail")
SECRET = "{}@:/?#%41&+= '\"\\;{}{{}}$é~{}".format(*PARTS)


def assert_fails_and_keeps_it(project, reason):
    failed = project.cli("ingest", "job", "--verbose", "--json", env={"SECRET": SECRET, "ENCODED": quote(SECRET, "")})
    assert failed.returncode == 1, failed.stderr
    assert reason in failed.stdout
    texts = {"stdout": failed.stdout, "stderr": failed.stderr}
    for path in filter(lambda path: path.is_file(), project.folder.rglob("*")):
        texts[path] = path.read_bytes().decode("latin-1")
        if path.suffix == ".parquet":
            texts[path] += str(pq.read_table(path).to_pylist())
        if path.suffix == ".duckdb":
            with duckdb.connect(path, read_only=True) as store:
                tables = store.sql("SELECT schema_name, table_name FROM duckdb_tables()").fetchall()
                texts[path] += str([store.sql(f"FROM {schema}.{table}").fetchall() for schema, table in tables])
    assert {".log", ".duckdb"} <= {path.suffix for path in list(texts)[2:]}
    assert [(where, part) for where, text in texts.items() for part in PARTS if part in text] == []


@pytest.fixture
def login(mysql_server, mysql_url):
    """The name of a database with one table, and of a user who may only read it."""
    name = mysql_url.rpartition("/")[2]
    with mysql_server.connect(name) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE item (id INT PRIMARY KEY, v TEXT)")
        cursor.execute("INSERT INTO item VALUES (1, 'the only row')")
        cursor.execute(f"CREATE USER {name} IDENTIFIED BY %s", [SECRET])
        cursor.execute(f"GRANT SELECT ON {name}.* TO {name}")
        yield name
        cursor.execute(f"DROP USER {name}")


def test_a_source_that_fails_keeps_the_password_in_its_url(project, mysql_server, login):
    url = f"mysql://{login}:${{ENCODED}}@{mysql_server.host}:{mysql_server.port}/{login}"
    overflow = "SELECT id, 18446744073709551615 + id AS big FROM item"
    project.contract({"item": {}, "broken": {"query": overflow}}, source={"url": url})
    assert_fails_and_keeps_it(project, "out of range")


@pytest.mark.parametrize(("user", "reason"), shortened(1, [("", "lacks a right"), ("_not", "refused the login")]))
def test_a_target_that_refuses_keeps_the_password_among_its_parts(project, mysql_server, login, user, reason):
    where = {"type": "mysql", "server": mysql_server.host, "port": mysql_server.port, "database": login}
    project.source("CREATE TABLE item (id INT PRIMARY KEY)")
    project.contract(target={**where, "uid": login + user, "pwd": "${SECRET}"})
    assert_fails_and_keeps_it(project, reason)


API_FAILURES = [("api_key_param", 401), ("api_key_header", 403), ("api_key_param", 500), ("api_key_param", "hang up")]


@pytest.mark.parametrize(("place", "failure"), shortened(2, API_FAILURES))
def test_an_api_that_fails_and_repeats_the_key_keeps_it(project, place, failure):
    with serving([{"uuid": str(n)} for n in range(6)]) as api:
        api.failure = failure
        key = {"api_key": "${SECRET}", place: "api-key"}
        paging = {"style": "offset", "param": "offset", "size_param": "size"}
        limits = {"page_size": 3, "rps": 0, "retry_max": 1}
        project.contract(source={"base_url": api.url, "paths": ["/things"], "paging": paging, **key, **limits})
        assert_fails_and_keeps_it(project, "/things")
    assert PARTS[0] in str(api.requests[-1])
