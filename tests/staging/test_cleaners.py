import iso3166
import pytest

from stagepost.core.errors import ContractError
from stagepost.staging.engine import start_engine
from tests.staging.loading import expect, failure, file_contract, reasons, write_columns, write_csv


def test_the_shipped_cleaners_tidy_text(project):
    names = {"JOhN   SmiTh  ": "John Smith", "o'dennehy": "O'Dennehy", "anne-marie": "Anne-Marie"}
    names |= {"CHILDREN'S art": "Children's Art", "kids' (big) set": "Kids' (Big) Set", "émile\u00a0\tżak": "Émile Żak"}
    names |= {"d’angelo": "D’Angelo", "1ST place": "1st Place", "i'll": "I'll", "67 µm": "67 µm"}
    kept = {"Hdmi Cable": "HDMI Cable", "usb-c/hdmi": "Usb-C/HDMI", "usb-c hub": "USB-C Hub", "hdmis": "Hdmis"}
    countries = {"Russia": "RUS", "vietnam": "VNM", "South Korea": "KOR", "Czech Republic": "CZE", "UK": "GBR"}
    countries |= {"U.S.A.": "USA", "NA": "NAM", "the Netherlands": "NLD", "Cote d'Ivoire": "CIV", "St. Lucia": "LCA"}
    countries |= {"Trinidad & Tobago": "TTO", "": None} | dict.fromkeys(["Atlantis", "Korea", "-"], "invalid_country")
    expect(
        project,
        {
            "name": ({"clean": ["squish", "title"]}, names),
            "kept": ({"clean": "title", "keep_case": ["HDMI", "USB-C"]}, kept),
            "low": ({"clean": "lower"}, {" ÀB ": "àb"}),
            "high": ({"clean": "upper"}, {"àb": "ÀB"}),
            "country": ({"type": "varchar(3)", "clean": "country_code"}, countries),
        },
    )


def test_every_iso_code_and_name_gives_its_own_country(tmp_path):
    spellings = {text: one.alpha3 for one in iso3166.countries for text in one}
    with start_engine(tmp_path, tmp_path) as engine:
        found = engine.execute("SELECT text, country_code(text) FROM unnest(?) AS t (text)", [list(spellings)])
        assert dict(found.fetchall()) == spellings


def test_a_projects_macro_is_a_cleaner_and_null_or_an_error_from_it_is_invalid(project):
    project.write(
        "sql/macros/own.sql",
        "CREATE MACRO digits(text) AS nullif(regexp_replace(text, '\\D', '', 'g'), '');"
        "CREATE MACRO doubled(text) AS CAST(text AS INTEGER) * 2;"
        "CREATE MACRO size(text) AS (SELECT n FROM (VALUES ('S', 1)) AS sizes (label, n) WHERE label = text);",
    )
    expect(
        project,
        {
            "phone": ({"type": "bigint", "clean": "digits"}, {"(01) 23": "123", "none": "invalid_phone", "": None}),
            "twice": ({"type": "int", "clean": "doubled"}, {"4": "8", "four": "invalid_twice"}),
            "sized": ({"type": "int", "clean": ["upper", "size"]}, {"s": "1", "XL": "invalid_sized"}),
        },
    )


def test_clean_sql_sees_the_rows_trimmed_cells_and_its_result_is_cleaned_and_read(project):
    rows = [("1", " ann ", "lee", "EUR 1.234,50", "2"), ("2", "bo", "-", "", ""), ("3", "c", "d", "1,5", "two")]
    write_csv(project, "t", ["id", "first", "last", "Cost", "n"], *rows)
    columns = {
        "id": {"type": "int"},
        "name": {"clean_sql": "concat_ws(' ', first, last) -- joined", "clean": "title"},
        "price": {"from": "Cost", "type": "float", "clean_sql": "replace(price, 'EUR', '')"},
        "n": {"type": "int", "clean_sql": "coalesce(CAST(n AS INTEGER), 0) + 1"},
    }
    file_contract(project, t={"columns": columns, "null_values": ["-"]})
    project.ingest()
    assert project.staged("FROM current.t ORDER BY id") == [(1, "Ann Lee", 1234.5, 3), (2, "Bo", None, 1)]
    assert reasons(project) == {"3": "invalid_n"}
    assert project.staged("SELECT first, price, n FROM landing.t AS t (id, first, last, price, n) ORDER BY id") == [
        (row[1], *row[3:]) for row in rows[:2]
    ]


def test_a_databases_text_is_cleaned_only_on_request_and_its_raw_form_is_kept(project):
    project.source(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT, b TEXT, n INTEGER);"
        "INSERT INTO t VALUES (1, ' x ', ' y\t', NULL), (2, '', NULL, 5)"
    )
    columns = {"b": {"clean": "trim"}, "n": {"clean_sql": "coalesce(n, 0) * 2"}}
    project.contract({"t": {"columns": columns, "other_columns": "keep"}})
    project.ingest()
    assert project.staged("FROM current.t ORDER BY id") == [(1, " x ", "y", 0), (2, "", None, 10)]
    assert project.staged("SELECT b, n FROM landing.t ORDER BY id") == [(" y\t", None), (None, "5")]


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"clean": "titel"}, "t.v names the unknown cleaner 'titel'. Did you mean 'title'"),
        ({"keep_case": "HDMI"}, "t.v has `keep_case`, which only `title` uses"),
        ({"references": "tt.id"}, "t.v references 'tt.id', which is no table here. Did you mean 't'"),
    ],
)
def test_a_name_that_means_nothing_is_a_wrong_contract(project, spec, said):
    write_columns(project, {"v": (spec, ["a"])})
    with pytest.raises(ContractError, match=said):
        project.run()


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"clean_sql": "upper(w)"}, 'The clean_sql of v does not work: Binder Error: Referenced column "w"'),
        ({"check": "v >"}, "The check of v does not work: Parser Error"),
        ({"check": "length(v)"}, "The check of v must be a condition"),
        ({"check": "count(*) > 1"}, "The check of v does not work"),
        ({"pattern": "[a-"}, "The pattern of v does not work"),
        ({"type": "int", "one_of": ["1", "x"]}, "The one_of of v lists 'x', which is no int"),
        ({"references": "t.idd"}, "t has no column 'idd'. Did you mean 'id'"),
    ],
)
def test_a_broken_expression_is_reported_with_its_place(project, spec, said):
    write_columns(project, {"v": (spec, ["1"])})
    assert said in failure(project)
