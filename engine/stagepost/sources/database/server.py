"""What reading MySQL and PostgreSQL has in common: a checksum of each row, and risky values that travel as text."""

from abc import abstractmethod
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from stagepost.core.errors import StoppedError
from stagepost.core.names import MARK
from stagepost.core.schema import Column
from stagepost.core.types import BIGINT
from stagepost.databases.base import D
from stagepost.sources.base import Read, Sink, SourceTable
from stagepost.sources.database.base import DatabaseSource

Selection = dict[Column, str]
"""The columns of a read, each with the SQL that gives it."""

_ARROW = {
    "bool": pa.bool_(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float64(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "binary": pa.binary(),
}
_SINGLE_PRECISION = ("float", "real")


class ServerSource(DatabaseSource[D]):
    @abstractmethod
    def expression(self, database: D, column: Column) -> str:
        """The column in a form that the driver carries unchanged."""

    @abstractmethod
    def checksum(self, database: D, columns: Sequence[Column]) -> str:
        """A whole number of 32 bits that depends on a row's values in these columns."""

    def fingerprint(self, table: SourceTable, columns: tuple[str, ...]) -> tuple[int, int]:
        with self.pool.lend() as database:
            mark = self.checksum(database, _named(table, columns))
            count, total = database.rows(f"SELECT count(*), sum({mark}) FROM {self.relation(database, table)}")[0]
        return int(count), int(total or 0)

    def selection(self, database: D, table: SourceTable, request: Read) -> Selection:
        selection = {column: self.expression(database, column) for column in _named(table, request.columns)}
        if request.marked:
            selection[Column(MARK, BIGINT, True, "bigint")] = self.checksum(database, _named(table, request.marked))
        return selection


def land(rows: pa.Table, selection: Selection, request: Read, sink: Sink) -> None:
    """Hands over rows whose columns stand in the selection's order."""
    typed = pa.table({column.name: _typed(values, column) for column, values in zip(selection, rows, strict=True)})
    for start in range(0, typed.num_rows, request.chunksize):
        if request.stop.is_set():
            raise StoppedError
        sink.land(typed.slice(start, request.chunksize))


def is_single_precision(column: Column) -> bool:
    return column.native.startswith(_SINGLE_PRECISION) and column.type.kind == "float"


def _named(table: SourceTable, names: Sequence[str]) -> list[Column]:
    by_name = {column.name: column for column in table.columns}
    return [by_name[name] for name in names]


def _typed(values: pa.ChunkedArray, column: Column) -> pa.ChunkedArray:
    """The values in the column's type or, if any of them does not fit it, as they came, for validation to judge."""
    try:
        if column.type.kind != "binary" and (pa.types.is_binary(values.type) or pa.types.is_large_binary(values.type)):
            values = values.cast(pa.string())
        return _convert(values, column)
    except pa.ArrowInvalid:
        return values


def _convert(values: pa.ChunkedArray, column: Column) -> pa.ChunkedArray:
    kind = column.type.kind
    if kind == "decimal":
        return values.cast(pa.decimal128(column.type.size, column.type.scale))
    if is_single_precision(column):
        # By way of the shortest text that gives the same number, so that 0.1 does not become 0.10000000149.
        values = values.cast(pa.float64()).cast(pa.float32()).cast(pa.string())
    elif kind == "time":
        dated = pc.binary_join_element_wise("1970-01-01 ", values.cast(pa.string()), "")
        values = dated.cast(_ARROW["timestamp"])
    elif kind in ("date", "timestamp", "timestamptz"):
        # Arrow would take the year 0, which no target has.
        if (pc.min(values).as_py() or "1") < "0001":
            return values
        values = values.cast(_ARROW["date" if kind == "date" else "timestamp"])
    return values.cast(_ARROW.get(kind, pa.string()))
