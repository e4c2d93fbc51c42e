"""Fetches a driver's result in batches that fit the chunk size and a fixed number of bytes."""

from collections.abc import Iterator

import pyarrow as pa

from stagepost.core.errors import StoppedError
from stagepost.databases.odbc_connection import Fetch
from stagepost.sources.base import Read
from stagepost.sources.database.base import next_batch_rows

FIRST_BATCH_ROWS = 64


def batches(fetch: Fetch, request: Read) -> Iterator[pa.Table]:
    size = min(FIRST_BATCH_ROWS, request.chunksize)
    while not request.stop.is_set():
        rows = fetch(size)
        if not rows.num_rows:
            return
        yield rows
        size = next_batch_rows(rows.num_rows, rows.nbytes, request.chunksize)
    raise StoppedError
