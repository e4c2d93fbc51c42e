"""SQL Server's limits, as rules and names that need no server."""

from pathlib import Path

import duckdb
import pytest

from stagepost.contract.model import TargetSpec
from stagepost.core.errors import StagepostError
from stagepost.core.schema import Column, Layout
from stagepost.core.types import INT, TEXT, Type
from stagepost.targets.fit import fit_new
from stagepost.targets.mssql_limits import value_rules
from stagepost.targets.registry import open_target


@pytest.fixture
def target():
    return open_target(TargetSpec(url="mssql://localhost/db"), Path())


def broken(rules, row):
    return [rule.name for rule in rules if duckdb.sql(f"SELECT {rule.broken} FROM (SELECT {row})").fetchall()[0][0]]


@pytest.mark.parametrize(
    ("native", "code_page", "held", "refused"),
    [
        ("FLOAT", None, ["0::DOUBLE", "1e308"], ["'nan'::DOUBLE", "'-inf'::DOUBLE", "'1e-310'::DOUBLE"]),
        ("real", None, ["0.1::DOUBLE", "0.1::FLOAT::DOUBLE"], ["0.123456789012::DOUBLE", "1e39"]),
        ("tinyint IDENTITY", None, ["0", "255"], ["-1", "256"]),
        ("money", None, ["922337203685477.5807"], ["922337203685477.5808"]),
        (
            "datetime",
            None,
            ["TIMESTAMP '1753-01-01 00:00:00.003'"],
            ["TIMESTAMP '1752-12-31'", "TIMESTAMP '2025-01-01 00:00:00.005'"],
        ),
        ("smalldatetime", None, ["TIMESTAMP '2079-06-06 23:59:00'"], ["TIMESTAMP '2025-01-01 00:00:01'"]),
        ("nvarchar(3) COLLATE Any", 1252, ["'東京都'", "'a🙂'"], ["'🙂🙂'"]),
        ("varchar(3) COLLATE Any", 1252, ["'é€a'"], ["'Ł'", "'abcd'"]),
        ("varchar(3) COLLATE Any", 932, ["'東a'"], ["'東京'", "'é'"]),
        ("varchar(4) COLLATE Any", 65001, ["'🙂'"], ["'東京'"]),
        ("binary(2)", None, ["'ab'::BLOB"], ["'a'::BLOB", "'abc'::BLOB"]),
        ("sql_variant", None, ["repeat('a', 4000)"], ["repeat('a', 4001)"]),
    ],
)
def test_a_column_refuses_what_it_would_change(native, code_page, held, refused):
    rules = value_rules("v", "v", native, code_page)
    assert [value for value in [*held, *refused] if broken(rules, f"{value} AS v")] == refused


def test_long_names_are_shortened_apart_to_128_units(target):
    names = [target.name(start + end) for start in ("x" * 200, "🙂" * 100) for end in "ab"]
    assert len(set(names)) == 4
    assert max(len(name.encode("utf-16-le")) for name in names) == 2 * 128
    assert names[0] == target.name("x" * 200 + "a")
    assert target.name("x" * 128) == "x" * 128


def test_a_key_is_clustered_only_within_900_bytes_and_rejected_beyond_1700(target):
    def placed(kind):
        return fit_new(target, Layout("t", (Column("k", kind),), ("k",), "incremental"))

    assert "PRIMARY KEY CLUSTERED" in target.create_table(placed(Type("varchar", 223)))[0]
    assert "PRIMARY KEY NONCLUSTERED" in target.create_table(placed(Type("varchar", 224)))[0]
    assert broken(placed(TEXT).limits, "repeat('a', 846) AS k") == []
    assert broken(placed(TEXT).limits, "repeat('a', 847) AS k") == ["too_long_k"]


@pytest.mark.parametrize(
    ("count", "kind", "keyed", "message"),
    [(1025, INT, 0, "1,024"), (500, Type("decimal", 38), 0, "8,060"), (40, INT, 32, "shorter `key`")],
)
def test_a_table_that_cannot_exist_is_refused_with_the_limit(target, count, kind, keyed, message):
    columns = tuple(Column(f"c{number}", kind) for number in range(count))
    with pytest.raises(StagepostError, match=message):
        fit_new(target, Layout("t", columns, tuple(column.name for column in columns[:keyed]), "upsert"))
