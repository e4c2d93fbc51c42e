"""Which tables and columns a contract leads to."""

import pytest

from stagepost.pipeline.deploy import definitions


def test_found_tables_lose_their_schema_unless_two_would_clash(project):
    names = ["HR.Department", "HR.Note", "Sales.Note", "Person.Password", "plain"]
    project.source(
        "".join(f'CREATE TABLE "{name}" (id INT PRIMARY KEY);' for name in names) + "CREATE TABLE log (line TEXT)"
    )
    project.contract(
        source={"url": "sqlite:///source.sqlite", "include": "*", "exclude": ["person.password", "Not.There"]}
    )
    tables = project.ingest()
    assert set(tables) == {"Department", "HR_Note", "Sales_Note", "plain", "log"}
    assert "loaded by truncate" in tables["log"].notes[0]


def test_a_misspelt_exclude_is_noted_on_the_table_that_it_missed(project):
    project.source("".join(f"CREATE TABLE {name} (id INT PRIMARY KEY);" for name in ("salary", "orders", "orders_old")))
    project.contract(source={"url": "sqlite:///source.sqlite", "include": "*", "exclude": ["salery", "orders_old"]})
    assert {name: table.notes for name, table in project.ingest().items()} == {
        "orders": (),
        "salary": ("`exclude` has 'salery', which matches nothing. If it means this table, write 'salary'.",),
    }


def test_a_listed_table_adjusts_one_that_include_finds_and_entity_params_mirrors_it(project):
    project.source(
        'CREATE TABLE "HR.A" (id INT PRIMARY KEY, at DATE); CREATE TABLE "HR.B" (id INT PRIMARY KEY); '
        "CREATE TABLE c (id INT PRIMARY KEY)"
    )
    source = {"url": "sqlite:///source.sqlite", "include": ["*"]}
    project.contract({"B": {"chunksize": 5}, "c": {"active": False}}, source=source, defaults={"cursor": "at"})
    assert set(project.ingest()) == {"A", "B"}
    assert project.rows(
        "SELECT table_name, entity_name, modified_field, chunksize, active FROM entity_params ORDER BY 1"
    ) == [
        ("A", "HR.A", "at", 1_000_000, 1),
        ("B", "HR.B", None, 5, 1),
        ("c", "c", "at", 1_000_000, 0),
    ]


@pytest.mark.parametrize(
    ("others", "expected"), [("drop", ["name", "id", "absent"]), ("keep", ["id", "name", "secret", "absent"])]
)
def test_columns_decides_the_targets_columns_and_the_summary_names_the_rest(project, others, expected):
    project.source(
        "CREATE TABLE t (ID INT PRIMARY KEY, name TEXT, secret TEXT); INSERT INTO t VALUES (1, 'a', 's'), "
        "(2, NULL, 's')"
    )
    columns = {"name": {"required": True}, "id": {}, "absent": {"type": "date"}}
    project.contract({"t": {"columns": columns, "other_columns": others, "load": "upsert"}})
    table = project.run().tables["t"]
    assert [name for (name,) in project.rows("SELECT name FROM pragma_table_info('t')")] == expected
    assert table.failures == {"missing_name": 1}
    assert ("absent" in " ".join(table.notes), "secret" in " ".join(table.notes)) == (True, others == "drop")


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ({"from": "thing"}, "Did you mean 'things'"),
        ({"from": "things", "key": "idd"}, "Did you mean 'id'"),
        ({"from": "things", "cursor": "when"}, "no column 'when'"),
        ({"from": "things", "load": "incremental"}, "needs a key"),
        ({"query": "SELECT absent FROM things"}, "no such column: absent"),
    ],
)
def test_a_contract_that_does_not_fit_the_source_says_why(project, table, says):
    project.source("CREATE TABLE things (id INT)")
    project.contract({"t": table})
    assert says in project.run().reason


def test_a_dry_run_creates_nothing(project):
    project.source("CREATE TABLE t (id INT PRIMARY KEY)")
    project.contract()
    assert any("CREATE UNIQUE INDEX" in statement for statement in definitions(project.load()))
    assert {path.name for path in project.folder.iterdir()} == {"contracts", "source.sqlite"}
