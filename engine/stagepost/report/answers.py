"""Writes a query's rows for people or for programs, a batch at a time."""

import json
from collections.abc import Callable, Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyRelation

from stagepost.core.names import counted, identifier
from stagepost.report.console import grid
from stagepost.report.reject_rows import defused
from stagepost.staging.convert import as_text

BATCH_ROWS = 16_384
SHOWN_ROWS = 1000
_NUMBERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "DECIMAL", "FLOAT", "DOUBLE")


def write_table(rows: DuckDBPyRelation, stream: BinaryIO) -> None:
    texts = _recast(rows.limit(SHOWN_ROWS + 1), lambda name, _: f"CAST({name} AS VARCHAR)").fetchall()
    lines = [rows.columns, *texts[:SHOWN_ROWS]]
    columns = []
    for kind, column in zip(rows.types, zip(*lines, strict=True), strict=True):
        cells = ["NULL" if cell is None else cell.replace("\n", r"\n").replace("\t", r"\t") for cell in column]
        width = max(map(len, cells)) if _is_number(str(kind)) else 0
        columns.append([cell.rjust(width) for cell in cells])
    header, *body = zip(*columns, strict=True)
    count = counted(len(texts), "row")
    more = f"The first {SHOWN_ROWS:,} rows. --format csv gives them all."
    text = "\n".join([*grid(header, body), "", more if len(texts) > SHOWN_ROWS else count, ""])
    stream.write(text.encode("utf-8"))


def write_csv(rows: DuckDBPyRelation, stream: BinaryIO, *, exact: bool = False) -> int:
    """Returns how many cells got an apostrophe, so that a spreadsheet will not take them for formulas."""
    from pyarrow import csv

    marked = 0
    for columns in _csv_batches(rows):
        safe = columns if exact else [defused(column) for column in columns]
        changed = (pc.not_equal(old, new) for old, new in zip(columns, safe, strict=True) if old is not new)
        marked += sum(pc.sum(cells, min_count=0).as_py() for cells in changed)
        text = pa.BufferOutputStream()
        csv.write_csv(pa.table(safe, names=rows.columns), text, csv.WriteOptions(include_header=False))
        stream.write(text.getvalue())
    return marked


def write_json(rows: DuckDBPyRelation, stream: BinaryIO, head: dict[str, object] | None = None) -> None:
    """An array with one row a line; with `head`, one line that holds those keys and then "rows"."""
    start, gap, end = (f'{json.dumps(head)[:-1]}, "rows": [', ", ", "]}\n") if head else ("[", ",\n", "]\n")
    values = _recast(rows, _as_json).set_alias("_sp_answer").project("CAST(to_json(_sp_answer) AS VARCHAR)")
    with values.to_arrow_reader(BATCH_ROWS) as batches:
        lead = start
        for batch in (batch for batch in batches if batch.num_rows):
            joined = pc.binary_join(pa.ListArray.from_arrays([0, batch.num_rows], batch[0]), gap)
            stream.write(lead.encode("utf-8") + joined[0].as_buffer().to_pybytes())
            start, lead = "", gap
    stream.write((start + end).encode("utf-8"))


def write_parquet(rows: DuckDBPyRelation, stream: BinaryIO) -> None:
    import pyarrow.parquet as pq

    with arrow_batches(rows) as batches, pq.ParquetWriter(stream, batches.schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


def arrow_batches(rows: DuckDBPyRelation) -> pa.RecordBatchReader:
    """The rows in types that Parquet and Polars have. A value of any other type comes as its text."""
    others = ("INTERVAL", "BIT", "BIGNUM", "UHUGEINT", "TIME WITH TIME ZONE", "UNION")
    portable = _recast(rows, lambda name, has: as_text(name, has) if has.partition("(")[0] in others else name)
    return portable.to_arrow_reader(BATCH_ROWS * 4)


def _csv_batches(rows: DuckDBPyRelation) -> Iterator[list[pa.Array]]:
    """The header comes only once the query has given something, so that a failure leaves no empty table behind."""

    def cell(name: str, has: str) -> str:
        if has == "BLOB":
            return f"CAST({name} AS VARCHAR)"
        return name if _is_number(has) or has in ("DATE", "BOOLEAN") else as_text(name, has)

    with _recast(rows, cell).to_arrow_reader(BATCH_ROWS) as batches:
        first = next(iter(batches), None)
        yield [pa.array([name], pa.string()) for name in rows.columns]
        yield from [] if first is None else [first.columns]
        yield from (batch.columns for batch in batches)


def _as_json(name: str, has: str) -> str:
    """JSON has no NaN and no infinity, so those are written as text."""
    if has in ("FLOAT", "DOUBLE"):
        return f"CASE WHEN NOT isfinite({name}) THEN to_json(CAST({name} AS VARCHAR)) ELSE to_json({name}) END"
    return f"json({name})" if has == "JSON" else name


def _is_number(has: str) -> bool:
    return has.removeprefix("U").partition("(")[0] in _NUMBERS and not has.endswith("]")


def _recast(rows: DuckDBPyRelation, value: Callable[[str, str], str]) -> DuckDBPyRelation:
    columns = zip(map(identifier, rows.columns), map(str, rows.types), strict=True)
    return rows.project(", ".join(f"{value(name, has)} AS {name}" for name, has in columns))
