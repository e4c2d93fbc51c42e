"""The commands that fill a target from a source."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from stagepost.cli.common import (
    json_option,
    one_contract,
    print_json,
    project_option,
    run_contracts,
    table_option,
    verbose_option,
)


@click.command(epilog="Example: stagepost ingest adventureworks -t Department")
@click.argument("contracts", nargs=-1, required=True)
@table_option
@click.option("--full", is_flag=True, help="Read every row, whatever the cursor says.")
@click.option("--force", is_flag=True, help="Allow a run that retires most of a table.")
@click.option("--parent-id", type=click.IntRange(0, 2**63 - 1), metavar="N", help="The run that started this one.")
@json_option
@verbose_option
@project_option
def ingest(contracts: tuple[str, ...], project: Path, **settings: Any) -> None:
    """Load what has changed in the source into the target."""
    from stagepost.pipeline.ingest import ingest

    run_contracts(contracts, project, ingest, **settings)


@click.command(epilog="Example: stagepost deploy adventureworks --dry-run")
@click.argument("contracts", nargs=-1, required=True)
@table_option
@click.option("--dry-run", is_flag=True, help="Print the DDL, and leave the target alone.")
@click.option("--adopt", is_flag=True, help="Take over the rows that another tool left in the tables.")
@json_option
@verbose_option
@project_option
def deploy(contracts: tuple[str, ...], project: Path, dry_run: bool, adopt: bool, **settings: Any) -> None:
    """Create the target's tables, indexes and entity_params without loading."""
    from stagepost.pipeline.deploy import definitions, deploy

    if not dry_run:
        run_contracts(contracts, project, partial(deploy, adopt=adopt), **settings)
    for name in contracts:
        with one_contract(name, project) as contract:
            statements = definitions(contract, settings["tables"])
            if settings["as_json"]:
                print_json({"contract": contract.name, "statements": statements})
            else:
                click.echo("".join(f"{statement.rstrip().rstrip(';')};\n\n" for statement in statements), nl=False)
