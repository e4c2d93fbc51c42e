import pytest

from stagepost.core.errors import StagepostError
from stagepost.databases.mssql_query import Query


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("SELECT a FROM t ORDER\n BY a", ("", "SELECT a FROM t ", "")),
        ("SELECT TOP 1 a FROM t ORDER BY a", ("", "SELECT TOP 1 a FROM t ORDER BY a", "")),
        ("SELECT a FROM t ORDER BY a OFFSET 1 ROWS", ("", "SELECT a FROM t ORDER BY a OFFSET 1 ROWS", "")),
        ("SELECT [order by], 'into;' FROM t", ("", "SELECT [order by], 'into;' FROM t", "")),
        ("SELECT rank() OVER (ORDER BY a) r FROM t", ("", "SELECT rank() OVER (ORDER BY a) r FROM t", "")),
        ("SELECT a FROM t; -- all", ("", "SELECT a FROM t", "")),
        (
            "-- top\n;with c (a) as (select top 1 1) select a from c order by a option (maxrecursion 0)",
            ("with c (a) as (select top 1 1) ", "select a from c ", "option (maxrecursion 0)"),
        ),
    ],
)
def test_a_query_is_split_into_what_may_and_may_not_stand_in_a_derived_table(text: str, parts: tuple[str, ...]) -> None:
    assert Query.parse(text) == Query(*parts)


@pytest.mark.parametrize(
    "text",
    ["", "EXEC report", "WITH c AS (SELECT 1 a) DELETE FROM t", "SELECT 1; SELECT 2", "SELECT 'a", "SELECT a) b (c"],
)
def test_anything_but_one_whole_select_is_refused(text: str) -> None:
    with pytest.raises(StagepostError, match="`query`"):
        Query.parse(text)
