"""What every kind of file offers, and the limits that all of them keep."""

import gzip
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from stagepost.core.schema import Column

MAX_COLUMNS = 4096
MAX_ROW_BYTES = 16 << 20
BLOCK_BYTES = 8 << 20
# Arrow is slow to infer the type of a Python value, which tells over a thousand small files.
ZERO = pa.scalar(0, pa.int32())
_TRUE = pa.scalar(True, pa.bool_())


@dataclass(frozen=True)
class File:
    path: Path
    label: str
    """Its path within the source's folder, with forward slashes."""

    @property
    def zipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @property
    def extension(self) -> str:
        """In lower case, and from before any .gz."""
        return (self.path.with_suffix("") if self.zipped else self.path).suffix.lower()

    def open(self) -> BufferedIOBase:
        return gzip.open(self.path) if self.zipped else self.path.open("rb")

    def seekable(self) -> Path | bytes:
        """What a library that jumps about in a file can be given."""
        return gzip.decompress(self.path.read_bytes()) if self.zipped else self.path


class Reader(ABC):
    """One file whose columns are known. It holds no rows and no handle, so a thousand of them cost little."""

    columns: tuple[Column, ...]
    as_typed_by_people = True

    def __init__(self, file: File) -> None:
        self.file = file
        self.notes: list[str] = []

    @abstractmethod
    def batches(self, names: Sequence[str], chunksize: int) -> Iterator[pa.Table]:
        """The rows in their order, with LINE and at least those of the named columns that the file has."""


def line_numbers(first: int, count: int) -> pa.Array:
    return pa.arange(first, first + count)


def is_blank(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.or_(pc.equal(pc.binary_length(cells), ZERO), pc.utf8_is_space(cells)).fill_null(_TRUE)


def blank_rows(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Which rows have nothing in any of the columns. It looks no further once every row has shown something."""
    blank = is_blank(columns[0])
    for column in columns[1:]:
        if not pc.any(blank).as_py():
            break
        blank = pc.and_(blank, is_blank(column))
    return blank


def without(rows: pa.Table, unwanted: pa.ChunkedArray) -> pa.Table:
    return rows.filter(pc.invert(unwanted)) if pc.any(unwanted).as_py() else rows
