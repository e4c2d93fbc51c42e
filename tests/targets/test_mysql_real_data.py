"""Public databases through a real MySQL."""

import json
import re
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from tests.support.project import SHARED_DATA, Project
from tests.support.soak import soak_only


def shared(name):
    if not (SHARED_DATA / name).is_dir():
        pytest.skip(f"../shared/data/{name} is absent.")
    return SHARED_DATA / name


@soak_only
def test_adventureworks_goes_into_mysql_and_back_out_equal_cell_by_cell(tmp_path, mysql_url):
    folder = shared("adventureworks")
    schema = json.loads((folder / "schema.json").read_text(encoding="utf-8"))["tables"]
    files = {full.partition(".")[2]: full for full in schema if (folder / f"{full}.parquet").exists()}
    tables = {name: {"from": f"{full}.parquet", "key": schema[full]["primary_key"]} for name, full in files.items()}
    project = Project(tmp_path)
    project.contract(tables, "in", source={"path": str(folder)}, target={"url": mysql_url}, defaults={"load": "upsert"})
    project.contract(name="out", source={"url": mysql_url, "include": list(files)}, defaults={"load": "upsert"})
    for name in ("in", "out"):
        assert sum(table.inserted for table in project.ingest(name).values()) == 720_150
    differences = []
    for name, full in files.items():
        original, back = f"FROM '{(folder / full).as_posix()}.parquet'", f'FROM current."{name}"'
        names = ", ".join(f'"{column[0]}"' for column in duckdb.sql(f"DESCRIBE {original}").fetchall())
        differences.append(f"SELECT '{name}' FROM (SELECT {names} {original} EXCEPT ALL SELECT {names} {back})")
    assert project.staged(f"SELECT DISTINCT * FROM ({' UNION ALL '.join(differences)})", "out") == []


@soak_only
def test_sakila_loads_from_mysql_with_include(tmp_path, mysql_server, mysql_url):
    folder, name = shared("sakila"), mysql_url.rpartition("/")[2]
    with pa.input_stream(folder / "sakila-data.mysql.sql.zst") as stream:
        script = (folder / "sakila-tables.mysql.sql").read_bytes() + stream.read()
    copy = f"{name}_copy"
    with mysql_server.connect(name) as connection, connection.cursor() as cursor, mysql_server.database(copy):
        for statement in re.split(rb";\r?\n", script):
            if re.search(rb"^(CREATE TABLE|INSERT|SET FOREIGN)", statement, re.MULTILINE):
                cursor.execute(statement)
        project = Project(tmp_path, {"url": mysql_url, "schema": copy})
        project.contract(source={"url": mysql_url, "include": ["*"]}, defaults={"cursor": "last_update"})
        tables = project.ingest()
        assert (len(tables), tables["rental"].inserted, tables["film"].inserted) == (16, 16_044, 1000)
        cursor.execute("SET time_zone = '+00:00'")
        for table in tables:
            cursor.execute(f"SELECT * FROM {table}")
            original = set(cursor.fetchall())
            assert {row[:-3] for row in project.rows(f"SELECT * FROM {{{table}}}")} == original
        cursor.execute("UPDATE film SET rental_rate = 9.99 WHERE film_id = 1")
        assert {name for name, table in project.ingest().items() if table.inserted or table.updated} == {"film"}
        rates = project.rows("SELECT rental_rate, current_record FROM {film} WHERE film_id = 1 ORDER BY 2")
        assert rates == [(Decimal("0.99"), 0), (Decimal("9.99"), 1)]
