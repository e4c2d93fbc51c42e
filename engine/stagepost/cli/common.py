"""What the commands share: options, Ctrl+C, and turning results and errors into output and an exit status."""

import json
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import click

from stagepost.core.errors import ContractError, explain
from stagepost.core.secrets import Secrets

if TYPE_CHECKING:
    from stagepost.contract.model import Contract
    from stagepost.pipeline.run import Options
    from stagepost.report.results import RunResult

FAILED, WRONG_CALL = 1, 2


def _project(context: click.Context, _: click.Parameter, value: Path | None) -> Path:
    return (value or Path(context.find_root().params.get("project") or ".")).resolve()


project_option = click.option(
    "--project",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_project,
    help="The project folder. Default: the current one.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each contract.")
force_option = click.option("--force", is_flag=True, help="Allow a run that retires most of a table.")
verbose_option = click.option("--verbose", "-v", is_flag=True, help="Show the log, with tracebacks.")
table_option = click.option(
    "--table", "-t", "tables", multiple=True, metavar="TABLE", help="Only this table. Repeatable."
)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, default=str))


@contextmanager
def plain_errors(secrets: Secrets | None = None) -> Iterator[None]:
    """Ends the command with an error's message in place of its traceback."""
    try:
        yield
    except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
        raise
    except Exception as error:
        sys.exit(_complain(error, secrets))


@contextmanager
def one_contract(name: str, project: Path) -> Iterator["Contract"]:
    from stagepost.contract.load import load_contract

    with plain_errors():
        contract = load_contract(name, project)
    with plain_errors(contract.secrets):
        yield contract


def stop_on_interrupt() -> Event:
    """The first Ctrl+C asks the run to stop. A second ends the process at once, which is safe too."""
    stop = Event()

    def interrupt(*_: object) -> None:
        if stop.is_set():
            os._exit(FAILED)
        stop.set()
        os.write(sys.stderr.fileno(), b"\nStopping. Press Ctrl+C again to stop at once.\n")

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    return stop


def run_contracts(
    names: Sequence[str],
    project: Path,
    job: "Callable[[Contract, Options], RunResult]",
    *,
    as_json: bool,
    verbose: bool,
    **settings: Any,
) -> None:
    """Runs a job for each contract, whatever became of the one before, and exits with the worst status."""
    stop, status = stop_on_interrupt(), 0
    from stagepost.contract.load import api_stores, load_contract
    from stagepost.pipeline.run import Options
    from stagepost.report.console import progress, summary
    from stagepost.report.results import RunResult

    for name in [one for given in names for one in api_stores(given, project) or [given]]:
        secrets = Secrets()
        try:
            if _reads_source() and api_stores(name, project):
                raise ContractError(
                    f"{name} was loaded by `stagepost api`, which keeps neither the API's address nor its key. "
                    "Run that command again, or write a contract with `stagepost discover`."
                )
            contract = load_contract(name, project)
            secrets = contract.secrets
            with progress(sys.stderr) as listener:
                result = job(
                    contract, Options(listener=listener, stop=stop, echo=sys.stderr if verbose else None, **settings)
                )
            status = max(status, 0 if result.ok else FAILED)
            if not as_json or not result.ok:
                click.echo(summary(result), err=as_json)
            if not as_json and not result.ok and not sys.stdout.isatty():
                click.echo(f"{result.contract} failed: {result.reason}", err=True)
        except Exception as error:
            status = max(status, _complain(error, secrets))
            result = RunResult(name, None, "failed", error=secrets.redact(explain(error)))
        if as_json:
            print_json(result.to_dict())
        if stop.is_set():
            sys.exit(status or FAILED)
    sys.exit(status)


def _reads_source() -> bool:
    call = click.get_current_context()
    return call.command.name in ("ingest", "plan", "deploy") or bool(call.params.get("source"))


def _complain(error: Exception, secrets: Secrets | None) -> int:
    click.echo(f"Error: {(secrets or Secrets()).redact(explain(error))}", err=True)
    return WRONG_CALL if isinstance(error, ContractError) else FAILED
