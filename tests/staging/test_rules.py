import pytest

from stagepost.core.errors import ContractError
from stagepost.pipeline.references import rules_digest
from tests.staging.loading import expect, failure, file_contract, reasons, write_csv
from tests.support.project import counts

INT = {"type": "int"}


def test_each_column_rule_has_its_own_reason(project):
    emails = {text: text for text in ["a.b+c@d-e.co.uk", "o'neil@x.ie", "zoë@bücher.de"]}
    emails |= dict.fromkeys(["a@b", "a@b@c.de", "a b@c.de", "a..b@c.de", "@c.de", "a@-c.de", "a@c.d"], "invalid_email")
    urls = {text: text for text in ["https://a.example/b?c=d#e", "HTTP://localhost:80"]}
    urls |= dict.fromkeys(["a.example", "https://", "https://a b", "mailto:a@b.de"], "invalid_url")
    uuid = "00112233-4455-6677-8899-aabbccddeeff"
    expect(
        project,
        {
            "email": ({"format": "email"}, emails),
            "url": ({"format": "url"}, urls),
            "uuid": ({"format": "uuid"}, {uuid: uuid, uuid[1:]: "invalid_uuid"}),
            "short": ({"type": "varchar(3)"}, {"ééé": "ééé", "abcdef": "too_long_short"}),
            "size": ({"min_length": 2, "max_length": 3}, {"é": "too_short_size", "ab": "ab", "abcd": "too_long_size"}),
            "code": ({"pattern": "[A-Z]'?\\d"}, {"A'1": "A'1", "A12": "invalid_code"}),
            "colour": ({"one_of": ["red"]}, {"red": "red", "Red": "invalid_colour"}),
            "rate": ({"type": "float", "one_of": ["0.5", "1"]}, {"1.0": "1.0", "2": "invalid_rate"}),
            "n": (INT | {"check": "n > 0"}, {"1": "1", "0": "failed_check_n", "x": "invalid_n"}),
            "risky": ({"check": "CAST(risky AS INTEGER) > 0"}, {"1": "1", "x": "failed_check_risky"}),
        },
    )


def test_a_row_carries_all_its_reasons_and_a_cell_is_missing_or_invalid(project):
    write_csv(
        project, "t", ["id", "a", "b", "c"], [1, 1, "UK", 2], [2, " ", "", 9], [3, "x", "Oz", -1], [4, 5, "UK", -1]
    )
    columns = {"id": INT, "a": INT | {"required": True}, "b": {"required": True, "clean": "country_code"}}
    file_contract(project, t={"columns": columns | {"c": INT | {"check": "c > 0"}}, "rules": {"in order": "a < c"}})
    project.ingest()
    assert reasons(project) == {
        "2": "missing_a; missing_b",
        "3": "failed_check_c; invalid_a; invalid_b",
        "4": "failed_check_c; in order",
    }


def test_rows_that_share_a_key_and_differ_are_all_rejected_and_one_exact_repeat_loads(project):
    write_csv(project, "t", ["id", "v"], [1, "a"], [1, "b"], [2, "c"], ["02", " C"], [3, "d"])
    file_contract(project, t={"key": "id", "columns": {"id": INT, "v": {"clean": "lower"}}})
    assert counts(project.ingest()["t"]) == (5, 3, 2, 0, 0, 0)
    assert reasons(project, by="v") == dict.fromkeys(["a", "b", " C"], "duplicate_id")


def test_a_unique_value_stays_unique_across_runs(project):
    def load(*rows):
        write_csv(project, "t", ["id", "v", "n"], *rows)
        project.ingest()
        return reasons(project)

    file_contract(project, t={"key": "id", "columns": {"id": INT, "v": {"unique": True}, "n": INT}})
    assert load([1, "a", 0], [2, "b", 0], [3, "c", 0], [4, "c", 0], [5, "", 0], [6, "", 0]) == dict.fromkeys(
        "34", "duplicate_v"
    )
    assert load([1, "b", 0], [2, "a", 0]) == {}
    assert load([7, "a", 0], [5, "e", 0]) == {"7": "duplicate_v"}
    # Row 1 keeps b, so row 2 can't take it and keeps a, so row 8 can't take that.
    chain = load([1, "z", "bad"], [2, "b", 0], [8, "a", 0], [9, "new", 0])
    assert chain == {"1": "invalid_n", "2": "duplicate_v", "8": "duplicate_v"}


def test_unique_without_a_key_loads_a_row_once(project):
    write_csv(project, "t", ["id", "v"], [1, "a"], [1, "a"], [2, "b"], [3, "b"])
    file_contract(project, t={"columns": {"id": INT, "v": {"unique": True}}})
    assert counts(project.ingest()["t"]) == (4, 3, 1, 0, 0, 0)
    assert counts(project.ingest()["t"]) == (4, 3, 0, 0, 1, 0)


def test_a_database_row_may_take_the_unique_value_of_a_deleted_one_but_not_of_an_unread_one(project):
    project.source(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, at INTEGER);"
        "INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3)"
    )
    project.contract({"t": {"cursor": "at", "columns": {"v": {"unique": True}}, "other_columns": "keep"}})
    project.ingest()
    project.source("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (4, 'a', 4), (5, 'b', 5)")
    assert not project.run().ok
    assert reasons(project) == {"5": "duplicate_v"}


