"""The `stagepost` command. Its modules import the library only when a command runs, so --help is quick."""

import gc
import io
import os
import sys
from importlib import import_module

import click

# Each command, and the module of this package that has it.
COMMANDS = {
    "init": "project",
    "discover": "discover",
    "ingest": "load",
    "api": "api",
    "deploy": "load",
    "plan": "load",
    "status": "watch",
    "report": "watch",
    "shell": "shell",
    "query": "query",
    "verify": "mend",
    "replay": "mend",
    "publish": "mend",
    "restore": "mend",
    "prune": "mend",
    "sample": "project",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"stagepost.cli.{COMMANDS[cmd_name]}"), cmd_name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="stagepost")
@click.option("--project", metavar="DIR", help="The project folder. Default: the current one.")
def cli(project: str | None) -> None:
    """Copy databases, files and APIs into SQL Server, MySQL or SQLite, with history and every row accounted for."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Importing makes many lasting objects and no garbage, and freeing them one by one at the end serves nobody.
    gc.set_threshold(200_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Arrow's allocator would ask for huge pages, which a short job never fills and a virtual machine is slow to give.
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")
    try:
        cli(prog_name="stagepost", windows_expand_args=False)
    finally:
        gc.freeze()
