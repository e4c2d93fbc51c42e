import random
from datetime import date, timedelta
from decimal import Decimal

import pytest

from tests.staging.loading import expect, failure, file_contract, reasons, write_columns, write_csv

MONEY = {"type": "decimal(12,2)"}
DATE = {"type": "date"}


def test_numbers_are_read_exactly_or_rejected(project):
    whole = {"7": "7", " 007\u00a0": "7", "+7": "7", "12.0": "12", "1.25E+02": "125", "−3": "-3", "１２": "12"}
    whole |= {"1,234,567": "1234567", "1 234": "1234", "1'234": "1234", "(5)": "-5", "5-": "-5", "  ": None}
    bad = ["2.6", "12.5E0", "0x1F", "1_000", "tbc", "#N/A", "1,23", "12,34,5", "1 2", "-", "--5", "(-5)", "5%", "NaN"]
    whole |= dict.fromkeys([*bad, "1.23457E+11", "99999999999999999999"], "invalid_whole")
    money = {"1.5": "1.50", "3": "3.00", ".5": "0.50", "1,234.50": "1234.50", "$1,234.5": "1234.50", "1.230": "1.23"}
    money |= {"-$2.50": "-2.50", "1.2E0": "1.20", "1200e-2": "12.00", "0E-8": "0.00", "1,23,456.00": "123456.00"}
    money |= dict.fromkeys(["1.239", "9.995", "1.239E0", "3,50", "1e30", "1.2.3", "$", "$5€"], "invalid_money")
    comma = {"3,50 €": "3.50", "1.234,5": "1234.50", "1.234": "1234.00", "1\u202f234,56": "1234.56", "1.25E0": "1.25"}
    real = {"0.1": "0.1", "2": "2.0", "1e-12": "1e-12", "1,234.5": "1234.5", "2.50": "2.5"}
    real |= dict.fromkeys(["1e999", "9007199254740993", "1_0"], "invalid_real")
    expect(
        project,
        {
            "whole": ({"type": "bigint"}, whole),
            "money": (MONEY, money),
            "comma": (MONEY, comma),
            "told": (MONEY | {"decimal": ","}, {"1.000": "1000.00", "1,000": "1.00", "1.5": "invalid_told"}),
            "real": ({"type": "float"}, real),
        },
    )


def test_dates_times_and_truth_values_are_read_in_their_usual_spellings(project):
    days = [
        "2024-01-31",
        " 2024/01/31",
        "2024-1-31",
        "20240131",
        "31.01.2024",
        "31/1/2024",
        "31-01-2024",
        "31 Jan 2024",
    ]
    days += ["31-JAN-24", "January 31st, 2024", "Wed, 31 Jan 2024", "2024年1月31日", "2024-01-31 00:00:00", "31/01/24"]
    days += ["31. 1. 2024", "31/01/2024 00:00", "31/01/2024 12:00:00 AM", "Jan. 31, 2024"]
    bad = [
        "31/02/2024",
        "01/31/2024",
        "45322",
        "2024-01-31 09:00",
        "31/01/2024 09:00",
        "0000-01-01",
        "infinity",
        "Jan 2024",
    ]
    stamps = [
        "2024-01-31 21:05:00",
        "2024-01-31T21:05Z",
        "1/31/2024 9:05 PM",
        "01/31/2024 21:05",
        "Jan 31, 2024 9:05pm",
    ]
    stamps += ["2024-02-01T02:35:00+05:30", "2024-01-31 21:05:00 UTC", "1/31/2024 16:05:00 -0500"]
    clock = {"09:30:00": "09:30:00", "9:30": "09:30:00", "12:15 am": "00:15:00", "12 PM": "12:00:00"}
    clock |= {"9:30:01,5": "09:30:01.5"} | dict.fromkeys(["24:00:00", "13:00 pm", "930", "9:61"], "invalid_clock")
    flag = {"TRUE": "true", " no ": "false", "Y": "true", "0": "false", "WAHR": "true", "2": "invalid_flag"}
    expect(
        project,
        {
            "day": (
                DATE | {"date_order": "dmy"},
                dict.fromkeys(days, "2024-01-31") | dict.fromkeys(bad, "invalid_day"),
            ),
            "first": (DATE | {"date_order": "ymd"}, {"24/01/31": "2024-01-31", "03/04/2025": "invalid_first"}),
            "stamp": ({"type": "timestamp"}, dict.fromkeys(stamps, "2024-01-31 21:05:00")),
            "instant": ({"type": "timestamptz"}, dict.fromkeys(stamps, "2024-01-31 21:05:00+00")),
            "whole": (
                {"type": "timestamp(0)"},
                {"2024-01-31": "2024-01-31 00:00:00", "2024-01-31 23:59:59.7": "invalid_whole"},
            ),
            "clock": ({"type": "time"}, clock),
            "flag": ({"type": "bool"}, flag),
        },
    )


