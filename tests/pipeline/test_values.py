"""No value changes silently between a SQLite source and a SQLite target."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stagepost.staging import merge
from tests.support.project import Project, counts


def load_one_column(project, declared, values, **table):
    project.source(f"CREATE TABLE t (id INTEGER PRIMARY KEY, v {declared})")
    project.source("INSERT INTO t VALUES (?, ?)", list(enumerate(values)))
    project.contract({"t": table})
    result = project.run().tables["t"]
    assert result.loaded, result.error
    with closing(sqlite3.connect(project.folder / "target.sqlite")) as target:
        return result, [value for (value,) in target.execute("SELECT v FROM t ORDER BY id")]


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [
        ("TINYINT", [0, 3, -1, 2**63 - 1], [2.6, "abc", "0x1F", "1_000"]),
        ("DECIMAL(9,2)", [1, 2.5, -1234567.89], [1.239, 12345678.9, "x"]),
        ("REAL", [0.1 + 0.2, 1e300, 5e-324, float("inf")], ["x"]),
        ("NUMERIC", [1, 2.5], [2**53 + 1]),
        ("VARCHAR(3)", ["abc", "", "東京🙂", None], ["abcdef"]),
        ("BOOLEAN", [0, 1, None], [2]),
        ("DATE", ["0001-01-01", "9999-12-31"], ["2025-02-30", "03-04-25", "2025-01-01 10:00:00", "0000-00-00"]),
        ("TIME", ["23:59:59.700000"], ["30:00:00"]),
        ("DATETIME", ["2025-01-01 09:00:00.250000"], ["soon"]),
        ("TEXT", ["NULL", "\\N", "a\0b", " 007 "], [b"\xff\xfe"]),
        ("BLOB", [b"\xff\x00", b""], []),
    ],
)
@pytest.mark.parametrize("query", [None, "SELECT * FROM t"])
def test_a_value_loads_unchanged_or_is_rejected_with_its_text(project, declared, good, bad, query):
    result, loaded = load_one_column(project, declared, good + bad, query=query, key="id")
    assert (loaded, result.rejected, result.status) == (good, len(bad), "failed" if bad else "succeeded")
    texts = [text for (text,) in project.staged("SELECT v FROM rejects.t ORDER BY id::INT")]
    assert texts == ["\\xFF\\xFE" if isinstance(value, bytes) else str(value) for value in bad]


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [("DATE", "2025-01-01", 0.1 + 0.2), ("DATETIME", "2025-01-01 09:00:00", 1735722000.125), ("DATE", None, 20250101)],
)
def test_a_number_among_dates_is_rejected_with_all_its_digits(project, declared, good, bad):
    assert load_one_column(project, declared, [good, bad, good])[1] == [good, good]
    assert project.staged("SELECT v FROM rejects.t") == [(repr(bad),)]


@pytest.mark.parametrize("declared", ["TEXT", "VARCHAR(30)", "JSONB", "STRING"])
def test_numbers_and_bytes_among_text_arrive_as_their_exact_text(project, declared):
    assert load_one_column(project, declared, ["a", 1.123456789012, b"b", 7])[1] == ["a", "1.123456789012", "b", "7"]


@pytest.mark.parametrize("step", [1, 2, 3, 1000, 2**50])
def test_every_row_is_read_once_whatever_gaps_its_rowids_leave(project, step):
    ids = [-(2**63), *range(-500 * step, 500 * step, step), *range(2**63 - 300, 2**63)]
    project.source("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    project.source("INSERT INTO t VALUES (?)", [(one,) for one in ids])
    project.contract({"t": {"chunksize": 100}})
    assert project.ingest()["t"].read == len(ids)
    assert project.rows("SELECT id FROM t ORDER BY id") == [(one,) for one in ids]


def test_a_column_of_no_type_keeps_every_digit_as_text(project):
    assert load_one_column(project, "", [2**63 - 1, 0.1 + 0.2, "x", 1])[1] == [
        str(2**63 - 1),
        "0.30000000000000004",
        "x",
        "1",
    ]


@pytest.mark.parametrize("chunksize", [7_000, 1_000_000])
def test_a_late_value_of_another_kind_costs_only_its_own_row(project, chunksize):
    result, loaded = load_one_column(
        project, "INT", [None] * 100_000 + [2**60 + 1] * 30_000 + [2.6], chunksize=chunksize
    )
    assert counts(result) == (130_001, 1, 130_000, 0, 0, 0)
    assert set(loaded) == {None, 2**60 + 1}


def test_an_empty_table_gets_its_declared_types(project):
    load_one_column(project, "DECIMAL(9,2)", [])
    assert project.rows("SELECT type FROM pragma_table_info('t') WHERE name = 'v'") == [("DECIMAL(9,2)",)]
    assert project.staged("SELECT column_type FROM (DESCRIBE current.t)") == [("BIGINT",), ("DECIMAL(9,2)",)]


def test_finer_digits_than_microseconds_are_cut_and_counted(project):
    result, loaded = load_one_column(
        project, "DATETIME", ["2025-01-01 09:00:00.9999999", "2025-01-01 09:00:00.1000000"]
    )
    assert loaded == ["2025-01-01 09:00:00.999999", "2025-01-01 09:00:00.100000"]
    assert "cut from 1 value" in " ".join(result.notes)


def test_a_fraction_is_rejected_from_a_column_of_whole_seconds(project):
    result, loaded = load_one_column(
        project, "TEXT", ["23:59:59", "23:59:59.7"], columns={"id": {}, "v": {"type": "time(0)"}}
    )
    assert (loaded, result.failures) == (["23:59:59"], {"invalid_v": 1})


def test_a_decimal_is_a_number_where_that_is_exact_and_otherwise_text(project):
    columns = {"id": {}, "v": {"type": "decimal(30,18)"}}
    result, loaded = load_one_column(project, "TEXT", ["1.5", "0.123456789012345678"], columns=columns)
    assert loaded == [1.5, "0.123456789012345678"]
    assert "exact text" in " ".join(result.notes)


@settings(max_examples=8)
@given(data=st.data(), precision=st.sampled_from([9, 15, 16, 19, 38]), scale=st.sampled_from([0, 2, 4, 9]))
def test_any_decimal_reads_back_from_the_target_exactly(tmp_path_factory, data, precision, scale):
    units = data.draw(st.lists(st.integers(1 - 10**precision, 10**precision - 1), min_size=40, max_size=40))
    values = [Decimal(f"{unit}e-{scale}") for unit in units]
    columns = {"id": {}, "v": {"type": f"decimal({precision},{scale})"}}
    _, loaded = load_one_column(
        Project(tmp_path_factory.mktemp("decimals")), "TEXT", [f"{one:f}" for one in values], columns=columns
    )
    assert [Decimal(str(value)) for value in loaded] == values


@pytest.mark.parametrize(("column", "says"), [("current_record", "current_record"), ("_sp_row", "_sp_")])
def test_a_column_named_like_one_of_ours_is_named_in_the_error(project, column, says):
    project.source(f"CREATE TABLE t (id INT PRIMARY KEY, {column} INT); INSERT INTO t VALUES (1, 5)")
    project.contract()
    assert says in project.run().reason


def test_a_clashing_column_loads_once_it_is_renamed(project):
    project.source("CREATE TABLE t (id INT PRIMARY KEY, current_record INT); INSERT INTO t VALUES (1, 5)")
    project.contract({"t": {"columns": {"theirs": {"from": "current_record"}}, "other_columns": "keep"}})
    project.ingest()
    assert project.rows("SELECT theirs, current_record FROM t") == [(5, 1)]


@pytest.mark.parametrize(
    ("key", "rows", "size"),
    [("INT PRIMARY KEY", 400, 200_000), ("INT", 400, 200_000), ("TEXT PRIMARY KEY", 16_000, 14_000)],
)
def test_rows_too_wide_for_a_join_to_hold_are_still_compared_exactly(project, key, rows, size):
    project.source(f"CREATE TABLE t (id {key}, body TEXT, bytes BLOB)")
    project.source("INSERT INTO t VALUES (?, ?, NULL)", [(at, f"{at:05}" * (size // 5)) for at in range(rows)])
    project.contract(memory_limit="400MB")
    project.ingest()
    project.source("UPDATE t SET body = body || 'x' WHERE id = 1; UPDATE t SET bytes = X'' WHERE id = 2")
    assert project.ingest()["t"].unchanged == rows - 2


def test_rows_that_are_wide_by_hundreds_of_short_texts_are_compared_within_the_memory_limit(project):
    project.source(f"CREATE TABLE t (id INT PRIMARY KEY, {', '.join(f'c{at} TEXT' for at in range(200))})")
    numbers = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)"
    project.source(f"{numbers} INSERT INTO t SELECT i, {', '.join(f'i + {at}' for at in range(200))} FROM n")
    project.contract(memory_limit="400MB")
    project.ingest()
    project.source("UPDATE t SET c199 = 'x' WHERE id = 7")
    assert counts(project.ingest()["t"]) == (12_000, 0, 0, 1, 11_999, 0)


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_the_digest_of_a_wide_row_changes_when_a_value_moves_or_empties(project, monkeypatch, key):
    monkeypatch.setattr(merge, "ROWS_THAT_A_JOIN_NEEDS", 1 << 40)
    pairs = [
        (("ab", "c", None), ("a", "bc", None)),
        (("a", None, None), (None, "a", None)),
        (("", "a", None), (None, "a", None)),
        (("a;1;b", None, None), ("a", "b;;", None)),
        (("a", "b", b""), ("a", "b", None)),
        (("x" * 2000, "", b"1"), ("x" * 1999 + "y", "", b"1")),
        (("same", None, b"1"), ("same", None, b"1")),
    ]
    project.source(f"CREATE TABLE t (id INT {key}, a TEXT, b TEXT, c BLOB)")
    project.contract()
    for side in (0, 1):
        project.source("DELETE FROM t")
        project.source("INSERT INTO t VALUES (?, ?, ?, ?)", [(at, *pair[side]) for at, pair in enumerate(pairs)])
        table = project.ingest(force=True)["t"]
    assert table.unchanged == 1
