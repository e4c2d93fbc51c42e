"""Runs a job in a process of its own, which says when its work begins, so that a kill is not spent on imports."""

import multiprocessing
import time

from stagepost.contract.load import load_contract
from stagepost.pipeline.run import Options

_LOADED = [
    "tests.faults.processes",
    *(f"stagepost.pipeline.{name}" for name in ("ingest", "restore", "prune")),
    *(f"stagepost.{part}.{name}" for part in ("targets", "sources.database") for name in ("sqlite", "mysql")),
    "adbc_driver_sqlite.dbapi",
    "connectorx",
    "pyarrow.dataset",
    "pyarrow.parquet",
    "pytest",
]


def _context():
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_LOADED)
    return context


def _work(folder, job, pipe):
    contract = load_contract("job", folder)
    pipe.send("begun")
    pipe.send(job(contract, Options()))


def run_apart(project, job, *, kill_after=None):
    """The job's result, or None if it was killed first; and the seconds for which it worked."""
    context = _context()
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(project.folder, job, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        began = time.monotonic()
        result = ours.recv() if ours.poll(300 if kill_after is None else kill_after) else None
        return result, time.monotonic() - began
    finally:
        process.kill()
        process.join()
        ours.close()
