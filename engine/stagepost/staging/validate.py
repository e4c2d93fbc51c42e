"""Types the landed rows and tests every rule.

It leaves in the workspace: `landed`; `typed`; `failures` (_sp_row, rule); and `typed_child_<n>` for each child table
that has rows, numbered by its place in the design's layouts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stagepost.core.names import FILE, RAW, identifier
from stagepost.core.schema import Column, Layout, Rule
from stagepost.core.types import CLOCK_KINDS
from stagepost.staging.convert import convert
from stagepost.staging.design import Design
from stagepost.staging.landing import Landing
from stagepost.staging.workspace import Workspace

GIVEN = "_sp_given_"


@dataclass(frozen=True)
class Checked:
    raw: tuple[str, ...]
    """The columns of `typed` that hold raw forms, to be stored with each version."""
    landed: tuple[str, ...]
    """The source's columns in `landed`."""
    children: Mapping[str, str]
    """The relation that holds each child table's typed rows."""
    failures: int
    overtaken: int
    """How many good rows a later file replaces. They are listed in `overtaken`, and count as unchanged."""
    notes: tuple[str, ...]


def validate(work: Workspace, design: Design, landing: Landing, limits: Mapping[str, Sequence[Rule]]) -> Checked:
    """`limits` are the target's own rules, by table."""
    layout = design.layout
    work.db.execute("CREATE OR REPLACE TEMP TABLE failures (_sp_row BIGINT, rule VARCHAR)")
    failures, overtaken, children = 0, 0, {}
    for number, child in enumerate(design.layouts[1:], 1):
        if child.name in landing.spools:
            types = landing.define(work, "landed", child.names, child.name)
            columns = _typed_columns(child, {name: name for name in child.names}, types)
            rules = [*_rules(child, columns), *limits.get(child.name, ())]
            work.view("typed", work.sql("validate/typed.sql", columns=columns))
            failures += work.insert("failures", work.sql("validate/rules.sql", rules=rules))
            children[child.name] = f"typed_child_{number}"
            work.table(children[child.name], "FROM typed")

    types = landing.define(work, "landed", (column.name for column in design.origin.columns))
    columns = _typed_columns(layout, design.inputs, types)
    raw = _raw_columns(design, types)
    work.view("typed", work.sql("validate/typed.sql", columns=columns | raw))
    required = [name for name, declared in design.declared.items() if declared.required]
    rules = [*_rules(layout, columns, required), *limits.get(layout.name, ())]
    failures += work.insert("failures", work.sql("validate/rules.sql", rules=rules))
    if layout.key and work.table("repeated_keys", work.sql("validate/repeated_keys.sql", key=layout.key)):
        compared = [column.name for column in layout.columns if column.compared]
        compared += [name for name in columns if name.startswith(GIVEN)]
        rule = f"duplicate_{'_'.join(layout.key)}"
        scope = (FILE,) if layout.load == "upsert" else ()
        failures += work.insert(
            "failures", work.sql("validate/duplicates.sql", rule=rule, key=layout.key, compared=compared, scope=scope)
        )
        overtaken = work.table("overtaken", work.sql("validate/overtaken.sql", key=layout.key)) if scope else 0
    notes = _cut_stamps(work, design, types)
    if overtaken:
        notes += (f"{overtaken:,} rows have their key in a later file too, whose row was taken.",)
    return Checked(tuple(raw), tuple(types), children, failures, overtaken, notes)


def _typed_columns(layout: Layout, inputs: Mapping[str, str], types: Mapping[str, str]) -> dict[str, str]:
    columns = {}
    for column in layout.columns:
        source = inputs.get(column.name, "")
        value, has = f"landed.{identifier(source)}", types.get(source, "NULL")
        columns[column.name] = convert(value, has, column.type)
        if has != "NULL" and columns[column.name] != value:
            columns[GIVEN + column.name] = f"{value} IS NOT NULL"
    return columns


def _raw_columns(design: Design, types: Mapping[str, str]) -> dict[str, str]:
    """Text that was parsed, and columns that the table does not take."""
    filled = {source: design.layout.column(name) for name, source in design.origin.inputs}
    return {
        RAW + source: f"CAST(landed.{identifier(source)} AS VARCHAR)"
        for source, has in types.items()
        if has != "NULL" and (source not in filled or (has == "VARCHAR" and not filled[source].type.is_text))
    }


def _rules(layout: Layout, typed: Mapping[str, str], required: Sequence[str] = ()) -> list[Rule]:
    needed = {*layout.key, *required}
    return [
        rule for one in layout.columns for rule in _column_rules(one, one.name in needed, GIVEN + one.name in typed)
    ]


def _column_rules(column: Column, required: bool, converted: bool) -> list[Rule]:
    value = identifier(column.name)
    given = identifier(GIVEN + column.name) if converted else f"{value} IS NOT NULL"
    rules = []
    if required:
        rules.append(Rule(f"missing_{column.name}", f"NOT ({given})"))
    if converted:
        rules.append(Rule(f"invalid_{column.name}", f"{given} AND {value} IS NULL"))
    if column.type.kind in ("date", "timestamp", "timestamptz"):
        first, last = (f"CAST('{day}' AS {column.type.stored_as})" for day in ("0001-01-01", "10000-01-01"))
        rules.append(Rule(f"invalid_{column.name}", f"{value} < {first} OR {value} >= {last}"))
    if column.type.kind == "varchar":
        size = column.type.size
        rules.append(Rule(f"too_long_{column.name}", f"strlen({value}) > {size} AND length({value}) > {size}"))
    return rules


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