def shop(project, reference="People"):
    file_contract(
        project,
        t={"key": "id", "columns": {"id": INT, "person": INT | {"references": reference}}},
        people={"key": "no", "columns": {"no": INT, "badge": {"required": True}}},
    )


def foreign_keys(project):
    return project.rows("""SELECT "from", "table", "to" FROM pragma_foreign_key_list('t')""")


def test_the_order_of_a_rejected_person_loads_once_the_person_is_mended(project):
    shop(project)
    write_csv(project, "people", ["no", "badge"], [1, "a"], [2, ""])
    write_csv(project, "t", ["id", "person"], [1, 1], [2, 2], [3, ""], [4, "x"])
    project.ingest()
    assert reasons(project) == {"2": "unknown_person", "4": "invalid_person"}
    write_csv(project, "people", ["no", "badge"], [2, "b"])
    project.ingest()
    assert project.rows("SELECT id FROM {t} ORDER BY id") == [(1,), (2,), (3,)]
    assert foreign_keys(project) == [("person", "people", "no")]


def test_a_reference_to_another_column_is_checked_without_a_foreign_key(project):
    shop(project, "people.BADGE")
    write_csv(project, "people", ["no", "badge"], [1, "70"])
    write_csv(project, "t", ["id", "person"], [1, 70], [2, 1])
    assert "people.BADGE, which has never been loaded" in project.run(tables=("t",)).tables["t"].error
    project.ingest()
    assert reasons(project) == {"2": "unknown_person"}
    assert foreign_keys(project) == []


def test_a_self_reference_rejects_everything_that_hangs_from_a_bad_row(project):
    file_contract(project, t={"key": "id", "columns": {"id": INT, "boss": INT | {"references": "T"}}})
    write_csv(project, "t", ["id", "boss"], [2, 1], [1, 1], [3, "x"], [4, 3], [5, 4], [6, 99])
    project.ingest()
    assert reasons(project) == {"3": "invalid_boss"} | dict.fromkeys("456", "unknown_boss")
    write_csv(project, "t", ["id", "boss"], [7, 2])
    assert counts(project.ingest()["t"]) == (1, 0, 1, 0, 0, 0)


def test_rule_files_select_bad_rows_join_other_tables_and_are_recorded(project):
    shop(project, None)
    write_csv(project, "people", ["no", "badge"], [1, "ok"], [2, "barred"])
    write_csv(project, "t", ["id", "person"], [1, 1], [2, 2], [3, 3], [4, 3])
    project.write("sql/macros/own.sql", "CREATE MACRO is_barred(text) AS text = 'barred';")
    folder = "sql/validate/job/T"
    project.write(f"{folder}/barred.sql", "SELECT t.* FROM t JOIN People ON no = person WHERE is_barred(badge); -- end")
    project.write(f"{folder}/greedy.sql", "WITH n AS (FROM t) SELECT person FROM n GROUP BY 1 HAVING count(*) > 1")
    project.write(f"{folder}/last.sql", "SELECT max(id) AS id, 0 AS person FROM t")
    project.ingest()
    assert reasons(project) == {"2": "barred", "3": "greedy", "4": "greedy; last"}
    recorded = {file for (file,) in project.staged("SELECT file FROM meta.statements WHERE length(checksum) = 64")}
    assert {"macros/own.sql", "macros/cleaners.sql", "validate/job/T/barred.sql"} <= recorded


def test_a_new_rule_file_is_applied_to_rows_that_a_cursor_would_skip(project):
    project.source("CREATE TABLE t (id INTEGER PRIMARY KEY, at INTEGER); INSERT INTO t VALUES (1, 1), (2, 2)")
    project.contract({"t": {"cursor": "at"}})
    project.ingest()
    project.write("sql/validate/job/t/early.sql", "FROM t WHERE id = 1")
    project.run()
    assert reasons(project) == {"1": "early"}


def test_the_digest_follows_the_tables_rule_files_and_the_projects_macros(project):
    shop(project)
    seen = [rules_digest(project.load(), "t")]
    for path, text in [
        ("validate/job/t/a", "1"),
        ("validate/job/t/a", "2"),
        ("macros/m", "3"),
        ("validate/job/people/a", "4"),
    ]:
        project.write(f"sql/{path}.sql", text)
        seen.append(rules_digest(project.load(), "t"))
    assert len(set(seen[:4])) == 4
    assert seen[4] == seen[3]


@pytest.mark.parametrize(
    ("text", "said"),
    [("FROM nowhere", "does not work: Catalog Error: Table with name nowhere"), ("SELECT 1", "selects no column of t")],
)
def test_a_broken_rule_file_fails_its_table_and_is_named(project, text, said):
    write_csv(project, "t", ["id"], [1])
    file_contract(project, t={})
    project.write("sql/validate/job/t/own.sql", text)
    assert f"sql/validate/job/t/own.sql {said}" in failure(project)


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        ("t/own", "SELECT FROM WHERE", "t/own.sql must be one SELECT"),
        ("t/own", "-- nothing yet", "t/own.sql must be one SELECT"),
        ("tt/own", "FROM t", "sql/validate/job/tt is named after no table. Did you mean 't'"),
    ],
)
def test_a_rule_file_that_could_never_run_is_a_wrong_contract(project, path, text, said):
    write_csv(project, "t", ["id"], [1])
    file_contract(project, t={})
    project.write(f"sql/validate/job/{path}.sql", text)
    with pytest.raises(ContractError, match=said):
        project.run()
