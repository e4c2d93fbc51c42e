"""The benchmarks' inputs: rows of 11 mixed columns, and nested items behind an HTTP server."""

import json
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import duckdb

from stagepost.contract.connection import Address
from stagepost.databases.sqlite import SQLite

COLUMNS = {
    "id": "int",
    "customer_id": "int",
    "name": "varchar(40)",
    "email": "varchar(60)",
    "status": "varchar(10)",
    "amount": "decimal(10,2)",
    "score": "float",
    "active": "bool",
    "ordered": "date",
    "note": "varchar(40)",
    "modified": "timestamp",
}
_DECLARED = {"int": "INTEGER", "float": "REAL", "bool": "BOOLEAN", "timestamp": "DATETIME"}
# What a check sums in source and target alike. It is the same SQL in SQLite, MySQL and DuckDB.
CHECKSUM = (
    "count(*), sum(id), sum(customer_id), sum(round(amount * 100)), sum(length(name) + length(email) + length(note))"
)


def rows_sql(count, changed_every=0):
    """`changed_every` gives every such row another amount and a later stamp."""
    changed = f"(i % {changed_every} = 0)::INT" if changed_every else "0"
    return f"""
        SELECT i AS id, (hash(i) % 50000)::BIGINT AS customer_id, 'Customer ' || hash(i, 1) % 100000 AS name,
            'user' || i || '@example.com' AS email, ['new', 'paid', 'sent', 'returned'][1 + i % 4] AS status,
            (hash(i, 2) % 1000000 + 100 * {changed}) / 100 AS amount, hash(i, 3) % 1000000 / 1000 AS score,
            i % 2 AS active, (DATE '2020-01-01' + (i % 1500)::INT)::VARCHAR AS ordered,
            md5(i::VARCHAR)[:20] AS note,
            (TIMESTAMP '2023-01-01' + to_seconds(i) + to_days(730 * {changed}))::VARCHAR AS modified
        FROM range(1, {count} + 1) AS numbers (i)"""


def checksum(select):
    return tuple(map(int, duckdb.sql(f"SELECT {CHECKSUM} FROM ({select})").fetchall()[0]))


def write_sqlite(path, tables):
    """`tables` maps a name to its column definitions and the DuckDB query that fills it."""
    with closing(SQLite(Address("sqlite", str(path)), writable=True)) as database:
        database.execute("BEGIN")
        for name, (definitions, select) in tables.items():
            database.execute(f"CREATE TABLE {name} ({definitions})")
            with duckdb.connect() as engine, engine.sql(select).to_arrow_reader(2048) as reader:
                for batch in reader:
                    database.execute_many(f"INSERT INTO {name} VALUES ({', '.join('?' * batch.num_columns)})", batch)
            if "modified" in definitions:
                database.execute(f"CREATE INDEX {name}_modified ON {name} (modified)")
        database.execute("COMMIT")
    return path


def definitions(key="id"):
    columns = ", ".join(f"{name} {_DECLARED.get(kind, kind.upper())}" for name, kind in COLUMNS.items())
    return f"{columns}, PRIMARY KEY ({key})"


def write_server(cursor, select):
    """Fills a table `t` in MySQL or PostgreSQL."""
    portable = {"float": "double precision", "bool": "smallint"}
    columns = ", ".join(f"{name} {portable.get(kind, kind)}" for name, kind in COLUMNS.items())
    cursor.execute(f"CREATE TABLE t ({columns}, PRIMARY KEY (id))")
    with duckdb.connect() as engine:
        engine.execute(select)
        while rows := engine.fetchmany(5000):
            cursor.execute(f"INSERT INTO t VALUES {', '.join(map(repr, rows))}")
    cursor.execute("CREATE INDEX t_modified ON t (modified)")


def write_csv(path, select):
    duckdb.sql(f"COPY ({select}) TO '{path.as_posix()}' (HEADER)")
    return path


def item(number):
    """About 5 KB, and 28 rows when it is taken apart."""
    words = f"Words about item {number}. "
    people = [
        {
            "name": {"first": f"First{number + at}", "last": f"Last{number * at}"},
            "role": {"uri": f"/roles/{at % 3}", "term": {"en_GB": "Author", "da_DK": "Forfatter"}},
            "organizations": [
                {"uuid": f"{number:08x}-{at:04x}-4000-8000-{one:012x}", "kind": "unit"} for one in (1, 2)
            ],
        }
        for at in range(7)
    ]
    return {
        "uuid": f"{number:08x}-0000-4000-8000-000000000000",
        "number": number,
        "title": {"en_GB": words * 4, "da_DK": words * 4},
        "description": words * 100,
        "contributors": people,
        "keywords": [{"term": f"word{(number + at) % 500}", "weight": at / 2} for at in range(6)],
    }


@contextmanager
def item_server(count):
    """Serves /items by offset and size, from text made beforehand so that the server costs next to nothing."""
    items = [json.dumps(item(number)).encode() for number in range(count)]

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            query = {name: int(values[0]) for name, values in parse_qs(urlsplit(self.path).query).items()}
            start, size = query.get("offset", 0), query.get("size", 100)
            body = b'{"count": %d, "pageInformation": {"offset": %d, "size": %d}, "items": [%b]}' % (
                count,
                start,
                size,
                b",".join(items[start : start + size]),
            )
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
