"""The commands that fill a target from a source."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from stagepost.cli.common import (
    force_option,
    json_option,
    one_contract,
    print_json,
    project_option,
    run_contracts,
    table_option,
    verbose_option,
)
from stagepost.cli.complete import complete_contract

full_option = click.option("--full", is_flag=True, help="Read every row, whatever the cursor says.")


@click.command(epilog="Example: stagepost ingest adventureworks -t Department")
@click.argument("contracts", nargs=-1, required=True, shell_complete=complete_contract)
@table_option
@full_option
@force_option
@click.option("--cluster", metavar="ADDRESS", help="Extract on the workers of this Dask scheduler.")
@click.option("--parent-id", type=click.IntRange(0, 2**63 - 1), metavar="N", help="The run that started this one.")
@json_option
@verbose_option
@project_option
def ingest(contracts: tuple[str, ...], project: Path, **settings: Any) -> None:
    """Load what has changed in the source into the target."""
    from stagepost.staging.engine import start_early

    start_early()
    from stagepost.pipeline.ingest import ingest

    run_contracts(contracts, project, ingest, **settings)


@click.command(epilog="Example: stagepost plan adventureworks")
@click.argument("contracts", nargs=-1, required=True, shell_complete=complete_contract)
@table_option
@full_option
@force_option
@json_option
@verbose_option
@project_option
def plan(contracts: tuple[str, ...], project: Path, **settings: Any) -> None:
    """Show what a run would do, and change nothing."""
    from stagepost.pipeline.plan import plan

    run_contracts(contracts, project, plan, **settings)


@click.command(epilog="Example: stagepost deploy adventureworks --dry-run")
@click.argument("contracts", nargs=-1, required=True, shell_complete=complete_contract)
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
