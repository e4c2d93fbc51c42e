"""A table as it is to be loaded: its source, its design, and its place in the target."""

from dataclasses import dataclass

from stagepost.contract.model import ColumnSpec, TableSpec
from stagepost.core.names import digest
from stagepost.core.schema import Layout
from stagepost.pipeline.design import design_table
from stagepost.pipeline.evolve import evolve
from stagepost.pipeline.ownership import Standing
from stagepost.pipeline.references import rules_digest, with_references
from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import Job
from stagepost.sources.base import SourceTable
from stagepost.staging.design import Design
from stagepost.staging.project_sql import project_macros
from stagepost.staging.state import State
from stagepost.targets.ledger import Entity
from stagepost.targets.placement import Placement
from stagepost.targets.publisher import foreign_rows

_NOT_ABOUT_ROWS = {"chunksize", "active", "max_deleted", "max_rejected"}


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


def identity(run: Run, job: Job, layout: Layout) -> str:
    """A digest of the cleaning that decides whether an incoming row is one that `append` or `upsert` holds already."""
    names = _identifying(layout)
    declared = {name.casefold(): column for name, column in job.spec.columns.items()}
    ways = {
        name: way
        for name in sorted(map(str.casefold, names))
        if name in declared and (way := _cleaning(declared[name]))
    }
    macros = [file.checksum for file in project_macros(run.contract)] if ways else []
    return digest(repr((ways, macros, _cleaning(job.spec) if names else {})), 32)


def _identifying(layout: Layout) -> tuple[str, ...]:
    return {"append": layout.names, "upsert": layout.key}.get(layout.load, ())


def _cleaning(spec: ColumnSpec | TableSpec) -> dict[str, object]:
    keys = ("clean", "clean_sql", "keep_case", "date_order", "decimal", "null_values")
    return {key: value for key in keys if (value := getattr(spec, key, None))}


def rules_of(run: Run, job: Job) -> tuple[str, str]:
    spec = job.spec.model_dump_json(exclude=_NOT_ABOUT_ROWS, exclude_defaults=True)
    return spec, rules_digest(run.contract, job.name)


def _signature(run: Run, job: Job, design: Design) -> str:
    rules = rules_of(run, job)
    return digest(repr((job.source.identity, job.publish, rules, design.origin.columns, design.layout.key)), 32)


def is_cleaned_otherwise(run: Run, job: Job, state: State) -> bool:
    """Whether rows are held that today's contract would not know again, and that it may be able to clean."""
    if job.is_model or not (state.identity and state.current_rows and _identifying(state.layout)):
        return False
    sent = {column.name: column.type for column in state.origin.columns}
    today = {name.casefold(): sent[source] for name, source in state.origin.inputs}
    today |= {name.casefold(): column.type for name, column in job.spec.columns.items() if column.type}
    # As text, a cell is what the source sent: 007, which is held as 7.
    turns_to_text = any(
        today.get(name.casefold(), held).is_text and not held.is_text
        for name in _identifying(state.layout)
        for held in [state.layout.column(name).type]
    )
    has_new_rules = state.uncleaned not in ("", digest(repr(rules_of(run, job))))
    return turns_to_text or has_new_rules or state.identity != identity(run, job, state.layout)
