"""The command that loads an API with no contract file."""

import sys
from pathlib import Path
from typing import Any

import click

from stagepost.cli.common import (
    FAILED,
    json_option,
    plain_errors,
    print_json,
    project_option,
    stop_on_interrupt,
    verbose_option,
)

_LISTS = ("--paths", "--exclude")


class _WithLists(click.Command):
    """Takes `--paths /a /b`, which click knows only as `--paths /a --paths /b`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        option = None
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in _LISTS and spread[-1] != option:
                spread.append(option)
            spread.append(word)
        return super().parse_args(ctx, spread)


@click.command(cls=_WithLists, epilog="Example: stagepost api --openapi openapi.yaml --db pure.sqlite --discover")
@click.option("--openapi", metavar="FILE|URL", help="The API's spec. Without one, the shape comes from the data.")
@click.option("--db", required=True, metavar="FILE|URL", help="A SQLite file, or any target's URL.")
@click.option("--discover", is_flag=True, help="Read every paged list in the spec.")
@click.option("--paths", multiple=True, metavar="PATH...", help="The endpoints to read, in place of --discover.")
@click.option("--exclude", multiple=True, metavar="PATH...", help="Endpoints to skip; * matches anything.")
@click.option("--base-url", metavar="URL", help="The API's address. Default: PURE_BASE_URL, then the spec's server.")
@click.option("--api-key", metavar="KEY", help="Sent as the spec says. Default: PURE_API_KEY, which is safer.")
@click.option("--limit", type=int, metavar="N", help="The most items to read from each endpoint.")
@click.option("--page-size", type=int, metavar="N", help="Items for each request. Default: PAGE_SIZE, or 100.")
@click.option(
    "--rps", type=float, metavar="N", help="Requests a second; 0 for no limit. Default: RATE_LIMIT_RPS, or 3."
)
@click.option("--timeout", type=float, metavar="SECONDS", help="The wait for a reply. Default: TIMEOUT_SECONDS, or 60.")
@click.option("--retry-max", type=int, metavar="N", help="Retries of a failed request. Default: RETRY_MAX, or 5.")
@click.option("--max-depth", type=int, metavar="N", help="Levels of nesting to unpack. Default: 5.")
@click.option("--no-indexes", is_flag=True, help="Leave out the indexes that loading does not need.")
@click.option("--full", is_flag=True, help="Start from the first page, even after a scan that broke off.")
@json_option
@verbose_option
@project_option
def api(project: Path, db: str, no_indexes: bool, full: bool, as_json: bool, verbose: bool, **flags: Any) -> None:
    """Load a REST API's lists into relational tables, with no contract."""
    if not flags["discover"] and not flags["paths"]:
        raise click.UsageError("Give --discover, or --paths with the endpoints to read.")
    stop = stop_on_interrupt()
    from stagepost.pipeline.api import api_contract, load_api
    from stagepost.pipeline.run import Options
    from stagepost.report.console import progress, summary

    with plain_errors():
        contract = api_contract(project, db, flags | {"create_indexes": not no_indexes})
    with plain_errors(contract.secrets), progress(sys.stderr) as listener:
        result = load_api(
            contract, Options(full=full, listener=listener, stop=stop, echo=sys.stderr if verbose else None)
        )
    if not as_json or not result.ok:
        click.echo(summary(result), err=as_json)
    if as_json:
        print_json(result.to_dict())
    elif not result.ok and not sys.stdout.isatty():
        click.echo(f"{result.contract} failed: {result.reason}", err=True)
    sys.exit(0 if result.ok else FAILED)
