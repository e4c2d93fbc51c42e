"""The commands that set up a project and its samples."""

from pathlib import Path

import click

from stagepost.cli.common import plain_errors, project_option


@click.command(epilog="Example: stagepost init --example adventureworks")
@click.option("--example", metavar="NAME", help="Copy an example contract: adventureworks, shop or pure.")
@project_option
def init(example: str | None, project: Path) -> None:
    """Make a project folder. Nothing is overwritten."""
    from stagepost.pipeline.init import ignore_advice, init

    with plain_errors():
        for path, written in init(project, example).items():
            click.echo(f"{'wrote' if written else 'kept '} {path.as_posix()}")
        if advice := ignore_advice(project):
            click.echo(advice, err=True)
    click.echo(f"Next: stagepost ingest {example}" if example else "Next: stagepost discover SOURCE --name NAME")


@click.group(epilog="Example: stagepost sample advance adventureworks")
def sample() -> None:
    """Work with the generated sample sources."""


@sample.command(epilog="Example: stagepost sample advance adventureworks")
@click.argument("name", type=click.Choice(["adventureworks"]))
@project_option
def advance(name: str, project: Path) -> None:
    """Make a day's inserts, updates and deletes in a sample."""
    from stagepost.samples import sample_folder
    from stagepost.samples.adventureworks import advance

    with plain_errors():
        day, changed = advance(sample_folder(project))
    click.echo(
        f"{name} is now at {day}: " + ", ".join(f"{count:,} rows {verb}" for verb, count in changed.items()) + "."
    )
