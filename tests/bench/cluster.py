"""Prints each stage's seconds for a large table, in one process and on a local Dask cluster.

Run it with: python -m tests.bench.cluster [--rows N] [--workers N]
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import LocalCluster

from tests.bench import data
from tests.support.project import Project

STAGES = ("extract", "validate", "merge", "publish")


def load(folder, source, rows, cluster=None):
    project = Project(folder)
    project.contract(source={"url": f"sqlite:///{source}", "include": ["*"]})
    table = project.ingest(cluster=cluster)["orders"]
    assert table.inserted == project.rows("SELECT count(*) FROM orders")[0][0] == rows
    return "".join(f"{seconds:10.2f}" for seconds in (*(table.stages[name] for name in STAGES), table.seconds))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    given = parser.parse_args()
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        source = folder / "source.sqlite"
        data.write_sqlite(source, {"orders": (data.definitions(), data.rows_sql(given.rows))})
        print(" " * 24 + "".join(f"{name:>10}" for name in (*STAGES, "total")))
        # The first load of each kind also pays for imports.
        for turn in ("first", "second"):
            print(f"{f'one process, {turn}':24}{load(folder / f'alone-{turn}', source, given.rows)}")
        with LocalCluster(
            n_workers=given.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster:
            for turn in ("first", "second"):
                seconds = load(folder / f"cluster-{turn}", source, given.rows, cluster.scheduler_address)
                print(f"{f'{given.workers} workers, {turn}':24}{seconds}")


if __name__ == "__main__":
    main()
