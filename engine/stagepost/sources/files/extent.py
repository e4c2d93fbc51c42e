"""Refuses a sheet too large for memory. The Excel library sets aside room for every cell between a sheet's corners."""

import io
import re
import zipfile
from contextlib import suppress
from typing import IO

from stagepost.core.errors import StagepostError
from stagepost.sources.files.base import File

MAX_CELLS = 50_000_000
_DIMENSION = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,7})"[^>/]*>')


def check_extent(file: File) -> None:
    source = file.seekable()
    # What is not a sound zip file is an old .xls, which has a small grid, or is the library's to explain.
    with (
        suppress(zipfile.BadZipFile),
        zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source) as book,
    ):
        for name in book.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            with book.open(name) as sheet:
                stated = _DIMENSION.search(sheet.read(4096))
                if not stated or _cells(stated[1], int(stated[2])) <= MAX_CELLS:
                    continue
                column, row = _last_filled(sheet)
            if _cells(column, row) > MAX_CELLS:
                raise StagepostError(
                    f"{file.label} has a sheet that reaches to {column.decode('ascii')}{row}, past the limit of "
                    f"{MAX_CELLS:,} cells. Clear any stray cell out there, or save the table as CSV."
                )


def _last_filled(sheet: IO[bytes]) -> tuple[bytes, int]:
    """The stated size also counts cells that are only formatted, and those cost nothing."""
    column, row, data = b"A", 1, b""
    sheet.seek(0)
    while more := sheet.read(1 << 20):
        data = data[-200:] + more
        if cells := _FILLED_CELL.findall(data):
            column = max({column, *dict(cells)}, key=lambda letters: (len(letters), letters))
            row = int(cells[-1][1])
        if _cells(column, row) > MAX_CELLS:
            break
    return column, row


def _cells(column: bytes, rows: int) -> int:
    return rows * sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(column)))
