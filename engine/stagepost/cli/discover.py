"""The command that writes a first contract."""

from pathlib import Path

import click

from stagepost.cli.common import plain_errors, project_option


@click.command(epilog="Example: stagepost discover mysql://me:secret@localhost/sakila --name sakila")
@click.argument("source", type=click.Path(readable=False))
@click.option("--name", required=True, help="The contract's name.")
@click.option("--target", metavar="URL", help="Where rows go. Default: sqlite:///output/NAME.sqlite.")
@click.option("--base-url", metavar="URL", help="The API's address, where the spec lacks it or has another.")
@project_option
def discover(source: str, name: str, target: str | None, base_url: str | None, project: Path) -> None:
    """Write a contract for a database, files or an API.

    SOURCE is a database URL, a file or folder, or the path or URL of an OpenAPI spec. A URL with a password goes to
    .env. To keep it off the command line, put it there yourself and give '${ITS_NAME}'.
    """
    from stagepost.pipeline.discover import discover
    from stagepost.report.console import printable

    with plain_errors():
        found = discover(source, name, project, target, base_url)
    for path in found.written:
        click.echo(f"wrote {path.as_posix()}")
    for note in found.notes:
        click.echo(printable(note), err=True)
    tables = f"{found.tables:,} {'table' if found.tables == 1 else 'tables'}"
    click.echo(f"Found {tables}. Check the guesses in the contract, then: stagepost ingest {name}")
