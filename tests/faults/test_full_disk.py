"""The disk fills up under the staging area, or under a SQLite target."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from random import Random

import pytest

from stagepost.pipeline.verify import verify
from tests.faults.story import succeeded
from tests.support.project import STAGEPOST, Project
from tests.support.soak import SOAK

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has neither tmpfs nor a file-size limit.")
ROWS = 3000


@contextmanager
def small_disk(folder):
    """Yields whether `folder` could be given a file system of its own."""
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
    is_mounted = sys.platform == "linux" and subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield is_mounted
    finally:
        if is_mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


def ingest_with_room_for(project, folder, is_mounted, free):
    if not is_mounted:
        limited = ["sh", "-c", f'ulimit -f {free // 512} && exec "$@"', "sh", *STAGEPOST, "ingest", "job"]
        return subprocess.run(limited, cwd=project.folder, capture_output=True, encoding="utf-8")
    filler = folder / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(folder).free - free))
    try:
        return project.cli("ingest", "job")
    finally:
        filler.unlink()


@pytest.mark.parametrize("free", [0, 20_000, 100_000, 300_000, 500_000] if SOAK else [300_000])
@pytest.mark.parametrize("where", ["staging", "target"])
def test_a_full_disk_is_named_and_the_next_run_loads_everything(tmp_path, where, free):
    project, random = Project(tmp_path, {"url": "sqlite:///target/target.sqlite"}), Random(1)
    # Random text fills the staging area. Text that repeats is small there, and fills the target alone.
    values = [random.randbytes(300).hex() if where == "staging" else "x" * 600 for _ in range(ROWS)]
    with small_disk(tmp_path / where) as is_mounted:
        project.source("CREATE TABLE item (id INT PRIMARY KEY, v TEXT); INSERT INTO item VALUES (0, 'old')")
        project.contract()
        project.ingest()
        project.source("REPLACE INTO item VALUES (?, ?)", list(enumerate(values)))

        failed = ingest_with_room_for(project, tmp_path / where, is_mounted, free)
        assert failed.returncode == 1
        said = failed.stdout + failed.stderr
        assert re.search("disk is full.*Free some space", " ".join(said.split())), said
        assert not re.search(r"Traceback|Exception|OSError", said), said
        assert project.rows("SELECT v, current_record FROM item") == [("old", 1)]

        project.ingest()
        assert project.rows("SELECT v FROM item ORDER BY current_record, id") == [("old",), *zip(values)]
        succeeded(project, project.run(verify))