def test_one_value_settles_the_date_order_of_its_column(project):
    expect(
        project,
        {
            "british": (DATE, {"03/04/2025": "2025-04-03", "25/04/2025": "2025-04-25", "2025-01-02": "2025-01-02"}),
            "american": (DATE, {"03/04/2025": "2025-03-04", "4/25/25": "2025-04-25", "13/13/2025": "invalid_american"}),
            "same": (DATE, {"04/04/2025": "2025-04-04"}),
            "timed": (
                {"type": "timestamp"},
                {"3/4/2025 9:30": "2025-03-04 09:30:00", "4/25/2025 9:30:10 PM": "2025-04-25 21:30:10"},
            ),
        },
    )


def test_each_file_of_a_glob_has_its_own_spelling(project):
    header = ["id", "day", "amount"]
    write_csv(project, "t1", header, [1, "03/04/2025", "1.234"], [2, "25/04/2025", "2,5"])
    write_csv(project, "t2", header, [3, "03/04/2025", "1.234"], [4, "04/25/2025", "2.5"])
    file_contract(project, t={"from": "t*.csv", "columns": {"id": {}, "day": DATE, "amount": {"type": "float"}}})
    project.ingest()
    assert project.staged("SELECT day, amount FROM current.t WHERE id IN ('1', '3') ORDER BY id") == [
        (date(2025, 4, 3), 1234),
        (date(2025, 3, 4), 1.234),
    ]


@pytest.mark.parametrize(
    ("spec", "cells", "said"),
    [
        (DATE, ["2025-04-25", "03/04/2025"], ["'03/04/2025' on line 4", "date_order: dmy or date_order: mdy"]),
        (DATE, ["25/04/2025", "04/25/2025", "03/04/2025"], ["'25/04/2025' on line 3 and '04/25/2025' on line 4"]),
        (DATE, ["24/01/31"], ["date_order: dmy or date_order: ymd"]),
        ({"type": "float"}, ["12", "1,234"], ["'1,234' on line 4", 'decimal: ","']),
        ({"type": "int"}, ["1.000", "2.6", "1.5E1"], ["'1.000' on line 3", "decimal"]),
    ],
)
def test_an_ambiguous_column_names_its_value_line_and_key(project, spec, cells, said):
    write_columns(project, {"v": (spec, cells)})
    error = failure(project)
    assert [part for part in ["column v of t.csv", *said] if part not in error] == []


def test_other_numbers_of_the_file_settle_a_lone_separator(project):
    expect(project, {"count": ({"type": "int"}, {"1.000": "1000"}), "price": (MONEY, {"2,50": "2.50"})})


def test_a_comma_before_three_digits_separates_thousands_where_the_type_has_no_third_place(project):
    expect(project, {"count": ({"type": "int"}, {"1,000": "1000", "2,6": "invalid_count"})})


def test_a_late_fraction_is_rejected_from_whole_numbers_and_kept_in_text(project):
    write_csv(project, "t", ["id", "n"], *([at, at] for at in range(30_000)), ["last", "2.6"])
    whole = {"columns": {"id": {}, "n": {"type": "int"}}, "chunksize": 7000}
    file_contract(project, t=whole, as_text={"from": "t.csv"})
    project.ingest()
    assert reasons(project) == {"last": "invalid_n"}
    assert project.rows("SELECT count(*), sum(n) FROM {t}") == [(30_000, sum(range(30_000)))]
    assert project.rows("SELECT n FROM {as_text} WHERE id = 'last'") == [("2.6",)]


