"""The command for looking around in the staging area."""

import sys
from pathlib import Path

import click

from stagepost.cli.common import one_contract, project_option
from stagepost.cli.complete import complete_contract


@click.command(
    epilog='Example: stagepost shell adventureworks -c "FROM history.Department"',
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument("contract", shell_complete=complete_contract)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@project_option
def shell(contract: str, arguments: tuple[str, ...], project: Path) -> None:
    """Open the DuckDB shell on the staging area.

    Its schemas are current, history, rejects, landing, models and meta. ARGUMENTS go to the shell.
    """
    from stagepost.pipeline.shell import shell

    with one_contract(contract, project) as loaded:
        if sys.stdin.isatty() and not arguments:
            click.echo("Try: SHOW ALL TABLES;  FROM current.<table>;  FROM history.<table>;  FROM meta;", err=True)
        sys.exit(shell(loaded, arguments))
