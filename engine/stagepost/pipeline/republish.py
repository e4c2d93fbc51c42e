"""Fills a new or wiped target from the store, history and all, without touching the source."""

from dataclasses import replace

from stagepost.contract.model import Contract, TableSpec, TargetSpec
from stagepost.pipeline.ingest import clear_samples
from stagepost.pipeline.ownership import settle
from stagepost.pipeline.publish import publish_stored
from stagepost.pipeline.run import Options, Run, execute
from stagepost.pipeline.stored import for_each_table, stored_tables
from stagepost.report.results import RunResult, TableResult
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace
from stagepost.targets.ledger import Entity


def republish(contract: Contract, options: Options, *, to: str | None = None) -> RunResult:
    """`to` is a URL that stands in for the contract's target. The contract's `schema` and `bulk` still apply."""
    if to:
        target = contract.spec.target
        other = TargetSpec.model_construct(url=to, schema_=target.schema_, bulk=target.bulk)
        contract = replace(contract, spec=contract.spec.model_copy(update={"target": other}))

    def job(run: Run) -> None:
        def send(work: Workspace, _: State) -> TableResult:
            standing = settle(run, work)
            sent = publish_stored(run, work, standing, standing.state)
            return TableResult("succeeded", counters={"sent": sent}, notes=standing.notes, loaded=True)

        states = [state for state in stored_tables(run) if state.publish]
        clear_samples(run)
        for_each_table(run, states, "publish", send)
        entities = [
            _entity(contract, state) for state in states if not state.is_model and run.results[state.name].loaded
        ]
        run.publisher.ledger.mirror(contract.name, entities, [*run.store.states, *contract.spec.tables])

    return execute(contract, options, "publish", job)


def _entity(contract: Contract, state: State) -> Entity:
    spec = contract.spec.tables.get(state.name, TableSpec.model_construct()).under(contract.spec.defaults)
    cursor = spec.cursor if state.cursor else None
    key = ",".join(state.layout.key) or None
    return Entity(
        state.name, state.origin.name or state.name, key, cursor, state.layout.load, spec.chunksize, spec.active
    )
