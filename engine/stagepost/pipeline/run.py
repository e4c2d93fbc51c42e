"""A run's life cycle: the lock, the run id, the log, and the record of how it ended."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from threading import Event
from typing import TextIO, TypeVar

from stagepost.contract.model import Contract
from stagepost.core.errors import ContractError, StagepostError, TransientError, explain
from stagepost.core.schema import Layout
from stagepost.report.listener import Listener
from stagepost.report.log import LOG, RunLog, run_log
from stagepost.report.results import RunResult, TableResult
from stagepost.staging.access import write_store
from stagepost.staging.sqlfiles import Statement
from stagepost.staging.store import Store
from stagepost.targets.ledger import Entity, Ledger
from stagepost.targets.onlooker import Onlooker
from stagepost.targets.publisher import Owner, Publisher
from stagepost.targets.registry import open_target

RETRY_WAITS = (0.5, 2.0, 6.0)
T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    tables: tuple[str, ...] = ()
    full: bool = False
    force: bool = False
    parent_id: int | None = None
    listener: Listener = field(default_factory=Listener)
    stop: Event = field(default_factory=Event)
    """Set it to end the run early and cleanly."""
    echo: TextIO | None = None
    """A stream that gets the log too."""
    cluster: str | None = None
    """The address of a Dask scheduler whose workers extract."""
    log: RunLog | None = None
    """A log that is open already, for runs that share one."""


@dataclass(frozen=True)
class Run:
    contract: Contract
    options: Options
    store: Store
    publisher: Publisher
    id: int
    runs: Ledger
    """Where the run table is: the target, or the orchestration database."""
    lanes: int = 1
    """How many tables are worked on at once, and so share the memory."""
    results: dict[str, TableResult] = field(default_factory=dict)
    entities: dict[str, Entity] = field(default_factory=dict)
    layouts: dict[str, Layout] = field(default_factory=dict)
    statements: dict[str, list[Statement]] = field(default_factory=lambda: defaultdict(list))

    @property
    def is_recorded(self) -> bool:
        """A run that only looks has no id, and leaves the target as it is."""
        return bool(self.id)

    @property
    def landing_bytes(self) -> int:
        """How much of a table's extract may wait in memory."""
        return self.store.memory // (4 if self.lanes == 1 else 3 * self.lanes)

    @property
    def sorting_bytes(self) -> int:
        """How much of a change is sorted at a time."""
        return self.landing_bytes // 2

    def report(self, table: str, result: TableResult) -> None:
        result = self.results[table] = result.redacted(self.contract.secrets)
        LOG.info("%s: %s", table, result.to_dict())
        self.options.listener.finished(table, result)


def execute(
    contract: Contract,
    options: Options,
    command: str,
    job: Callable[[Run], None],
    store: AbstractContextManager[Store] | None = None,
    *,
    recorded: bool = True,
) -> RunResult:
    """Does a job on `store`, by default the locked one.

    Only a wrong call or contract raises: the rest is in the result.
    """
    began = time.monotonic()
    run, error = None, None
    with nullcontext(options.log) if options.log else run_log(contract, options.echo) as log:
        log.enter()
        try:
            with (
                open_ledgers(contract) as (ledger, runs),
                store or write_store(contract) as opened,
                (_recorded if recorded else _unrecorded)(_new_run(opened, options, ledger, runs), command, log) as run,
            ):
                job(run)
        except ContractError as wrong:
            raise ContractError(contract.secrets.redact(str(wrong))) from None
        except Exception as failure:
            LOG.error("%s", explain(failure), exc_info=True)
            error = contract.secrets.redact(explain(failure))
        tables = dict(run.results) if run else {}
        ok = not error and _all_well(run)
        seconds = round(time.monotonic() - began, 2)
        result = RunResult(
            contract.name,
            (run and run.id) or None,
            "succeeded" if ok else "failed",
            tables,
            error,
            seconds,
            log.path,
            command,
        )
        LOG.info("%s %s %s in %s s", command, contract.name, result.status, seconds)
        if contract.spec.notify and recorded:
            from stagepost.pipeline.notify import notify

            notify(contract, result)
    return result


def retrying(attempt: Callable[[], T], stop: Event) -> T:
    for wait in RETRY_WAITS:
        try:
            return attempt()
        except TransientError as error:
            LOG.warning("%s Trying again in %s s.", error, wait)
            if stop.wait(wait):
                raise
    return attempt()


@contextmanager
def open_ledgers(contract: Contract) -> Iterator[tuple[Ledger, Ledger]]:
    """The target's ledger, and the one that has the run table."""
    spec = contract.spec
    with closing(open_target(spec.target, contract.project)) as target:
        if not spec.orchestration:
            yield (Ledger(target),) * 2
            return
        with closing(open_target(spec.orchestration, contract.project)) as other:
            if (other.address, other.schema) == (target.address, target.schema):
                raise ContractError("`orchestration` and `target` both have a table `history`, so they must be apart.")
            yield Ledger(target, run_table=None), Ledger(other, run_table="history", tables=False)


def _new_run(store: Store, options: Options, ledger: Ledger, runs: Ledger) -> Run:
    publisher = Publisher(ledger.target, ledger, Owner(store.contract.name, store.id, store.sample))
    return Run(store.contract, options, store, publisher, 0, runs)


@contextmanager
def _unrecorded(run: Run, command: str, log: RunLog) -> Iterator[Run]:
    LOG.info("%s %s started", command, run.contract.name)
    yield replace(run, publisher=Onlooker(run.publisher.target, run.publisher.ledger, run.publisher.owner))


@contextmanager
def _recorded(run: Run, command: str, log: RunLog) -> Iterator[Run]:
    contract, options, store, runs, ledger = run.contract, run.options, run.store, run.runs, run.publisher.ledger
    command = f"{command} -t" if options.tables else command
    try:
        retrying(runs.set_up, options.stop)
        run_id, started = retrying(
            lambda: runs.start_run(contract.name, store.id, options.parent_id, store.last_run_id()), options.stop
        )
    except StagepostError as failure:
        store.note_unstarted(command, contract.secrets.redact(str(failure)))
        raise
    run, error = replace(run, id=run_id), None
    log.enter(run_id)
    LOG.info("%s %s started as run %s, into %s", command, contract.name, run_id, ledger.target.address)
    store.start_run(run_id, command, options.parent_id)
    try:
        if ledger is not runs:
            retrying(ledger.set_up, options.stop)
        yield run
    except BaseException as failure:
        error = contract.secrets.redact(explain(failure))
        raise
    finally:
        status = "succeeded" if not error and _all_well(run) else "failed"
        ran = {name: [*run.statements[name], *ledger.target.statements.get(name, ())] for name in run.results}
        store.finish_run(run_id, status, error, {name: asdict(one) for name, one in run.results.items()}, ran)
        try:
            retrying(lambda: runs.finish_run(run_id, started, status), options.stop)
        except StagepostError:
            if status == "succeeded":
                raise
            LOG.warning("The run table could not be updated. The next run marks this one failed.", exc_info=True)


def _all_well(run: Run | None) -> bool:
    return run is not None and all(result.status == "succeeded" for result in run.results.values())
