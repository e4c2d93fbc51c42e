"""A run's life cycle: the lock, the run id, the log, and the record of how it ended."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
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
    results: dict[str, TableResult] = field(default_factory=dict)
    entities: dict[str, Entity] = field(default_factory=dict)
    layouts: dict[str, Layout] = field(default_factory=dict)
    statements: dict[str, list[Statement]] = field(default_factory=lambda: defaultdict(list))

    def report(self, table: str, result: TableResult) -> None:
        result = self.results[table] = result.redacted(self.contract.secrets)
        LOG.info("%s: %s", table, result.to_dict())
        self.options.listener.finished(table, result)


def execute(
    contract: Contract, options: Options, command: str, job: Callable[[Run], None], *, from_source: bool = False
) -> RunResult:
    """Does a job as a recorded run. Only a wrong call or contract raises; every other failure is in the result."""
    began = time.monotonic()
    run, error = None, None
    with nullcontext(options.log) if options.log else run_log(contract, options.echo) as log:
        try:
            with _recorded(contract, options, command, log, from_source) as run:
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
            contract.name, run and run.id, "succeeded" if ok else "failed", tables, error, seconds, log.path
        )
        LOG.info("%s %s %s in %s s", command, contract.name, result.status, seconds)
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


@contextmanager
def _recorded(contract: Contract, options: Options, command: str, log: RunLog, from_source: bool) -> Iterator[Run]:
    with ExitStack() as opened:
        ledger, runs = opened.enter_context(open_ledgers(contract))
        store = opened.enter_context(write_store(contract, from_source=from_source))
        retrying(runs.set_up, options.stop)
        run_id, started = retrying(
            lambda: runs.start_run(contract.name, store.id, options.parent_id, store.last_run_id()), options.stop
        )
        log.run_id = run_id
        LOG.info("%s %s started as run %s, into %s", command, contract.name, run_id, ledger.target.address)
        store.start_run(run_id, command, options.parent_id)
        publisher = Publisher(ledger.target, ledger, Owner(contract.name, store.id, store.sample))
        run, error = Run(contract, options, store, publisher, run_id, runs), None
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
