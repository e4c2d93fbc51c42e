"""`references`: the order that it puts tables in, and the foreign keys that it gives the target."""

from collections.abc import Mapping
from dataclasses import replace

from stagepost.contract.model import Contract, TableSpec
from stagepost.core.schema import Layout, Reference
from stagepost.staging.design import Design


def loads_after(contract: Contract, name: str, spec: TableSpec, tables: list[str]) -> tuple[str, ...]:
    """The tables, of those in `tables`, that must be loaded before this one."""
    named = {column.references for column in spec.columns.values() if column.references}
    return tuple(table for table in tables if table in named)


def with_references(design: Design, others: Mapping[str, Layout]) -> Design:
    """A foreign key is made only to a table whose keys are unique and never go away."""
    references = []
    for name, declared in design.declared.items():
        other = others.get(declared.references or "")
        if other and len(other.key) == 1 and other.load in ("upsert", "append"):
            references.append(Reference((name,), other.name, other.key))
    return replace(design, layouts=(replace(design.layout, references=tuple(references)), *design.layouts[1:]))
