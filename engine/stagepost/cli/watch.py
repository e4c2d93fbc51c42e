"""The commands that show how a contract is doing."""

import sys
from pathlib import Path

import click

from stagepost.cli.common import FAILED, json_option, one_contract, plain_errors, print_json, project_option
from stagepost.cli.complete import complete_contract
from stagepost.core.clock import parse_age
from stagepost.core.errors import ContractError


@click.command(epilog="Example: stagepost status adventureworks --max-age 26h")
@click.argument("contracts", nargs=-1, shell_complete=complete_contract)
@click.option("--max-age", metavar="AGE", help="Exit 1 if a table has failed, or has not loaded within AGE, as in 26h.")
@click.option(
    "--runs", type=click.IntRange(0, 10**6), default=5, metavar="N", help="How many runs to list. Default: 5."
)
@json_option
@project_option
def status(contracts: tuple[str, ...], max_age: str | None, runs: int, as_json: bool, project: Path) -> None:
    """Show the last runs, and each table's freshness. Default: of every contract."""
    from stagepost.contract.load import contract_names
    from stagepost.pipeline.status import status
    from stagepost.report.status import status_text

    with plain_errors():
        limit = None if max_age is None else parse_age(max_age)
        if not (names := contracts or contract_names(project)):
            raise ContractError(f"There is no contract in {project / 'contracts'}. Name the folder with --project.")
    worst = 0
    for position, name in enumerate(names):
        try:
            with one_contract(name, project) as contract:
                found = status(contract, limit, runs)
        except SystemExit as unread:
            worst = max(worst, int(unread.code or FAILED))
            if as_json:
                print_json({"contract": name, "ok": False, "error": "It could not be read. See standard error."})
            continue
        if as_json:
            print_json(found.to_dict())
        else:
            click.echo("\n" * bool(position) + status_text(found))
        worst = max(worst, FAILED if limit is not None and not found.ok else 0)
    sys.exit(worst)


@click.command(epilog="Example: stagepost report adventureworks --open")
@click.argument("contract", shell_complete=complete_contract)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. Default: output/CONTRACT/report.html.",
)
@click.option("--open", "show", is_flag=True, help="Open it in the browser.")
@project_option
def report(contract: str, output: Path | None, show: bool, project: Path) -> None:
    """Write one HTML file of runs, rejects, timings and the model graph."""
    from stagepost.pipeline.report import report

    with one_contract(contract, project) as loaded:
        path = report(loaded, output)
    click.echo(path)
    if show:
        click.launch(str(path))
