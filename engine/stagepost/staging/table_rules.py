"""The rules that judge a row by other rows: repeated keys, `unique`, `references`, and a project's rule files."""

from collections.abc import Collection, Iterable, Sequence

from stagepost.core.batches import MANY_ROWS
from stagepost.core.errors import StagepostError
from stagepost.core.names import FILE, RAW, READ_IN, ROW, identifier, string, suggestion
from stagepost.core.schema import Column, Layout, find_column
from stagepost.core.types import INTEGER_DIGITS
from stagepost.staging.convert import convert
from stagepost.staging.design import Design
from stagepost.staging.expressions import blamed_on
from stagepost.staging.project_sql import RuleFile, rule_files
from stagepost.staging.relations import stored_types
from stagepost.staging.sqlfiles import column_list
from stagepost.staging.typed import GIVEN
from stagepost.staging.workspace import Workspace

MOST_BITS = 200_000_000
BYTES_FOR_A_REPEATED_KEY = 500
"""What judging its rows takes of the memory limit. Millions of keys are judged a part at a time."""


def referenced_table(reference: str, tables: Iterable[str]) -> str | None:
    """The table of `table` or `table.column`, in any letter case. A table's own name may hold a dot."""
    named = (table for table in tables if f"{reference}.".casefold().startswith(f"{table}.".casefold()))
    return max(named, key=len, default=None)


def referenced_column(name: str, reference: str, other: Layout) -> Column:
    """The one that is named; or else the key, or the column of the same name."""
    wanted = reference[len(other.name) + 1 :] or (other.key[0] if len(other.key) == 1 else name)
    if column := find_column(other.columns, wanted):
        return column
    raise StagepostError(
        f"{name} references {reference}, but {other.name} has no column '{wanted}'.{suggestion(wanted, other.names)} "
        f"Write references: {other.name}.<column>, with one of {', '.join(other.names[:40])}."
    )


