import json
import os
import shutil
import subprocess
import sysconfig

import pytest
from click.testing import CliRunner

from stagepost.cli.main import COMMANDS, cli
from stagepost.pipeline.init import init

PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])


def test_init_makes_a_project_whose_example_names_its_schema(project):
    written = init(project.folder, "shop")
    assert {"justfile", ".env.example", ".gitignore", "contracts/shop.yaml"} <= {path.as_posix() for path in written}
    first = (project.folder / "contracts/shop.yaml").read_text(encoding="utf-8").splitlines()[0]
    schema = project.folder / "contracts" / first.removeprefix("# yaml-language-server: $schema=")
    assert "tables" in json.loads(schema.read_text(encoding="utf-8"))["properties"]
    assert "orders" in project.load("shop").spec.tables


def test_init_overwrites_nothing_and_says_what_a_kept_gitignore_lacks(project):
    kept = [project.write(name, "output/\n") for name in (".gitignore", "justfile", "contracts/shop.yaml")]
    done = CliRunner().invoke(cli, ["init", "--example", "shop", "--project", str(project.folder)])
    assert [path.read_text(encoding="utf-8") for path in kept] == ["output/\n"] * 3
    assert done.stderr.endswith(": .env staging\n")


@pytest.mark.skipif(not shutil.which("just", path=PATH), reason="just is not installed")
def test_the_justfile_passes_arguments_through_whole(project):
    init(project.folder)
    project.source('CREATE TABLE "a b" (id INTEGER PRIMARY KEY); INSERT INTO "a b" VALUES (1)')
    project.contract()
    command = [shutil.which("just", path=PATH), "ingest", "job", "-t", "a b", "--json"]
    done = subprocess.run(command, cwd=project.folder, env=os.environ | {"PATH": PATH}, capture_output=True)
    assert json.loads(done.stdout)["tables"]["a b"]["inserted"] == 1


def completions(line):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" ")), "_STAGEPOST_COMPLETE": "bash_complete"}
    return [one.partition(",")[2] for one in CliRunner().invoke(cli, prog_name="stagepost", env=words).stdout.split()]


@pytest.mark.parametrize("command", sorted(set(COMMANDS) - {"init", "discover", "api", "sample"}))
def test_tab_completes_contract_names(project, monkeypatch, command):
    for name in ("shop", "ships", "pure"):
        project.contract(name=name)
    monkeypatch.chdir(project.folder)
    assert completions(f"stagepost {command} sh") == ["ships", "shop"]
    monkeypatch.chdir(project.folder.parent)
    assert completions(f"stagepost {command} --project {project.folder.name} p") == ["pure"]
