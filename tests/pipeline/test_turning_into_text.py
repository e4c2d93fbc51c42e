"""A column that ends up as text holds what the source sent, whatever types it had on the way, and no row twice."""

from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.soak import shortened

EITHER = pytest.mark.parametrize("key", shortened(1, [{}, {"key": "id"}]))


def load_as_each(project, file, key, types):
    for kind in (*types.split(), "text"):
        table = {"from": file, "load": "append", "columns": {"id": {}, "v": {"type": kind}}, **key}
        project.contract({"t": table}, source={"path": "."})
        assert project.ingest()["t"].rejected == 0
    return project.rows("SELECT v FROM t")


@EITHER
@pytest.mark.parametrize(
    ("value", "types", "text"),
    [
        (Decimal("2.5"), "decimal(9,3)", "2.5"),
        (Decimal("2.50"), "float", "2.50"),
        (Decimal("2.5"), "decimal(2,1) decimal(9,3)", "2.5"),
        (pa.scalar(1, pa.int32()), "bool", "1"),
        (pa.scalar(1, pa.int32()), "int float", "1"),
        (True, "int", "true"),
        (date(2024, 1, 2), "timestamp", "2024-01-02"),
        (datetime(2024, 1, 2), "date", "2024-01-02 00:00:00"),
    ],
)
def test_a_typed_value(project, key, value, types, text):
    pq.write_table(pa.table({"id": [1], "v": [value]}), project.folder / "t.parquet")
    assert load_as_each(project, "t.parquet", key, types) == [(text,)]


@EITHER
@pytest.mark.parametrize(("text", "types"), [("5", "int decimal(15,2)"), ("2024-01-02", "date timestamp")])
def test_a_cell_of_text(project, key, text, types):
    project.write("t.csv", f"id,v\n1,{text}\n")
    assert load_as_each(project, "t.csv", key, types) == [(text,)]
