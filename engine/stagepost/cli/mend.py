"""The commands that prove, mend and undo."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from stagepost.cli.common import (
    force_option,
    json_option,
    plain_errors,
    project_option,
    run_contracts,
    table_option,
    verbose_option,
)
from stagepost.cli.complete import complete_contract


def _command(example: str) -> Callable[[Callable[..., None]], click.Command]:
    """A command over one contract, with the options that all of these share."""

    def decorate(function: Callable[..., None]) -> click.Command:
        for option in (
            project_option,
            verbose_option,
            json_option,
            table_option,
            click.argument("contract", shell_complete=complete_contract),
        ):
            function = option(function)
        return click.command(epilog=f"Example: stagepost {example}")(function)

    return decorate


@_command("verify adventureworks --source")
@click.option("--source", is_flag=True, help="Compare the source with staging too.")
@click.option("--repair", is_flag=True, help="Mend the target.")
def verify(contract: str, project: Path, source: bool, repair: bool, **settings: Any) -> None:
    """Compare the target with staging, and check the history and the staged files."""
    from stagepost.pipeline.verify import verify

    run_contracts([contract], project, partial(verify, source=source, repair=repair), **settings)


@_command("replay shop")
@force_option
def replay(contract: str, project: Path, **settings: Any) -> None:
    """Run today's cleaning, rules and models over the staged raw rows, without the source."""
    from stagepost.pipeline.replay import replay

    run_contracts([contract], project, replay, **settings)


@_command("publish adventureworks --to sqlite:///copy.sqlite")
@click.option("--to", metavar="URL", help="A target to fill in place of the contract's.")
def publish(contract: str, project: Path, to: str | None, **settings: Any) -> None:
    """Fill a new or wiped target from staging, history and all."""
    from stagepost.pipeline.republish import republish

    run_contracts([contract], project, partial(republish, to=to), **settings)


@_command("restore adventureworks --run 7")
@click.option(
    "--run", "run_id", type=click.IntRange(1, 2**63 - 1), metavar="N", help="Return to how run N left things."
)
@click.option("--from-target", is_flag=True, help="Rebuild staging from the target.")
def restore(contract: str, project: Path, run_id: int | None, from_target: bool, **settings: Any) -> None:
    """Undo runs, or rebuild a lost staging area."""
    if (run_id is None) != from_target:
        raise click.UsageError("Give either --run N or --from-target.")
    from stagepost.pipeline.restore import restore, restore_from_target

    run_contracts([contract], project, partial(restore, run_id=run_id) if run_id else restore_from_target, **settings)


@_command("prune adventureworks --keep 30d")
@click.option("--keep", default="30d", show_default=True, metavar="AGE", help="Leave alone what is newer than this.")
@click.option("--history", is_flag=True, help="Also remove versions that ended before then, from the target too.")
def prune(contract: str, project: Path, keep: str, history: bool, **settings: Any) -> None:
    """Free old raw forms, rejects and logs, and compact the store."""
    from stagepost.core.clock import parse_age
    from stagepost.pipeline.prune import prune

    with plain_errors():
        age = parse_age(keep)
    run_contracts([contract], project, partial(prune, keep=age, history=history), **settings)
