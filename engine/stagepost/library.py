"""The jobs as Python functions. They print nothing unless asked, and leave the program's signals alone."""

import sys
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, nullcontext
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypedDict, TypeVar, Unpack

from stagepost.contract.load import load_contract
from stagepost.contract.model import Contract
from stagepost.core.clock import parse_age
from stagepost.core.errors import ContractError
from stagepost.pipeline.run import Options
from stagepost.report.console import progress
from stagepost.report.listener import Listener
from stagepost.report.results import RunResult

if TYPE_CHECKING:
    import polars as pl

    from stagepost.report.status import Status

T = TypeVar("T")


class ArrowStream(Protocol):
    """A Polars or pandas frame, an Arrow table or reader, a DuckDB relation, and the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Folder: TypeAlias = str | PathLike[str]
Rows: TypeAlias = "ArrowStream | pl.LazyFrame | Iterable[Mapping[str, Any]] | Iterable[ArrowStream]"


class Settings(TypedDict, total=False):
    """What every job takes."""

    project: Folder
    """The project folder. Default: the current one."""
    tables: str | Iterable[str] | None
    """Only these tables, and the models that read them."""
    full: bool
    """Read every row, whatever the cursor says."""
    force: bool
    """Allow a run that retires most of a table."""
    parent_id: int | None
    """The run that started this one."""
    cluster: str | None
    """The address of a Dask scheduler whose workers extract."""
    progress: bool
    """Show progress on standard error."""


def ingest(name: str, *, sources: Mapping[str, Rows] | None = None, **settings: Unpack[Settings]) -> RunResult:
    """Loads what has changed in the source into the target. `sources` gives tables' rows in the source's place."""
    from stagepost.pipeline.ingest import ingest

    contract, options = _prepare(name, settings)
    if not sources:
        return _perform(partial(ingest, contract), options, settings)

    if not isinstance(sources, Mapping):
        raise ContractError('`sources` maps each table\'s name to its rows, as in sources={"orders": frame}.')
    from stagepost.sources.frames.source import FrameSource
    from stagepost.sources.frames.spool import Spool, take

    with TemporaryDirectory(prefix="stagepost-", ignore_cleanup_errors=True) as folder:
        spools = {table: Spool(Path(folder)) for table in sources}
        with closing(FrameSource(contract, spools)) as source:
            for table, rows in sources.items():
                take(spools[table], table, rows)
            return _perform(partial(ingest, source.contract, source=source), options, settings)


def query(
    name: str, question: str, *, project: Folder = ".", as_of: int | datetime | str | None = None
) -> "pl.DataFrame":
    """Answers a SELECT, or the analysis, model or table of that name; with `as_of`, as of that run or time."""
    import polars as pl

    from stagepost.pipeline.query import answer
    from stagepost.report.answers import arrow_batches

    contract, stop = _contract(name, project), Event()

    def read() -> pl.DataFrame:
        with answer(contract, question, as_of, stop) as rows, arrow_batches(rows) as batches:
            return pl.DataFrame(batches.read_all())

    return _stoppable(read, stop)


def analyses(name: str, *, project: Folder = ".") -> dict[str, str]:
    """Each analysis of the contract, and what it answers."""
    from stagepost.pipeline.query import analyses

    return analyses(_contract(name, project))


def deploy(name: str, *, adopt: bool = False, **settings: Unpack[Settings]) -> RunResult:
    """Creates the target's tables without loading. `adopt` takes over the rows that another tool left in them."""
    from stagepost.pipeline.deploy import deploy

    return _run(partial(deploy, adopt=adopt), name, settings)


def plan(name: str, **settings: Unpack[Settings]) -> RunResult:
    """Reads the source and says what `ingest` would do. It changes nothing."""
    from stagepost.pipeline.plan import plan

    return _run(plan, name, settings)


def verify(name: str, *, source: bool = False, repair: bool = False, **settings: Unpack[Settings]) -> RunResult:
    """Compares the target with staging. `source` compares the source too, and `repair` mends the target."""
    from stagepost.pipeline.verify import verify

    return _run(partial(verify, source=source, repair=repair), name, settings)


