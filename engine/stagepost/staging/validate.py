"""Types the landed rows and tests every rule.

It leaves in the workspace: `landed`; `typed`; `failures` (_sp_row, rule); and `typed_child_<n>` for each child table
that has rows, numbered by its place in the design's layouts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from stagepost.core.names import RAW, counted, identifier
from stagepost.core.schema import Rule
from stagepost.core.types import CLOCK_KINDS
from stagepost.staging.cleaners import changes_values
from stagepost.staging.design import Design
from stagepost.staging.expressions import blamed_on
from stagepost.staging.landing import Landing
from stagepost.staging.project_sql import project_macros, shipped_macros
from stagepost.staging.row_rules import declared_rules, type_rules
from stagepost.staging.table_rules import apply_table_rules
from stagepost.staging.typed import define_typed, typed_child
from stagepost.staging.workspace import Workspace

SMALL_BYTES = 4 << 20


@dataclass(frozen=True)
class Checked:
    raw: tuple[str, ...]
    """The columns of `typed` that hold raw forms, to be stored with each version."""
    landed: Mapping[str, str]
    """The source's columns in `landed`, with their types."""
    children: Mapping[str, str]
    """The relation that holds each child table's typed rows."""
    failures: int
    overtaken: int
    """How many good rows a later file replaces. They are listed in `overtaken`, and count as unchanged."""
    notes: tuple[str, ...]
    keys_repeat: bool = False
    ways: Mapping[str, str] = field(default_factory=dict)
    """As in Typed."""


def validate(
    work: Workspace,
    design: Design,
    landing: Landing,
    limits: Mapping[str, Sequence[Rule]],
    present: str | None = None,
) -> Checked:
    """`limits` are the target's own rules, by table. `present` is as in the merge's Policy."""
    layout = design.layout
    work.statements += [*shipped_macros(), *project_macros(work.store.contract)]
    work.db.execute("CREATE OR REPLACE TEMP TABLE failures (_sp_row BIGINT, rule VARCHAR)")
    failures, children = 0, {}
    has_cleaned_key = any(changes_values(design.spec, name) for name in layout.key)
    for number, child in enumerate(design.layouts[1:], 1):
        if child.name in landing.spools:
            rows = f"landed_child_{number}"
            # The part of a child's key that is its item's has to be cleaned as that is, so it is taken from there.
            taken = dict(zip(child.key, layout.key, strict=False)) if has_cleaned_key else {}
            types = landing.define(work, rows, child.names, child.name) | dict.fromkeys(taken, "NULL")
            select, typed = typed_child(work, child, rows, types)
            work.view("typed", select)
            # An item with no key is rejected for that once, and not again for each of its child tables.
            inherited = {f"missing_{name}" for name in child.key}
            rules = [rule for rule in type_rules(child, typed) if rule.name not in inherited]
            rules += limits.get(child.name, ())
            failures += work.insert("failures", work.sql("validate/rules.sql", rules=rules))
            children[child.name] = f"typed_child_{number}"
            if taken:
                select = work.sql("validate/keys_from_items.sql", rows=select, taken=taken)
            work.view(children[child.name], select)

    types = landing.define(work, "landed", (column.name for column in design.origin.columns))
    is_small = landing.rows * landing.row_bytes <= SMALL_BYTES
    work.db.execute("DROP VIEW IF EXISTS typed")
    defined = define_typed(work, design, types, on_disk=bool(landing.spools[None].files), is_small=is_small)
    typed = defined.columns
    # Held rows came before a new column did, so only the source can be asked for it.
    too_new = design.added if design.is_replay else ()
    required = [name for name, declared in design.declared.items() if declared.required and name not in too_new]
    rules = [*type_rules(layout, typed, required), *declared_rules(work, design), *limits.get(layout.name, ())]
    with blamed_on("A check or rule"):
        failures += work.insert("failures", work.sql("validate/rules.sql", rules=rules))
    added, overtaken, keys_repeat = apply_table_rules(work, design, typed, present, landing.rows)
    notes = defined.notes + _cut_stamps(work, design, types)
    if overtaken:
        notes += (f"{counted(overtaken, 'row')} gave way to a later file's row of the same key.",)
    raw = tuple(name for name in typed if name.startswith(RAW))
    return Checked(raw, types, children, failures + added, overtaken, notes, keys_repeat, defined.ways)


def _cut_stamps(work: Workspace, design: Design, types: Mapping[str, str]) -> tuple[str, ...]:
    counts = {
        name: f"count_if(is_finer_than_microseconds(CAST({identifier(source)} AS VARCHAR)))"
        for name, source in design.origin.inputs
        if design.layout.column(name).type.kind in CLOCK_KINDS
        and (types[source] == "VARCHAR" or "_NS" in types[source])
    }
    found = work.row(f"SELECT {', '.join(counts.values())} FROM landed") if counts else ()
    return tuple(
        f"{name}: digits finer than a microsecond were cut from {count:,} values."
        for name, count in zip(counts, found, strict=True)
        if count
    )
