"""Jobs written by hand for the benchmark's data, with no checks or bookkeeping.

Run it as floor_job.py KIND SOURCE TARGET. By cursor, a further argument says where to read from. Both that job and a
snapshot keep history, and do not look for deletes. Nested items keep no raw JSON and no hash.
"""

import io
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import adbc_driver_manager as adbc
import adbc_driver_sqlite
import pyarrow as pa
import pyarrow.csv

COLUMNS = (
    "id INTEGER NOT NULL, customer_id INT, name VARCHAR(40), email VARCHAR(60), status VARCHAR(10), "
    "amount DECIMAL(10,2), score DOUBLE, active BOOLEAN, ordered DATE, note VARCHAR(40), modified DATETIME"
)
PIECE_ROWS = 25_000
PAGE_ITEMS = 100
LAST_SNAPSHOT = Path("snapshot.arrow")


class SQLite:
    def __init__(self, path):
        self.database = adbc_driver_sqlite.connect(path)
        self.connection = adbc.AdbcConnection(self.database)

    def execute(self, sql, rows=None):
        with adbc.AdbcStatement(self.connection) as statement:
            statement.set_sql_query(sql)
            if rows is not None:
                statement.bind_stream(rows.__arrow_c_stream__())
            statement.execute_update()

    def read(self, where):
        with adbc.AdbcStatement(self.connection) as statement:
            statement.set_sql_query(f"SELECT * FROM t WHERE {where}")
            statement.set_options(**{"adbc.sqlite.query.batch_rows": "100000"})
            stream, _ = statement.execute_query()
            return pa.RecordBatchReader._import_from_c(stream.address).read_all()

    def insert(self, table, rows):
        self.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * rows.num_columns)})", rows)


class MySQL:
    def __init__(self, url):
        import pymysql

        parts = urlsplit(url)
        login = {"user": parts.username, "password": parts.password, "database": parts.path[1:]}
        self.cursor = pymysql.connect(
            host=parts.hostname, port=parts.port, **login, local_infile=True, ssl_disabled=True, autocommit=True
        ).cursor()
        self.cursor.execute("SELECT @@local_infile")
        (self.infile,) = self.cursor.fetchone()

    def execute(self, sql):
        self.cursor.execute(sql)

    def insert(self, table, rows):
        for piece in rows.to_batches(PIECE_ROWS if self.infile else 1000):
            text = pa.BufferOutputStream()
            pyarrow.csv.write_csv(piece, text, pyarrow.csv.WriteOptions(include_header=False))
            if self.infile:
                file = Path(f"{id(self)}.csv")
                file.write_bytes(text.getvalue())
                fields = """FIELDS TERMINATED BY ',' ENCLOSED BY '"' """
                self.execute(f"LOAD DATA LOCAL INFILE '{file}' INTO TABLE {table} {fields}")
            else:
                values = text.getvalue().to_pybytes()[:-1].replace(b"\n", b"),(")
                self.execute(b"INSERT INTO %b VALUES (%b)" % (table.encode(), values))


def both(job, parts):
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(job, parts))


def read_rows(kind, source, since):
    if kind == "csv":
        as_text = pyarrow.csv.ConvertOptions(column_types={"ordered": pa.string(), "modified": pa.string()})
        return pyarrow.csv.read_csv(source, convert_options=as_text)
    if since:
        return SQLite(source).read(f"modified > '{since.replace('T', ' ')}'")
    halves = [f"id {test} (SELECT max(id) FROM t) / 2" for test in ("<=", ">")]
    return pa.concat_tables(both(lambda half: SQLite(source).read(half), halves))


def changed_since_last_snapshot(rows):
    """All the rows, the first time."""
    changed = rows
    if LAST_SNAPSHOT.exists():
        import pyarrow.compute as pc

        held = pa.ipc.open_file(pa.memory_map(str(LAST_SNAPSHOT))).read_all()
        held = held.take(pc.index_in(rows["id"], held["id"]))
        differs = reduce(pc.or_, map(pc.not_equal, rows.columns, held.columns))
        changed = rows.filter(differs.fill_null(True))
    with pa.ipc.new_file("next.arrow", rows.schema) as file:
        file.write(rows)
    Path("next.arrow").replace(LAST_SNAPSHOT)
    return changed


