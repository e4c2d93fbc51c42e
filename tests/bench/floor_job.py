"""A job written by hand for this one table, with no checks, staging or bookkeeping.

Run it as floor_job.py KIND SOURCE TARGET. By cursor, a further argument says where to read from. That job keeps
history, and does not look for deletes.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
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


def load_rows(kind, source, target, since=None):
    rows, is_sqlite = read_rows(kind, source, since), target.startswith("sqlite")

    def connect():
        database = SQLite(target.removeprefix("sqlite:///")) if is_sqlite else MySQL(target)
        database.execute("BEGIN")
        return database

    def fill(part):
        database = connect()
        database.insert("t", part)
        database.execute("COMMIT")

    database, definition = connect(), f"{COLUMNS}, PRIMARY KEY (id)"
    if kind == "cursor":
        for name, value in {"added": since or "2020-01-01T00:00:00", "ended": "", "current_record": 1}.items():
            rows = rows.append_column(name, pa.repeat(value, len(rows)))
        definition = f"{COLUMNS}, added DATETIME, ended VARCHAR(19), current_record BOOLEAN, PRIMARY KEY (id, added)"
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


if __name__ == "__main__":
    load_rows(*sys.argv[1:])
