"""`just breadth`: other shapes and commands, through the command line and through Python; and growth."""

import argparse
import json
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from tempfile import TemporaryDirectory

import duckdb

import stagepost
from tests.bench import data
from tests.bench.timing import print_table, timed
from tests.bench.tools import compile_stagepost
from tests.support import adventureworks, servers
from tests.support.project import SHARED_DATA, STAGEPOST, Project

MILLION = 1_000_000
TYPED = {name: {"type": kind} for name, kind in data.COLUMNS.items()}


def database(project, tables, **sections):
    (project.folder / "source.sqlite").unlink(missing_ok=True)
    data.write_sqlite(project.folder / "source.sqlite", tables)
    project.contract(**sections)


def plain(project, rows, changed_every=0, **sections):
    database(project, {"t": (data.definitions(), data.rows_sql(rows, changed_every))}, **sections)


def files(project, pattern, **table):
    project.contract({"t": {"from": pattern, "key": "id", "columns": TYPED, **table}}, source={"path": "."})


# Each shape prepares a project, and yields a title and a job's arguments for each thing to be timed.


def adventure(project):
    if adventureworks.FOLDER.is_dir():
        adventureworks.write_database(project.folder / "source.sqlite")
        project.contract(defaults={"cursor": "ModifiedDate"})
        yield "AdventureWorks, 66 tables", "ingest"
        yield "AdventureWorks, nothing changed", "ingest"


def many_tables(project):
    database(project, {f"t{number}": (data.definitions(), data.rows_sql(10)) for number in range(500)})
    yield "500 tables of 10 rows", "ingest"
    yield "500 tables, nothing changed", "ingest"


def many_columns(project):
    kinds = [("INTEGER", "i * {}"), ("TEXT", "'v' || (i + {})"), ("REAL", "i / (1 + {})")]
    columns = [(f"c{at} {kinds[at % 3][0]}", kinds[at % 3][1].format(at)) for at in range(499)]
    names, values = (", ".join(parts) for parts in zip(*columns, strict=True))
    database(project, {"t": (f"id INTEGER PRIMARY KEY, {names}", f"SELECT i, {values} FROM range(20000) AS n (i)")})
    yield "500 columns, 20,000 rows", "ingest"
    yield "500 columns, nothing changed", "ingest"


def keys(project):
    rows = f"SELECT md5(id::VARCHAR)::UUID::VARCHAR, * FROM ({data.rows_sql(MILLION)})"
    database(project, {"t": (f"uuid TEXT, {data.definitions()}", rows)})
    for title, table in {
        "text": {"key": "email"},
        "UUID": {"key": "uuid"},
        "composite": {"key": ["status", "ordered", "id"]},
    }.items():
        project.contract({title: {"from": "t", **table}})
        yield f"1M rows, {title} key", "ingest"


def large_values(project):
    text = "array_to_string([md5((i * 40000 + n)::VARCHAR) FOR n IN range(32768)], '')"
    database(project, {"t": ("id INTEGER PRIMARY KEY, body TEXT", f"SELECT i, {text} FROM range(500) AS n (i)")})
    yield "500 values of 1 MB", "ingest"
    yield "500 values of 1 MB, nothing changed", "ingest"


def commands(project):
    plain(project, MILLION)
    yield "1M rows, first load", "ingest"
    plain(project, MILLION, 50)
    yield "`plan`, 2% changed", "plan"
    yield "`verify`", "verify"
    yield "`replay`", "replay"
    project.execute("DROP TABLE t")
    yield "`publish`", "publish"
    plain(project, MILLION, 1)
    yield "All rows changed", "ingest"
    project.write("sql/models/job/totals.sql", "SELECT customer_id, sum(amount) AS total FROM t GROUP BY 1")
    yield "Nothing changed, and a new model of 50,000 rows", "ingest"


def server_sources(project):
    for running in (servers.mysql, servers.postgresql):
        with running() as server, server.database("bench") as url, server.connect("bench") as connection:
            cursor, source = connection.cursor(), {"url": url}
            data.write_server(cursor, data.rows_sql(MILLION))
            forget(project)
            project.contract({"t": {"cursor": "modified"}}, source=source)
            yield f"From {server.name}, 1M rows", "ingest"
            cursor.execute("UPDATE t SET amount = amount + 1, modified = '2025-01-01' WHERE id % 50 = 0")
            yield f"From {server.name}, 2% changed, by cursor", "ingest"
            project.contract({"selected": {"query": "SELECT * FROM t", "key": "id"}}, source=source)
            yield f"From {server.name}, 1M rows of a `query`", "ingest"


