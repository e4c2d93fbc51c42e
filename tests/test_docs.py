"""The manual's commands run, and it leaves no command, option or contract key out."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stagepost.cli.main import COMMANDS, cli
from stagepost.contract.model import ContractSpec

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
MANUAL = "\n".join(PAGES.values())


def commands(page):
    return [
        line for block in re.findall(r"```sh\n(.*?)```", PAGES[ROOT / page], re.DOTALL) for line in block.splitlines()
    ]


def run_all(project, lines):
    output = ""
    for line in lines:
        done = project.cli(*shlex.split(line)[1:])
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
        output += done.stdout
    return output


def test_the_tutorial_runs_as_written(project):
    output = run_all(project, commands("docs/tutorial.md"))
    assert "GroupName: Development -> Project 1" in output and "20000" in output.replace(",", "")


@pytest.mark.skipif(sys.platform == "win32" or not (ROOT / ".venv").is_dir(), reason="It uses the checkout's .venv.")
def test_the_readmes_commands_run_as_written(project):
    ingest, test, *history = commands("README.md")
    set_up, _, recipe = ingest.rpartition(" && ")
    assert test == f"{set_up} && .venv/bin/just test" and set_up in (ROOT / ".ci/run").read_text(encoding="utf-8")
    shutil.copytree(ROOT / "contracts", project.folder / "contracts", dirs_exist_ok=True)
    # The set-up is how CI made this environment, so it is not repeated.
    just, *arguments = shlex.split(recipe)
    subprocess.run([ROOT / just, "--no-deps", *arguments, "--project", project.folder], cwd=ROOT, check=True)
    assert "Project 1" in run_all(project, history)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_and_option_is_in_the_manual(name):
    options = [
        option for parameter in cli.get_command(None, name).params for option in parameter.opts if "--" in option
    ]
    assert f"| `{name}" in PAGES[ROOT / "docs/commands.md"]
    assert [option for option in options if not re.search(rf"{option}(?![\w-])", MANUAL)] == []


def test_each_contract_key_is_in_the_manual():
    schema = ContractSpec.model_json_schema()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section.get("properties", ())}
    assert len(keys) > 50
    assert sorted(key for key in keys if not re.search(rf"`{key}[`:]|[ {{]{key}: ", MANUAL)) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_tests_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        linked = (page.parent / path).resolve() if path else page
        headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(linked, ""))
        assert linked.exists(), path
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
    assert [name for name in re.findall(r"`(tests/[\w/]+\.py)", PAGES[page]) if not (ROOT / name).exists()] == []