def test_text_is_trimmed_and_only_listed_words_are_empty(project):
    text = {"\u00a0a b\t": "a b", "NA": "NA", "Null": "Null", "e\u0301": "é", " ": None, " n/a ": None}
    expect(
        project,
        {
            "text": ({}, text),
            "own": ({"type": "int", "null_values": ["-999"]}, {"-999": None, "n/a": "invalid_own"}),
        },
        null_values=["n/a"],
    )


@pytest.mark.parametrize(("layout", "marks"), [("%d.%m.%Y", ".,"), ("%m/%d/%Y", ",."), ("%d %B %Y", " ,")])
def test_random_values_come_back_from_any_spelling(project, layout, marks):
    chance = random.Random(4)
    values = [
        (at, date(1900, 1, 1) + timedelta(chance.randrange(70_000)), Decimal(chance.randrange(-(10**9), 10**9)) / 100)
        for at in range(500)
    ]
    spelled = str.maketrans(",.", marks)
    rows = ([at, day.strftime(layout), f"{amount:,}".translate(spelled)] for at, day, amount in values)
    write_csv(project, "t", ["id", "day", "amount"], *rows)
    file_contract(project, t={"columns": {"id": {"type": "int"}, "day": DATE, "amount": MONEY}})
    project.ingest()
    assert project.staged("FROM current.t ORDER BY id") == values


def test_the_landing_view_gives_back_what_the_file_held(project):
    header = ["id", "amount", "day", "name", "note", "flag", "extra"]
    rows = [("1", "1.50", "2024-01-31", "Ann", "x", "true", "a"), (" 2", "1.5", "31/01/2024", " bo ", "", "Y", " b")]
    rows.append(("3", "-", "", "-", " y", "", ""))
    write_csv(project, "t", header, *rows)
    columns = {"id": {"type": "int"}, "amount": MONEY, "day": DATE, "name": {"clean": "title"}, "note": {}}
    file_contract(project, t={"columns": columns | {"flag": {"type": "bool"}}, "null_values": ["-"]})
    project.ingest()
    assert project.staged(f"SELECT {', '.join(header)} FROM landing.t ORDER BY source_line") == rows


def test_a_database_text_column_takes_a_declared_spelling_and_no_other(project):
    project.source(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, day TEXT, amount TEXT, n TEXT);"
        "INSERT INTO t VALUES (1, '03/04/2025', '1.234,5', '7'), (2, '?', NULL, '1,000')"
    )
    columns = {"day": DATE | {"date_order": "mdy"}, "amount": MONEY | {"decimal": ","}, "n": {"type": "int"}}
    project.contract({"t": {"columns": {"id": {}} | columns, "null_values": ["?"]}})
    project.run()
    assert project.staged("FROM current.t") == [(1, date(2025, 3, 4), Decimal("1234.5"), 7)]
    assert reasons(project) == {"2": "invalid_n"}


def test_the_summary_notes_what_was_assumed_or_dropped(project):
    columns = {"short": (DATE, ["31.01.24", "Jan 5, 24"]), "price": (MONEY | {"clean": "upper"}, ["£5"])}
    columns |= {"long": ({"type": "timestamp"}, ["31/01/2024 10:30", "5 Jan 2024", "2024/1/31", "99.99.99"])}
    write_columns(project, columns | {"bad": (MONEY, ["$$5"])})
    assert project.ingest()["t"].notes == (
        "short: two-digit years were read as 1969 to 2068.",
        "price: currency signs were dropped.",
    )


@pytest.mark.parametrize("last", ["45293", "2024-01-02"], ids=["all rows", "one row"])
def test_the_summary_names_serial_numbers_among_dates(project, last):
    write_columns(project, {"day": ({"type": "date"}, ["45292", last]), "other": ({"type": "date"}, ["soon"])})
    (note,) = project.run().tables["t"].notes
    assert note.startswith("day: a spreadsheet's serial numbers")


def test_clean_sql_can_read_serial_numbers(project):
    declared = DATE | {"clean_sql": "DATE '1899-12-30' + CAST(day AS INTEGER)"}
    expect(project, {"day": (declared, {"45292": "2024-01-01"})})
