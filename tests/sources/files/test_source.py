from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from threading import Event

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stagepost.contract.model import TableSpec
from stagepost.core.errors import StagepostError, StoppedError
from stagepost.core.names import FILE, LINE
from stagepost.sources.base import Read
from tests.sources.files.reading import Result, read, read_bytes, source, workbook


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def test_a_glob_joins_files_of_any_kind_by_column_name_in_natural_order(tmp_path: Path) -> None:
    write(tmp_path, {"in/week2.csv": "id,name\n1,a\n", "in/Week10.CSV": "NAME ;Id\nc;3\n", "in/~$week3.xlsx": "lock"})
    (tmp_path / "in/week3.xlsx").write_bytes(workbook({"Data": [["Name", "ID"], ["b", 2]]}))
    result = read(tmp_path, "in/*week*")
    assert result.good == [{"id": "1", "name": "a"}, {"id": "2", "name": "b"}, {"id": "3", "name": "c"}]
    assert result.column(FILE) == ["in/week2.csv", "in/week3.xlsx", "in/Week10.CSV"]


def test_small_files_land_together(tmp_path: Path) -> None:
    write(tmp_path, {f"{n}.csv": f"id\n{n}\n" for n in range(50)})
    assert [batch.num_rows for batch in read(tmp_path, "*.csv", chunksize=30).batches] == [30, 20]


def test_no_matching_file_is_an_error(tmp_path: Path) -> None:
    write(tmp_path, {"orders.csv": "id\n1\n"})
    with pytest.raises(StagepostError, match=r"matches 'order\.csv'\. Did you mean 'orders\.csv'"):
        read(tmp_path, "order.csv")
    with pytest.raises(StagepostError, match=r"matches '\*\.tsv'"):
        read(tmp_path, "*.tsv")


def test_brackets_in_a_name_are_not_a_pattern(tmp_path: Path) -> None:
    assert read_bytes(tmp_path, "id\n1\n", "list [2].csv").column("id") == ["1"]


def test_a_table_without_from_reads_the_file_of_its_name(tmp_path: Path) -> None:
    write(tmp_path, {"Things.tsv": "id\n1\n", "things.old.csv": "id\n2\n"})
    assert read(tmp_path, None).column("id") == ["1"]


def test_include_makes_a_table_of_each_data_file_and_leaves_out_the_projects_output(tmp_path: Path) -> None:
    names = ("a.csv", "b.csv", "x/c.csv", "y/c.csv", "old.csv", "notes.md", ".hidden.csv", "output/a_invalid.csv")
    write(tmp_path, dict.fromkeys(names, "id\n1\n"))
    tables = source(tmp_path, include="**/*", exclude="old*").find_tables({"a": TableSpec(key="id")})
    origins = {name: spec.from_ for name, spec in tables.items()}
    assert origins == {"a": "a.csv", "b": "b.csv", "x_c_csv": "x/c.csv", "y_c_csv": "y/c.csv"}
    assert tables["a"].key == ("id",)


def test_a_file_that_lacks_a_key_column_is_named(tmp_path: Path) -> None:
    write(tmp_path, {"1.csv": "id,name\n1,a\n", "2.csv": "idd,name\n2,b\n"})
    with pytest.raises(StagepostError, match=r"2\.csv has no column 'id'.*Did you mean 'idd'"):
        read(tmp_path, "*.csv", key="id")
    assert "2.csv lacks id, which other files have." in read(tmp_path, "*.csv").table.notes


def test_a_renamed_file_keeps_its_first_name_even_when_it_then_grows(tmp_path: Path) -> None:
    first = read_bytes(tmp_path, "n\n1\n", "a.csv")
    (tmp_path / "a.csv").rename(tmp_path / "b.csv")
    second = read(tmp_path, "*.csv", first.ending.memory)
    write(tmp_path, {"b.csv": "n\n1\n2\n"})
    third = read(tmp_path, "*.csv", second.ending.memory)
    assert (second.column(FILE), third.column(FILE)) == (["a.csv"], ["a.csv", "a.csv"])


def test_a_copy_beside_its_original_is_skipped_with_a_note(tmp_path: Path) -> None:
    first = read_bytes(tmp_path, "n\n1\n", "b.csv")
    write(tmp_path, {"a.csv": "n\n1\n", "b.csv": "n\n1\n2\n"})
    second = read(tmp_path, "*.csv", first.ending.memory)
    assert second.column(FILE) == ["b.csv", "b.csv"]
    assert second.ending.notes[0].startswith("a.csv was skipped")


def test_a_read_ends_when_the_file_changes_or_the_user_stops(tmp_path: Path) -> None:
    write(tmp_path, {"things.csv": "n\n1\n"})
    files, stop = source(tmp_path), Event()
    table = files.describe("things", TableSpec())
    write(tmp_path, {"things.csv": "n\n1\n2\n"})
    with pytest.raises(StagepostError, match="changed while it was being read"):
        files.read(table, Read(("n",), 10, stop), Result(table))
    stop.set()
    with pytest.raises(StoppedError):
        files.read(table, Read(("n",), 10, stop), Result(table))


def test_parquet_keeps_its_types_and_its_text_as_written(tmp_path: Path) -> None:
    row = {"id": 2**64 - 1, "price": Decimal("1.50"), "at": datetime(2025, 1, 1, tzinfo=UTC), "note": " x "}
    columns = {name: pa.array([value], pa.uint64() if name == "id" else None) for name, value in row.items()}
    pq.write_table(pa.table({**columns, "tags": [[{"a": 1}]]}), tmp_path / "t.parquet")
    result = read(tmp_path, "t.parquet")
    kinds = [str(column.type) for column in result.table.columns]
    assert kinds == ["decimal(20,0)", "decimal(3,2)", "timestamptz", "text", "json"]
    assert (result.good, result.column(LINE)) == ([{**row, "tags": '[{"a":1}]'}], [1])
    assert not result.table.as_typed_by_people


def test_a_file_that_is_not_parquet_is_refused(tmp_path: Path) -> None:
    with pytest.raises(StagepostError, match=r"t\.parquet can't be read"):
        read_bytes(tmp_path, "id\n1\n", "t.parquet")
