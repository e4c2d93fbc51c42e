"""A key that another table references is widened."""

import pytest

from stagepost.pipeline.verify import verify
from tests.faults.story import succeeded
from tests.support.project import Project


@pytest.mark.parametrize(
    ("narrow", "wide", "large"), [("int", "bigint", 2**40), ("varchar(3)", "varchar(300)", "x" * 200)]
)
@pytest.mark.parametrize("server", ["mysql", "mariadb"])
def test_a_column_that_a_foreign_key_uses_is_widened_and_stays_linked(request, tmp_path, server, narrow, wide, large):
    project = Project(tmp_path, {"url": request.getfixturevalue(f"{server}_url")})
    links = "information_schema.referential_constraints WHERE constraint_schema = DATABASE()"

    def load(kind, *keys):
        project.write("data/parent.csv", "".join(f"{key}\n" for key in ("id", *keys)))
        project.write("data/child.csv", "n,parent\n" + "".join(f"{n},{key}\n" for n, key in enumerate(keys)))
        columns = {"n": {"type": "int"}, "parent": {"type": kind, "references": "parent"}}
        tables = {
            "parent": {"from": "parent.csv", "key": "id", "columns": {"id": {"type": kind}}},
            "child": {"from": "child.csv", "key": "n", "columns": columns},
        }
        project.contract(tables, source={"path": "data"})
        project.ingest()
        assert project.rows(f"SELECT table_name, referenced_table_name FROM {links}") == [("child", "parent")]

    load(narrow, 1)
    load(wide, 1, large)
    assert project.rows("SELECT id FROM {parent} JOIN {child} ON parent = id WHERE n = 1") == [(large,)]
    succeeded(project, project.run(verify))
