"""The shipped contract on the real AdventureWorks."""

import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from stagepost.core.shipped import shipped
from tests.support import adventureworks


@pytest.mark.skipif(not adventureworks.FOLDER.is_dir(), reason="../shared/data/adventureworks is absent.")
def test_every_cell_arrives_and_edits_make_exactly_their_history(project, monkeypatch):
    names = adventureworks.write_database(project.folder / "source.sqlite")
    shutil.copy(shipped("contracts") / "adventureworks.yaml", project.folder / "contracts/job.yaml")
    monkeypatch.setenv("ADVENTUREWORKS_URL", "sqlite:///source.sqlite")
    monkeypatch.setenv("ODS_URL", "sqlite:///target.sqlite")

    def changes():
        found = {name: (one.inserted, one.updated, one.deleted) for name, one in project.ingest().items()}
        return {name: counted for name, counted in found.items() if any(counted)}

    def differing():
        with closing(sqlite3.connect(project.folder / "source.sqlite")) as database:
            database.execute("ATTACH ? AS target", [str(project.folder / "target.sqlite")])
            for name in names:
                columns = ", ".join(f"[{row[1]}]" for row in database.execute(f"PRAGMA main.table_info([{name}])"))
                source = f"SELECT {columns} FROM main.[{name}]"
                target = f"SELECT {columns} FROM target.[{name.partition('.')[2]}] WHERE current_record"
                if Counter(database.execute(source)) != Counter(database.execute(target)):
                    yield name

    first = changes()
    assert (len(first), sum(inserted for inserted, _, _ in first.values()), "Password" in first) == (66, 720_150, False)
    project.source(
        "UPDATE [HumanResources.Department] SET Name = 'Renamed', "
        "ModifiedDate = '2026-01-01 00:00:00' WHERE DepartmentID = 1;"
        "DELETE FROM [Sales.SalesOrderDetail] WHERE SalesOrderID = 43659;"
        "INSERT INTO [Sales.Currency] VALUES ('XTS', 'Late', '2001-01-01 00:00:00')"
    )
    assert changes() == {"Department": (0, 1, 0), "SalesOrderDetail": (0, 0, 12), "Currency": (1, 0, 0)}
    assert changes() == {}
    assert list(differing()) == []
    versions = project.rows(
        "SELECT Name, current_record FROM Department WHERE DepartmentID = 1 ORDER BY ingest_datetime"
    )
    assert versions == [("Engineering", 0), ("Renamed", 1)]
    assert project.rows("SELECT count(*), min(SalesOrderID) FROM SalesOrderDetail WHERE NOT current_record") == [
        (12, 43659)
    ]
