"""The main job: load a contract's tables, then its models."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext

from stagepost.contract.model import Contract, TableSpec
from stagepost.core.errors import ContractError, StagepostError
from stagepost.core.names import suggestion
from stagepost.pipeline.extract import on_cluster
from stagepost.pipeline.reclean import load_as_cleaned_today
from stagepost.pipeline.references import loads_after
from stagepost.pipeline.run import Options, Run, execute, retrying
from stagepost.pipeline.schedule import Job, run_jobs
from stagepost.report.log import LOG
from stagepost.report.rejects import clear_reports
from stagepost.report.results import RunResult
from stagepost.sources.base import Source
from stagepost.sources.registry import open_source
from stagepost.staging.access import write_store
from stagepost.targets.ledger import Entity


def ingest(contract: Contract, options: Options, source: Source | None = None) -> RunResult:
    """`source` stands in for the contract's own, and is left open."""

    def job(run: Run) -> None:
        with source_jobs(run, source) as jobs, on_cluster(run, chosen(jobs, options.tables)) as wanted:
            clear_samples(run)
            run_jobs(run, wanted, load_as_cleaned_today)
            for name in (name for name, result in run.results.items() if result.status == "skipped"):
                clear_reports(contract, name)
            mirror_contract(run, jobs)

    return execute(contract, options, "ingest", job, write_store(contract, from_source=True))


@contextmanager
def source_jobs(run: Run, source: Source | None = None) -> Iterator[list[Job]]:
    """A job for every table and model of the contract, active or not."""
    with nullcontext(source) if source else closing(open_source(run.contract, run.options.stop)) as opened:
        jobs = table_jobs(
            run.contract, opened, retrying(lambda: opened.find_tables(run.contract.spec.tables), run.options.stop)
        )
        if (run.contract.project / "sql" / "models" / run.contract.name).is_dir():
            from stagepost.pipeline.models import model_jobs

            jobs += model_jobs(run, [job.name for job in jobs])
        yield jobs


def table_jobs(contract: Contract, source: Source, tables: dict[str, TableSpec]) -> list[Job]:
    if not tables:
        raise ContractError(f'{contract.name} has no tables. List them under `tables`, or set include: ["*"].')
    if twice := next((name for name, uses in Counter(map(str.casefold, tables)).items() if uses > 1), None):
        raise ContractError(f"Two tables of {contract.name} are named '{twice}', in one letter case or another.")
    specs = {name: spec.under(contract.spec.defaults) for name, spec in tables.items()}
    return [Job(name, spec, source, loads_after(contract, name, spec, [*specs])) for name, spec in specs.items()]


def chosen(jobs: Sequence[Job], tables: Sequence[str]) -> list[Job]:
    """The active jobs; with `tables`, just those and the models that read them."""
    by_name = {job.name.casefold(): job for job in jobs}
    for name in tables:
        if name.casefold() not in by_name:
            known = [job.name for job in jobs]
            advice = suggestion(name, known) or f" It has: {', '.join(known[:30])}."
            raise ContractError(f"The contract has no table '{name}'.{advice}")
        if not by_name[name.casefold()].spec.active:
            raise ContractError(f"'{name}' has active: false in the contract.")
    names = {by_name[name.casefold()].name for name in tables} or {job.name for job in jobs if job.spec.active}
    while more := {job.name for job in jobs if job.is_model and names.intersection(job.after)} - names:
        names |= more
    return [job for job in jobs if job.name in names]


def clear_samples(run: Run) -> None:
    """Sample and real data never mix in a target, even after its staging area was lost."""
    if run.store.sample:
        with run.publisher.target.pool.lend() as database:
            markers = run.publisher.ledger.markers(database, contract=run.contract.name)
        if any(marker.rows and not marker.sample for marker in markers):
            raise StagepostError(
                "The target holds real data, and the source is now the sample. Set the source's variable."
            )
    if not run.store.sample and (cleared := run.publisher.discard_samples()):
        LOG.info("The source is real now, so these tables of sample rows were removed: %s", ", ".join(cleared))


def mirror_contract(run: Run, jobs: Sequence[Job]) -> None:
    tables = [job for job in jobs if not job.is_model]
    entities = [
        run.entities.get(job.name)
        or Entity(
            job.name, spec.from_ or job.name, ",".join(spec.key) or None, spec.cursor, spec.load, spec.chunksize, False
        )
        for job in tables
        if job.name in run.entities or not job.spec.active
        for spec in [job.spec]
    ]
    retrying(
        lambda: run.publisher.ledger.mirror(run.contract.name, entities, [job.name for job in tables]), run.options.stop
    )
