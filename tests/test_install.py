"""Stagepost works outside the checkout, from a wheel and from a git URL."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.soak import shortened

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("way", shortened(1, ["wheel", "git"]))
def test_the_example_runs_in_an_empty_folder(tmp_path, way):
    package = f"git+{ROOT.as_uri()}"
    if way == "wheel":
        # A copy, so that the build leaves nothing in the checkout.
        left_out = shutil.ignore_patterns(".*", "tests", "build", "output", "__pycache__", "*.egg-info")
        for name in ("engine", "sql", "contracts"):
            shutil.copytree(ROOT / name, tmp_path / "copy" / name, ignore=left_out)
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, tmp_path / "copy")
        run(*UV, "build", "--wheel", "--out-dir", tmp_path, cwd=tmp_path / "copy")
        (package,) = tmp_path.glob("*.whl")
    run(*UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    run(*UV, "pip", "install", "--python", "env", "--constraint", ROOT / ".ci/constraints.txt", package, cwd=tmp_path)
    stagepost = shutil.which("stagepost", path=tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin"))
    (empty := tmp_path / "empty").mkdir()
    run(stagepost, "init", "--example", "adventureworks", cwd=empty)
    result = json.loads(run(stagepost, "ingest", "adventureworks", "--json", cwd=empty))
    assert result["tables"]["Department"]["inserted"] == 16
    assert list((tmp_path / "env").rglob("stagepost/py.typed"))
