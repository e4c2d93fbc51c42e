"""The two ways in which rows reach SQL Server: bulk copy, and INSERT statements that spell out their values."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from stagepost.core.errors import StagepostError
from stagepost.databases import network
from stagepost.databases.mssql import MSSQL

if TYPE_CHECKING:
    import polars as pl

# VALUES takes at most 1,000 rows, and the time to compile it grows faster than their number.
ROWS_IN_AN_INSERT = 250
BYTES_IN_A_REQUEST = 1 << 20
_LOST = r"timed? ?out|connection (was )?(reset|closed|refused|lost)|broken pipe|end of file|\beof\b|io error|deadlock"


def bulk_copy(database: MSSQL, table: str, batches: Iterable[pa.RecordBatch]) -> None:
    """It has its own connection, so the table must be committed and not temporary. A failure leaves rows in it."""
    for batch in batches:
        rows = pa.record_batch([_copyable(values) for values in batch.columns], names=batch.schema.names)
        with database.cursor() as cursor:
            try:
                cursor.bulkcopy_arrow(
                    table, rows, column_mappings=rows.schema.names, keep_nulls=True, table_lock=True, timeout=0
                )
            except (RuntimeError, ValueError, OSError) as error:
                if re.search(_LOST, str(error), re.IGNORECASE):
                    raise network.dropped(database.address, str(error)) from error
                reason = network.clause(database.address, str(error))
                advice = "set `bulk: false` on the target to load by inserts"
                raise StagepostError(f"Bulk copy into {database.address} failed ({reason}): {advice}.") from error


def insert(database: MSSQL, table: str, batches: Iterable[pa.RecordBatch]) -> None:
    """It binds no parameters: there each driver has faults of its own, from lost microseconds to a crash."""
    for batch in batches:
        start = f"INSERT INTO {table} ({', '.join(map(database.quote, batch.schema.names))}) VALUES\n"
        for request in _requests(batch, start):
            database.execute(request)


def _copyable(values: pa.Array) -> pa.Array:
    """Bulk copy refuses dictionaries, and any time zone but UTC."""
    if pa.types.is_dictionary(values.type):
        return values.dictionary_decode()
    if pa.types.is_timestamp(values.type) and values.type.tz:
        return values.cast(pa.timestamp("us", "UTC"))
    return values


def _requests(batch: pa.RecordBatch, start: str) -> Iterator[str]:
    import polars as pl

    frame = pl.DataFrame({str(number): _copyable(values) for number, values in enumerate(batch.columns)})
    literals = [_literal(pl.col(name), kind).fill_null("NULL") for name, kind in frame.schema.items()]
    row = pl.col("row")
    statements = (
        frame.select(row=pl.format("({})", pl.concat_str(literals, separator=",")))
        .with_columns(
            request=row.str.len_bytes().cast(pl.Int64).cum_sum() // BYTES_IN_A_REQUEST,
            statement=pl.int_range(pl.len()) // ROWS_IN_AN_INSERT,
        )
        .group_by("request", "statement", maintain_order=True)
        .agg(pl.lit(start) + row.str.join(",\n"))
    )
    for _, request in statements.group_by("request", maintain_order=True):
        yield ";\n".join(request.to_series(2))


def _literal(value: "pl.Expr", kind: "pl.DataType") -> "pl.Expr":
    import polars as pl

    if kind == pl.String:
        return _text_literal(value)
    if kind == pl.Binary:
        return "0x" + value.bin.encode("hex")
    if kind == pl.Boolean or kind.is_integer():
        return value.cast(pl.Int64).cast(pl.String)
    if isinstance(kind, pl.Datetime):
        value = value.dt.to_string("%Y-%m-%d %H:%M:%S%.6f" + ("+00:00" if kind.time_zone else ""))
    elif kind == pl.Time:
        value = value.dt.to_string("%H:%M:%S%.6f")
    # Numbers go in quotes too: VALUES gives bare ones a common type first, which can round them.
    return "'" + value.cast(pl.String) + "'"


def _text_literal(value: "pl.Expr") -> "pl.Expr":
    """What MSSQL.text_literal does, for a whole column."""
    import polars as pl

    plain = "N'" + value.str.replace_all("'", "''", literal=True) + "'"
    pieces = plain.str.replace_all(r"\\([\r\n])", r"\' + N'${1}").str.replace_all("\0", "' + NCHAR(0) + N'")
    return pl.when(value.str.contains(r"\x00|\\[\r\n]")).then("CAST(N'' AS nvarchar(max)) + " + pieces).otherwise(plain)
