"""The command that answers questions from the staging area."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from uuid import uuid4

import click

from stagepost.cli.common import json_option, one_contract, print_json, project_option, stop_on_interrupt
from stagepost.cli.complete import complete_contract

if TYPE_CHECKING:
    from stagepost.contract.model import Contract

FORMATS = ("table", "csv", "json", "parquet")


@click.command(epilog="Example: stagepost query shop revenue_by_category --output revenue.csv")
@click.argument("contract", shell_complete=complete_contract)
@click.argument("question", required=False, metavar='[NAME|"SELECT ..."]')
@click.option("--format", "form", type=click.Choice(FORMATS), help="Default: the file's ending, or a table.")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@click.option("--as-of", metavar="RUN|TIME", help="Answer from the tables as they stood after that run, or then (UTC).")
@click.option("--exact", is_flag=True, help="In CSV, put no apostrophe before text that looks like a formula.")
@json_option
@project_option
def query(
    contract: str,
    question: str | None,
    form: str | None,
    output: Path | None,
    as_of: str | None,
    exact: bool,
    as_json: bool,
    project: Path,
) -> None:
    """Answer an analysis or a SELECT, or show a table or model. With no NAME, list the analyses."""
    form = _format(form, output, as_json)
    with one_contract(contract, project) as loaded:
        if question is None:
            _list(loaded, as_json or form == "json")
            return
        stop = stop_on_interrupt()
        from stagepost.pipeline.query import answer
        from stagepost.report import answers

        to = _replacing(output, loaded.project) if output else nullcontext(sys.stdout.buffer)
        with to as stream, answer(loaded, question, as_of, stop) as rows:
            if form == "json":
                answers.write_json(rows, stream, {"contract": loaded.name} if as_json else None)
            elif form == "parquet":
                answers.write_parquet(rows, stream)
            elif form == "table":
                answers.write_table(rows, stream)
            elif marked := answers.write_csv(rows, stream, exact=exact):
                note = f"Cells that a spreadsheet would take for formulas got an apostrophe: {marked:,}. See --exact."
                click.echo(note, err=True)


def _format(form: str | None, output: Path | None, as_json: bool) -> str:
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"Give either --json or --format {form}.")
    form = form or ("json" if as_json else output.suffix[1:].lower() if output else "table")
    if form not in FORMATS:
        raise click.UsageError("The file's name ends in none of .csv, .json and .parquet. Give --format.")
    if form == "parquet" and not output and sys.stdout.isatty():
        raise click.UsageError("Parquet is not for a terminal. Give --output FILE.")
    return form


def _list(contract: "Contract", as_json: bool) -> None:
    from stagepost.pipeline.query import analyses
    from stagepost.report.console import grid

    found = analyses(contract)
    if as_json:
        print_json({"contract": contract.name, "analyses": found})
    elif found:
        click.echo("\n".join(grid(["analysis", "answers"], list(found.items()))))
    else:
        click.echo(f"{contract.name} has no analyses. Save a SELECT as sql/analysis/{contract.name}/NAME.sql.")


@contextmanager
def _replacing(path: Path, project: Path) -> Iterator[BinaryIO]:
    """A query that fails leaves the file as it was."""
    if path.exists() and not path.is_file():
        with path.open("wb") as pipe:
            yield pipe
        return
    path = path.resolve()
    if path.is_relative_to((project / "staging").resolve()):
        raise click.UsageError("--output is inside the staging area, which a query never changes.")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