def replay(name: str, **settings: Unpack[Settings]) -> RunResult:
    """Runs today's cleaning, rules and models over the staged raw rows, without the source."""
    from stagepost.pipeline.replay import replay

    return _run(replay, name, settings)


def publish(name: str, *, to: str | None = None, **settings: Unpack[Settings]) -> RunResult:
    """Fills a new or wiped target from staging. `to` is a URL that stands in for the contract's target."""
    from stagepost.pipeline.republish import republish

    return _run(partial(republish, to=to), name, settings)


def restore(name: str, *, run: int | None = None, from_target: bool = False, **settings: Unpack[Settings]) -> RunResult:
    """Returns the tables to how `run` left them, or with `from_target` rebuilds a lost staging area."""
    from stagepost.pipeline.restore import restore, restore_from_target

    if (run is None) != from_target:
        raise ContractError("Give either run=N or from_target=True.")
    return _run(restore_from_target if run is None else partial(restore, run_id=_whole("run", run)), name, settings)


def prune(
    name: str, *, keep: timedelta | str = "30d", history: bool = False, **settings: Unpack[Settings]
) -> RunResult:
    """Frees what is older than `keep`. Only with `history` does it remove versions."""
    from stagepost.pipeline.prune import prune

    return _run(partial(prune, keep=_age(keep), history=history), name, settings)


def status(name: str, *, project: Folder = ".", max_age: timedelta | str | None = None) -> "Status":
    """The last runs, and how each table stands."""
    from stagepost.pipeline.status import status

    return status(_contract(name, project), None if max_age is None else _age(max_age))


def write_report(name: str, *, project: Folder = ".", output: Folder | None = None) -> Path:
    """Writes the HTML report, and returns its path."""
    from stagepost.pipeline.report import report

    return report(_contract(name, project), Path(output) if output else None)


def _contract(name: str, project: Folder) -> Contract:
    return load_contract(str(name), Path(project).expanduser())


def _prepare(name: str, settings: Settings) -> tuple[Contract, Options]:
    if unknown := settings.keys() - Settings.__optional_keys__:
        raise TypeError(f"unexpected keyword argument '{min(unknown)}'")
    given, parent_id = settings.get("tables"), settings.get("parent_id")
    tables = (given,) if isinstance(given, str) else tuple(given or ())
    if given is not None and not tables:
        raise ContractError("`tables` is empty. Leave it out to mean every table.")
    options = Options(
        tables=tables,
        full=settings.get("full", False),
        force=settings.get("force", False),
        cluster=settings.get("cluster"),
        parent_id=None if parent_id is None else _whole("parent_id", parent_id),
    )
    return _contract(name, settings.get("project", ".")), options


def _age(age: object) -> timedelta:
    return age if isinstance(age, timedelta) else parse_age(str(age))


def _whole(name: str, value: object) -> int:
    if not isinstance(value, int) or not 0 <= value < 2**63:
        raise ContractError(f"`{name}` is a run's number, and {value!r} is not one.")
    return int(value)


def _run(job: Callable[[Contract, Options], RunResult], name: str, settings: Settings) -> RunResult:
    contract, options = _prepare(name, settings)
    return _perform(partial(job, contract), options, settings)


def _perform(job: Callable[[Options], RunResult], options: Options, settings: Settings) -> RunResult:
    with progress(sys.stderr) if settings.get("progress") else nullcontext(Listener()) as listener:
        return _stoppable(partial(job, replace(options, listener=listener)), options.stop)


def _stoppable(work: Callable[[], T], stop: Event) -> T:
    """KeyboardInterrupt reaches only this thread, which asks the work to stop and waits until it has tidied up."""
    with ThreadPoolExecutor(1, "stagepost") as thread:
        try:
            outcome = thread.submit(work)
            # Windows delivers Ctrl+C only between waits.
            while not wait([outcome], timeout=0.2).done:
                pass
        except BaseException:
            stop.set()
            raise
    return outcome.result()