def apply_table_rules(
    work: Workspace, design: Design, typed: Collection[str], present: str | None, rows: int
) -> tuple[int, int, bool]:
    """Adds to `failures`. Gives how many it added, how many rows are in `overtaken`, and whether keys repeat."""
    layout = design.layout
    failures = sum(_apply_file(work, layout, file) for file in rule_files(work.store.contract, layout.name))
    repeats = _repeated_keys(work, layout, rows) if layout.key else 0
    compared = [column.name for column in layout.columns if column.compared]
    read_in = [name for name in typed if name == RAW + READ_IN]
    scope = (FILE, *read_in) if layout.load == "upsert" else ()
    if repeats:
        given = {name: "BOOLEAN" for name in typed if name.startswith(GIVEN)}
        digest = work.sql("merge/row_digest.sql", columns=stored_types(layout, compared) | given)
        rule = f"duplicate_{'_'.join(layout.key)}"
        parts = -(-repeats * BYTES_FOR_A_REPEATED_KEY // work.store.memory)
        select = work.sql("validate/duplicates.sql", rule=rule, key=layout.key, digest=digest, scope=scope, parts=parts)
        for part in range(parts):
            work.set(part=part)
            failures += work.insert("failures", select)
    overtakes = bool(repeats and scope)
    within = []
    for name, declared in design.declared.items():
        if declared.references:
            select, is_own = _unknown(work, layout, name, declared.references)
            within += [select] * is_own
            failures += 0 if is_own else work.insert("failures", select)
        if declared.unique and (name,) != layout.key:
            values = {"identity": layout.key or compared, "keyed": bool(layout.key), "overtaken": overtakes}
            within.append(work.sql("validate/unique.sql", rule=f"duplicate_{name}", column=name, **values))
    if within:
        _define_outcome(work, layout, present)
    # Each rejection changes what the table will hold, so the rules about that are applied until nothing changes.
    while True:
        overtaken = (
            work.table("overtaken", work.sql("validate/overtaken.sql", key=layout.key, read_in=read_in))
            if overtakes
            else 0
        )
        added = sum(work.insert("failures", f"FROM (\n{one}\n) EXCEPT FROM failures") for one in within)
        if not added:
            return failures, overtaken, bool(repeats)
        failures += added


def _repeated_keys(work: Workspace, layout: Layout, rows: int) -> int:
    """How many there are. They are left in `repeated_keys`."""
    key = layout.column(layout.key[0])
    if len(layout.key) == 1 and key.type.kind in INTEGER_DIGITS and rows >= MANY_ROWS:
        least, greatest = work.row(f"SELECT min({identifier(key.name)}), max({identifier(key.name)}) FROM typed")
        if least is not None and greatest - least < min(rows * 64, MOST_BITS):
            stored = key.type.stored_as
            work.set(least_key=f"CAST('{least}' AS {stored})", greatest_key=f"CAST('{greatest}' AS {stored})")
            if work.row(work.sql("validate/distinct_integers.sql", key=key.name))[0]:
                return 0
    select = work.sql("validate/repeated_keys.sql", key=layout.key, many=rows >= MANY_ROWS)
    return work.table("repeated_keys", select)


def _define_outcome(work: Workspace, layout: Layout, present: str | None) -> None:
    """Defines `staying`, the held rows that this extract leaves as they are, and `outcome`, those and the good rows."""
    store, key = work.store, column_list(layout.key)
    held = f"FROM ({store.relations(store.state(work.name)).current(layout)})"
    good = "FROM typed ANTI JOIN failures USING (_sp_row)"
    if layout.key:
        held += f" SEMI JOIN {present} USING ({key})" if present else ""
        held += f" ANTI JOIN ({good}) USING ({key})" if layout.load != "append" else ""
    elif present:
        held += " WHERE false"
    work.view("staying", f"SELECT {column_list(layout.names)} {held}")
    work.view("outcome", f"FROM staying UNION ALL SELECT {column_list(layout.names)} {good}")


def _unknown(work: Workspace, layout: Layout, name: str, reference: str) -> tuple[str, bool]:
    """A query for the rows that break a reference, and whether the reference is to their own table."""
    stored = [one.name for state in list(work.store.states.values()) for one in state.layouts]
    table = referenced_table(reference, [layout.name, *stored])
    found = work.store.find(table) if table and table != layout.name else None
    if not table:
        raise StagepostError(f"{name} references {reference}, which has never been loaded. Load that table first.")
    rows = f"({work.store.relations(found[0]).current(found[1])})" if found else "outcome"
    to = referenced_column(name, reference, found[1] if found else layout)
    value = convert(identifier(name), layout.column(name).type.stored_as, to.type)
    select = work.sql(
        "validate/references.sql", rule=f"unknown_{name}", column=name, value=value, to=to.name, rows=rows
    )
    return select, not found


def _apply_file(work: Workspace, layout: Layout, file: RuleFile) -> int:
    work.statements.append(file.statement)
    others = {
        name: work.store.relations(found[0]).views(found[1])["models" if found[0].is_model else "current"]
        for name in sorted(file.tables - {layout.name.casefold()})
        if (found := work.store.find(name))
    }
    select = work.sql(
        "validate/rule_file.sql", table=layout.name, columns=layout.names, others=others, text=file.statement.rendered
    )
    with blamed_on(file.path):
        match = _matching(layout, file, list(work.types(f"(\n{select}\n)")))
        same = " AND ".join(f"typed.{name} IS NOT DISTINCT FROM bad.{name}" for name in map(identifier, match))
        bad = f"FROM typed SEMI JOIN (\n{select}\n) AS bad ON {same} WHERE _sp_reject IS NULL"
        return work.insert("failures", f"SELECT _sp_row, {string(file.name)} {bad}")


def _matching(layout: Layout, file: RuleFile, selected: Sequence[str]) -> Sequence[str]:
    """The columns by which the rows that a rule file selects are found again."""
    names = set(map(str.casefold, selected))
    shared = [name for name in layout.names if name.casefold() in names]
    if ROW in names:
        return [ROW]
    if not shared:
        raise StagepostError(f"{file.path} selects no column of {layout.name}. Select its key, or {layout.name}.*")
    return layout.key if layout.key and set(layout.key) <= set(shared) else shared
