"""The recipes, as docs/scheduling.md gives them."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "scheduling.md").read_text(encoding="utf-8")
pytestmark = pytest.mark.skipif(os.name == "nt", reason="cron and systemd are not on Windows")


def recipes(language, project):
    blocks = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    scripts = sysconfig.get_path("scripts")
    return [block.replace("/srv/etl/.venv/bin", scripts).replace("/srv/etl", str(project.folder)) for block in blocks]


def bare(command):
    return subprocess.run(
        command, cwd="/", env={"PATH": "/usr/bin:/bin"}, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
    )


@pytest.fixture
def shop(project):
    project.source("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)")
    project.contract(name="shop", source={"url": "${SOURCE_URL}", "include": ["*"]})
    project.write(".env", "SOURCE_URL=sqlite:///source.sqlite\n")
    return project


def test_the_cron_lines_load_and_print_only_when_something_is_wrong(shop):
    lines = [line.split(maxsplit=5)[5] for line in recipes("crontab", shop)[0].splitlines()[1:]]
    # Cron ends a command at a % that has no backslash, and drops the backslash.
    load, check = (["/bin/sh", "-c", re.split(r"(?<!\\)%", line)[0].replace("\\%", "%")] for line in lines)
    assert "never been ingested" in bare(check).stdout
    assert [(done.stdout, done.stderr) for done in (bare(load), bare(check))] == [("", "")] * 2
    assert shop.rows("SELECT id FROM {t}", "shop") == [(1,)]


def test_the_systemd_service_command_loads_in_a_bare_environment(shop):
    command = re.search("ExecStart=(.*)", recipes("ini", shop)[0])[1]
    assert bare(shlex.split(command.replace("%i", "shop"))).returncode == 0
    assert shop.rows("SELECT id FROM {t}", "shop") == [(1,)]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units(project):
    names = ("stagepost@shop.service", "stagepost@shop.timer")
    units = [project.write(name, text) for name, text in zip(names, recipes("ini", project), strict=True)]
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, encoding="utf-8")
    assert (done.returncode, [line for line in done.stderr.splitlines() if "stagepost" in line]) == (0, [])
