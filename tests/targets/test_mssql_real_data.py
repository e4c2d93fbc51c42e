"""The real AdventureWorks through a real T-SQL server."""

import json

import pytest

from stagepost.core.names import identifier
from tests.support import tsql
from tests.support.project import SHARED_DATA, Project

FOLDER = SHARED_DATA / "adventureworks"
# The server rewrites XML as it stores it, and Babelfish lacks the other two.
STAND_INS = {"xml": "nvarchar(max)", "hierarchyid": "varbinary(892)", "geography": "varbinary(max)"}


@pytest.mark.parametrize(("driver", "made_by"), [("mssql-python", "stagepost"), ("pyodbc", "user")])
def test_adventureworks_goes_in_and_back_out_equal_cell_by_cell(tmp_path, mssql_server_url, driver, made_by):
    if not FOLDER.is_dir():
        pytest.skip("../shared/data/adventureworks is absent.")
    schema = json.loads((FOLDER / "schema.json").read_text(encoding="utf-8"))["tables"]
    files = {path.stem.partition(".")[2]: path for path in FOLDER.glob("*.parquet")}
    described = {name: schema[path.stem] for name, path in files.items()}
    tables = {name: {"from": path.name, "key": described[name]["primary_key"]} for name, path in files.items()}
    with tsql.fresh_database(mssql_server_url, tsql.DRIVERS[driver]) as address:
        project, url = Project(tmp_path), tsql.url_of(address)
        if made_by == "user":
            tsql.run(address, "CREATE SCHEMA ods", *(as_declared(name, table) for name, table in described.items()))
        load = {"load": "incremental" if made_by == "stagepost" else "upsert"}
        project.contract(
            tables, "in", source={"path": str(FOLDER)}, target={"url": url, "schema": "ods"}, defaults=load
        )
        back = {name: {"from": f"ods.{name}", "key": table["key"], "load": "upsert"} for name, table in tables.items()}
        for name, table in back.items():
            table["columns"] = {column["name"]: {} for column in described[name]["columns"]}
        project.contract(back, "out", source={"url": url})
        assert sum(table.inserted for table in project.ingest("in").values()) == 720_150
        assert sum(table.inserted for table in project.ingest("out").values()) == 720_150
    changed = [
        f"SELECT '{name}' FROM (SELECT {columns} FROM '{path.as_posix()}' "
        f"EXCEPT ALL SELECT {columns} FROM current.{name})"
        for name, path in files.items()
        for columns in [", ".join(f'"{column}"' for column in back[name]["columns"])]
    ]
    assert project.staged(" UNION ".join(changed), "out") == []


def as_declared(name, table):
    columns = [
        f"{identifier(column['name'])} {STAND_INS.get(column['type'], column['type'])}"
        f"{' IDENTITY' * column.get('identity', False)} {'NULL' if column['nullable'] else 'NOT NULL'}"
        for column in table["columns"]
    ]
    return f"CREATE TABLE ods.[{name}] ({', '.join(columns)}, PRIMARY KEY ([{'], ['.join(table['primary_key'])}]))"