def csv(project):
    data.write_csv(project.folder / "t.csv", data.rows_sql(MILLION))
    files(project, "t.csv")
    yield "CSV, 1M rows", "ingest"
    spoiled = ", ".join(
        f"CASE WHEN id % 10 = {at} THEN {bad} ELSE {name}::VARCHAR END AS {name}"
        for at, (name, bad) in enumerate(
            {"amount": "'n/a'", "ordered": "'2021-02-30'", "status": "'far too long'"}.items()
        )
    )
    data.write_csv(project.folder / "t.csv", f"SELECT * REPLACE ({spoiled}) FROM ({data.rows_sql(MILLION)})")
    forget(project)
    yield "CSV, 1M rows, 30% bad", "ingest"


def small_files(project):
    with duckdb.connect() as engine:
        select = f"SELECT *, id % 1000 AS part FROM ({data.rows_sql(100_000)})"
        engine.execute(f"COPY ({select}) TO '{project.folder.as_posix()}/parts' (FORMAT csv, PARTITION_BY part)")
    files(project, "parts/*/*.csv")
    yield "1,000 files of 100 rows", "ingest"


def excel(project):
    duckdb.sql(data.rows_sql(100_000)).pl().write_excel(project.folder / "t.xlsx")
    files(project, "t.xlsx")
    yield "Excel, 100,000 rows", "ingest"


def pure(project):
    spec = SHARED_DATA / "pure" / "pure-5.34.1.yaml"
    if spec.exists():
        with data.item_server(0) as url:
            project.contract(source={"openapi": str(spec), "base_url": url, "discover": True, "rps": 0})
            yield "All of Pure, empty, first run", "ingest"
            yield "All of Pure, empty, second run", "ingest"


def growth(project):
    for rows, limit in ((MILLION, {}), (10 * MILLION, {}), (10 * MILLION, {"memory_limit": "400MB"})):
        title = f"{rows // MILLION}M rows" + "".join(f", `memory_limit: {size}`" for size in limit.values())
        forget(project)
        plain(project, rows, **limit)
        yield f"{title}, database", "ingest"
        plain(project, rows, 50, **limit)
        yield f"{title}, snapshot with 2% changed", "ingest"
        if not limit:
            forget(project)
            data.write_csv(project.folder / "t.csv", data.rows_sql(rows))
            files(project, "t.csv")
            yield f"{title}, CSV", "ingest"


def year(project):
    plain(project, 100_000, defaults={"cursor": "modified"})
    stagepost.ingest("job", project=project.folder)
    for day in range(2, 366):
        with closing(sqlite3.connect(project.folder / "source.sqlite")) as source, source:
            source.execute(
                f"UPDATE t SET amount = {day}, modified = datetime('2024-01-01', '{day} days') WHERE id % 500 = {day}"
            )
        if day in (2, 365):
            yield f"100,000 rows, daily run {day}", "ingest"
            size = sum(path.stat().st_size for path in (project.folder / "staging").rglob("*"))
            print(f"Staging after run {day}: {size / 1e6:.1f} MB", file=sys.stderr)
        else:
            stagepost.ingest("job", project=project.folder)


def forget(project):
    shutil.rmtree(project.folder / "staging", ignore_errors=True)
    (project.folder / "target.sqlite").unlink(missing_ok=True)


def measure(shape, in_python):
    """Yields each title with the command's timing, or with the seconds that the call takes in this process."""
    with TemporaryDirectory(prefix="stagepost-bench-") as folder:
        project = Project(folder)
        for title, job in shape(project):
            began = time.perf_counter()
            if in_python:
                ok = getattr(stagepost, job)("job", project=project.folder).ok
                result = f"{time.perf_counter() - began:.2f}" if ok else "failed"
            else:
                result = timed([*STAGEPOST, job, "job"], project.folder)
            print(f"{title}: {result}" + ("" if in_python else f", {result.megabytes:.0f} MB"), file=sys.stderr)
            yield title, result


SHAPES = (
    adventure,
    many_tables,
    many_columns,
    keys,
    large_values,
    commands,
    server_sources,
    csv,
    small_files,
    excel,
    pure,
    growth,
    year,
)


def main():
    parser = argparse.ArgumentParser(prog="just breadth", description=__doc__)
    parser.add_argument("shapes", nargs="*", help=f"any of: {json.dumps([shape.__name__ for shape in SHAPES])}")
    parser.add_argument("--no-python", action="store_true", help="time the command line alone")
    arguments = parser.parse_args()
    compile_stagepost()
    rows = []
    for shape in (shape for shape in SHAPES if not arguments.shapes or shape.__name__ in arguments.shapes):
        called = {} if arguments.no_python or shape in (growth, year) else dict(measure(shape, in_python=True))
        rows += [[title, one, f"{one.megabytes:.0f}", called.get(title, "")] for title, one in measure(shape, False)]
    print_table(["Job", "Command line", "Peak MB", "Python"], rows)
    sys.exit(any(row[1].problem or row[3] == "failed" for row in rows))


if __name__ == "__main__":
    main()