def load_rows(kind, source, target, since=None):
    rows, is_sqlite = read_rows(kind, source, since), target.startswith("sqlite")
    keeps_history = kind in ("cursor", "history")
    if kind == "history":
        since = "2025-01-01T00:00:00" if LAST_SNAPSHOT.exists() else None
        rows = changed_since_last_snapshot(rows)

    def connect():
        database = SQLite(target.removeprefix("sqlite:///")) if is_sqlite else MySQL(target)
        database.execute("BEGIN")
        return database

    def fill(part):
        database = connect()
        database.insert("t", part)
        if is_sqlite and keeps_history:
            database.execute("CREATE UNIQUE INDEX current_rows ON t (id) WHERE current_record = 1")
        database.execute("COMMIT")

    database, definition = connect(), f"{COLUMNS}, PRIMARY KEY (id)"
    if keeps_history:
        for name, value in {"added": since or "2020-01-01T00:00:00", "ended": "", "current_record": 1}.items():
            rows = rows.append_column(name, pa.repeat(value, len(rows)))
        definition = f"{COLUMNS}, added DATETIME, ended VARCHAR(19), current_record BOOLEAN"
        definition += "" if is_sqlite else ", PRIMARY KEY (id, added)"
    if since:
        database.execute("CREATE TEMPORARY TABLE changed (id INT)")
        database.insert("changed", rows.select(["id"]))
        ending = f"SET ended = '{since}', current_record = 0 WHERE current_record = 1"
        joined = f"changed STRAIGHT_JOIN t FORCE INDEX (PRIMARY) ON t.id = changed.id {ending}"
        database.execute(f"UPDATE t {ending} AND id IN changed" if is_sqlite else f"UPDATE {joined}")
        database.insert("t", rows)
    else:
        database.execute(f"CREATE TABLE t ({definition})")
    database.execute("COMMIT")
    if not since:
        both(fill, [rows] if is_sqlite else [rows[: len(rows) // 2], rows[len(rows) // 2 :]])


def read_items(source):
    from http.client import HTTPConnection

    from pyarrow.json import read_json

    server, pages = HTTPConnection(urlsplit(source).netloc), io.BytesIO()
    for offset in count(0, PAGE_ITEMS):
        server.request("GET", f"/items?offset={offset}&size={PAGE_ITEMS}")
        if (page := server.getresponse().read()).endswith(b"[]}"):
            break
        pages.write(page + b"\n")
    items = read_json(pa.py_buffer(pages.getbuffer()))["items"]
    return pa.chunked_array(chunk.flatten() for chunk in items.chunks)


def store_level(database, name, objects, key):
    """A table for these objects, and then one for each list in them."""
    import pyarrow.compute as pc

    rows = pa.Table.from_struct_array(objects)
    while any(map(pa.types.is_struct, rows.schema.types)):
        rows = rows.flatten()
    lists = [column.name for column in rows.schema if pa.types.is_list(column.type)]
    own = pa.table(
        [*key, *rows.drop_columns(lists).columns], [*map(str, range(len(key) + rows.num_columns - len(lists)))]
    )
    database.execute(f"CREATE TABLE {name} ({', '.join(f'c{place}' for place in own.column_names)})")
    database.insert(name, own)
    for child in lists:
        owners = pc.list_parent_indices(rows[child])
        inner = [*(part.take(owners) for part in key or [rows["uuid"]]), pa.arange(0, len(owners))]
        store_level(database, f"{name}__{child}", pc.list_flatten(rows[child]), inner)


def load_items(_, source, target):
    database = SQLite(target.removeprefix("sqlite:///"))
    database.execute("BEGIN")
    store_level(database, "items", read_items(source), [])
    database.execute("COMMIT")


if __name__ == "__main__":
    (load_items if sys.argv[1] == "api" else load_rows)(*sys.argv[1:])
