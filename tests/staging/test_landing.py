"""Landing holds one chunk in memory, however many rows come."""

import pyarrow as pa
import pytest

from stagepost.staging.access import read_store
from stagepost.staging.landing import Landing
from stagepost.staging.workspace import Workspace


@pytest.mark.parametrize(("chunksize", "max_bytes"), [(5_000, 1 << 30), (1_000_000, 600_000)])
def test_memory_follows_the_chunk_and_no_row_is_lost(project, chunksize, max_bytes):
    project.contract()
    with read_store(project.load(), or_empty=True) as store, Workspace(store, "t") as work:
        landing, before, peak = Landing(work.scratch, chunksize, max_bytes), pa.total_allocated_bytes(), 0
        for start in range(0, 100_000, 1_000):
            landing.land(pa.table({"id": pa.arange(start, start + 1_000), "text": pa.repeat("x" * 100, 1_000)}))
            peak = max(peak, pa.total_allocated_bytes() - before)
        landing.define(work, "landed", ["id"])
        assert work.row("SELECT count(*), count(DISTINCT id), count(DISTINCT _sp_row) FROM landed") == (100_000,) * 3
    assert peak < 1_000_000
