from datetime import UTC, datetime

import pyarrow as pa
import pytest

from stagepost.databases import mssql_types


def received(base: str, *texts: str | None) -> list[object]:
    column = mssql_types.column("at", base, 0, 0, 7)
    assert mssql_types.selected(column, "[at]") == "CONVERT(varchar(34), [at], 121)"
    return mssql_types.received(pa.chunked_array([texts], pa.large_string()), column).to_pylist()


def test_a_seventh_digit_stays_text_for_validation_to_cut_and_count() -> None:
    found = received("datetime2", "2025-01-01 09:00:00.0000009", "2025-01-01 09:00:00.1234560", None)
    assert found == ["2025-01-01 09:00:00.0000009", "2025-01-01 09:00:00.123456", None]
    assert received("time", "23:59:59.9999999") == ["23:59:59.9999999"]
    assert received("datetimeoffset", "2025-01-01 09:00:00.0000009 -03:00") == ["2025-01-01 09:00:00.0000009-03:00"]


def test_a_seventh_digit_of_zero_needs_no_text() -> None:
    assert received("datetime2", "0001-01-01 00:00:00.0000010") == [datetime(1, 1, 1, 0, 0, 0, 1)]
    assert received("datetimeoffset", "2025-01-01 12:00:00.0000000 +05:30") == [datetime(2025, 1, 1, 6, 30, tzinfo=UTC)]


@pytest.mark.parametrize("base", ["hierarchyid", "geography", "geometry", ""])
def test_a_clr_type_is_read_as_its_bytes(base: str) -> None:
    column = mssql_types.column("c", base, -1, 0, 0)
    assert (column.type.kind, mssql_types.selected(column, "[c]")) == ("binary", "CAST([c] AS varbinary(max))")


@pytest.mark.parametrize(
    ("base", "value", "literal", "expected"),
    [
        ("datetime", datetime(2025, 1, 1), "stamp", "CAST(stamp AS datetime)"),
        ("timestamp", 2001, "2001", "0x00000000000007D1"),
        ("varchar", "a", "N'a'", "'a'"),
        ("varchar", "ł", "N'ł'", "N'ł'"),
    ],
)
def test_a_value_is_compared_in_its_columns_type(base: str, value: object, literal: str, expected: str) -> None:
    assert mssql_types.comparable(mssql_types.column("c", base, 9, 0, 3), value, literal) == expected
