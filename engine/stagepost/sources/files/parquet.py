"""Parquet files, whose columns keep the types that they were written with."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from stagepost.core import types
from stagepost.core.names import LINE
from stagepost.core.schema import Column
from stagepost.core.types import Type
from stagepost.sources.files.base import BLOCK_BYTES, File, Reader, line_numbers
from stagepost.sources.files.header import Naming

_PLAIN_TYPES = (
    (pa.types.is_boolean, types.BOOL),
    (pa.types.is_floating, types.FLOAT),
    (pa.types.is_date, types.DATE),
    (pa.types.is_time, types.TIME),
    (pa.types.is_binary, types.BINARY),
    (pa.types.is_large_binary, types.BINARY),
    (pa.types.is_binary_view, types.BINARY),
    (pa.types.is_fixed_size_binary, types.BINARY),
    (pa.types.is_nested, types.JSON),
)
_EXTENSION_TYPES = {"arrow.uuid": types.UUID, "arrow.json": types.JSON}


class ParquetReader(Reader):
    """A row's LINE is its position in the file, from 1."""

    as_typed_by_people = False

    def __init__(self, file: File, naming: Naming) -> None:
        super().__init__(file)
        with self._open() as parquet:
            schema = parquet.schema_arrow
        self.written = dict(zip(naming.names(schema.names, file.label), schema, strict=True))
        self.columns = tuple(Column(name, logical_type(field.type)) for name, field in self.written.items())

    def batches(self, names: Sequence[str], chunksize: int) -> Iterator[pa.Table]:
        wanted = [name for name in self.written if name in names]
        with self._open() as parquet:
            facts = parquet.metadata
            size = sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups))
            rows = max(1, min(chunksize, 1 << 17, BLOCK_BYTES * 2 * facts.num_rows // max(size, 1)))
            line = 1
            for batch in parquet.iter_batches(rows, columns=[self.written[name].name for name in wanted]):
                columns = {name: flat(batch[self.written[name].name]) for name in wanted}
                yield pa.table({**columns, LINE: line_numbers(line, batch.num_rows)})
                line += batch.num_rows

    def _open(self) -> pq.ParquetFile:
        source = self.file.seekable()
        return pq.ParquetFile(pa.BufferReader(source) if isinstance(source, bytes) else source, pre_buffer=False)


def logical_type(kind: pa.DataType) -> Type:
    if pa.types.is_dictionary(kind):
        return logical_type(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return _EXTENSION_TYPES.get(kind.extension_name) or logical_type(kind.storage_type)
    if pa.types.is_integer(kind):
        bits = kind.bit_width + pa.types.is_unsigned_integer(kind)
        fitting = ((16, types.SMALLINT), (32, types.INT), (64, types.BIGINT), (65, Type("decimal", 20)))
        return next(logical for most, logical in fitting if bits <= most)
    if pa.types.is_decimal(kind) and kind.precision <= types.MAX_PRECISION:
        return Type("decimal", kind.precision, kind.scale)
    if pa.types.is_timestamp(kind):
        return types.TIMESTAMPTZ if kind.tz else types.TIMESTAMP
    return next((logical for test, logical in _PLAIN_TYPES if test(kind)), types.TEXT)


def _overflows(decimals: pa.Array) -> bool:
    """Arrow lets a value have more digits than its type says, as DuckDB's HUGEINT does. As text, it is rejected."""
    try:
        decimals.validate(full=True)
    except pa.ArrowInvalid:
        return True
    return False


def flat(values: pa.Array) -> pa.Array:
    """Lists and structs as JSON, and what the staging area has no exact type for as text."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return flat(values.dictionary_decode())
    if pa.types.is_float16(kind):
        return values.cast(pa.float32())
    if pa.types.is_decimal256(kind) or (pa.types.is_decimal(kind) and _overflows(values)):
        return values.cast(pa.string())
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name != "arrow.uuid":
        return flat(values.storage)
    if not (pa.types.is_nested(kind) or pa.types.is_duration(kind) or isinstance(kind, pa.BaseExtensionType)):
        return values
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute("SET TimeZone = 'UTC'")
        text = "to_json(value)::VARCHAR" if pa.types.is_nested(kind) else "value::VARCHAR"
        return database.from_arrow(pa.table({"value": values})).project(text).to_arrow_table().column(0)
