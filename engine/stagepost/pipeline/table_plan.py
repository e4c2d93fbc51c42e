"""A table as it is to be loaded: its source, its design, and its place in the target."""

from dataclasses import dataclass

from stagepost.core.names import digest
from stagepost.pipeline.design import design_table
from stagepost.pipeline.evolve import evolve
from stagepost.pipeline.identity import rules_of
from stagepost.pipeline.ownership import Standing
from stagepost.pipeline.references import with_references
from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import Job
from stagepost.sources.base import SourceTable
from stagepost.staging.design import Design
from stagepost.staging.state import State
from stagepost.targets.ledger import Entity
from stagepost.targets.placement import Placement
from stagepost.targets.publisher import foreign_rows


@dataclass(frozen=True)
class Plan:
    table: SourceTable
    design: Design
    placements: tuple[Placement, ...]
    signature: str

    def is_met_by(self, state: State) -> bool:
        """Whether the source can tell that the store has all it would give."""
        same = (self.table.version, self.signature) == (state.version, state.signature)
        return same and state.version is not None and not state.stored("rejects")


def describe(job: Job, state: State) -> SourceTable:
    """A key that was found in JSON stays the key, although today's items might suggest another, or none."""
    spec, inputs = job.spec, dict(state.origin.inputs)
    if not spec.key and state.stored("versions") and "raw_json" in inputs:
        key = [state.layout.column(name) for name in state.layout.key]
        if all(column.path for column in key):
            spec = spec.model_copy(update={"key": tuple(inputs[column.name] for column in key)})
    return job.source.describe(job.name, spec)


def plan_table(run: Run, job: Job, standing: Standing, table: SourceTable, earlier: Plan | None = None) -> Plan:
    """`earlier` is the plan from before the rows were read, where they have changed the table's shape."""
    others = {name: state.layout for name, state in list(run.store.states.items())} | run.layouts
    design = evolve(with_references(design_table(job.name, job.spec, table), others), standing.state)
    layout = run.layouts[job.name] = design.layout
    only_adds = layout.load == "append" and not layout.key
    if standing.has_foreign_rows and job.publish and not only_adds:
        raise foreign_rows(job.name)
    key, cursor = ",".join(layout.key) or None, design.cursor.name if design.cursor else None
    run.entities[job.name] = Entity(job.name, table.origin, key, cursor, layout.load, job.spec.chunksize, True)
    if earlier and earlier.design.layouts == design.layouts:
        return Plan(table, design, earlier.placements, earlier.signature)
    signature = earlier.signature if earlier else _signature(run, job, design)
    return Plan(table, design, run.publisher.place(design.layouts, standing.found), signature)


def _signature(run: Run, job: Job, design: Design) -> str:
    rules = rules_of(run, job)
    return digest(repr((job.source.identity, job.publish, rules, design.origin.columns, design.layout.key)), 32)
