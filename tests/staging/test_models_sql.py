from contextlib import closing
from datetime import date
from decimal import Decimal

import pytest

from stagepost.staging.engine import start_engine
from stagepost.staging.models import parse


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    with closing(start_engine(folder, folder)) as engine:
        yield engine.execute("""CREATE TABLE t AS FROM (VALUES
            (1, 'ab ', 2.70, TIMESTAMP '2026-07-27 09:30:00'), (2, NULL, -2.70, NULL)) AS _ (n, s, d, stamp)""")


@pytest.mark.parametrize(
    ("dialect", "select", "rows"),
    [
        ("tsql", "SELECT TOP 1 [n], ISNULL(s, '-') FROM dbo.t WITH (NOLOCK) ORDER BY n DESC", [(2, "-")]),
        ("tsql", "SELECT 7 / n, 7.0 / n, -7 / n, 3 * 7 / n * 2, (n + 5) / 2 FROM t WHERE n = 2", [(3, 3.5, -3, 20, 3)]),
        ("tsql", "SELECT AVG(n), AVG(n * 1.0), AVG(DISTINCT n) FROM t", [(1, 1.5, 1)]),
        ("tsql", "SELECT AVG(n) OVER () FROM t", [(1,), (1,)]),
        ("tsql", "SELECT CAST(d AS INT), CONVERT(INT, d), CAST('12' AS INT) FROM t", [(2, 2, 12), (-2, -2, 12)]),
        ("tsql", "SELECT s + '-' + s, LEN(s) FROM t ORDER BY n", [("ab -ab ", 2), (None, None)]),
        (
            "tsql",
            "SELECT CONVERT(VARCHAR(10), stamp, 120), CAST(s AS VARCHAR(1)) FROM t WHERE n = 1",
            [("2026-07-27", "a")],
        ),
        (
            "tsql",
            "SELECT CAST(d AS MONEY), CAST(stamp AS DATE) FROM t WHERE n = 1",
            [(Decimal("2.7"), date(2026, 7, 27))],
        ),
        ("tsql", "WITH c AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM c WHERE i < 3) SELECT SUM(i) FROM c", [(6,)]),
        ("mysql", "SELECT `n` / 2, IFNULL(s, \"-\"), CONCAT(s, 'x') FROM t ORDER BY n LIMIT 1, 1", [(1.0, "-", None)]),
        (
            "mysql",
            "SELECT DATE_FORMAT(stamp, '%Y-%m %i'), CAST(s AS CHAR(1)) FROM t WHERE n = 1",
            [("2026-07 30", "a")],
        ),
    ],
)
def test_a_translated_select_answers_as_its_server_would(engine, dialect, select, rows):
    assert engine.execute(parse(select, dialect, "a.sql").sql).fetchall() == rows


@pytest.mark.parametrize(
    ("select", "tables"),
    [
        ("WITH a AS (FROM a), c AS (FROM A, b) FROM c WHERE x IN (FROM d)", {"a", "b", "d"}),
        ("WITH RECURSIVE a AS (FROM b UNION FROM a) FROM a", {"b"}),
        ("FROM (WITH a AS (SELECT 1) FROM a), a AS other, range(3)", {"a"}),
        ("WITH a AS (SELECT 1) FROM a UNION ALL FROM history.b", {"b"}),
        ("PIVOT a ON x USING sum(y)", {"a"}),
    ],
)
def test_the_tables_that_are_read_are_told_from_common_table_expressions(select, tables):
    found = parse(select, "duckdb", "a.sql")
    assert ({name for _, name in found.tables}, found.volatile) == (tables, False)
