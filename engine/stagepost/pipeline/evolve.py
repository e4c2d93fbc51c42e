"""Reconciles a table's design with its stored layout. Columns are added and widened, never lost."""

from dataclasses import replace

from stagepost.core.errors import StagepostError
from stagepost.core.schema import Column, Layout, find_column
from stagepost.core.types import INTEGER_DIGITS
from stagepost.staging.design import Design
from stagepost.staging.state import State


class IncompatibleError(StagepostError):
    """The design can't hold the table's history."""


def evolve(design: Design, state: State) -> Design:
    try:
        if not state.stored("versions"):
            return design
        design = _evolve(_with_held_types(design, state.layout), state.layouts)
    except IncompatibleError as error:
        remake = f"build it again from its raw rows with `stagepost replay CONTRACT -t {state.name} --force`"
        rename = "give the table a new name, with `from`, to start it afresh beside the old one"
        raise IncompatibleError(f"{error}, or {remake if state.can_be_remade else rename}.") from None
    gone = (column.name for column in state.layout.columns if not column.compared)
    lacked = {*state.unfilled, *gone}.difference(design.unfilled)
    return replace(
        design, returned=tuple(one.name for one in design.layout.columns if one.compared and one.name in lacked)
    )


def _with_held_types(design: Design, held: Layout) -> Design:
    """A listed column takes its type from the source. While the source lacks it, the type stays."""
    if not (untyped := [name for name in design.unfilled if not design.declared[name].type]):
        return design
    columns = tuple(
        replace(column, type=was.type)
        if column.name in untyped and (was := find_column(held.columns, column.name))
        else column
        for column in design.layout.columns
    )
    return replace(design, layouts=(replace(design.layout, columns=columns), *design.layouts[1:]))


def _evolve(design: Design, stored: tuple[Layout, ...]) -> Design:
    new, old = design.layout, stored[0]
    if sorted(map(str.casefold, new.key)) != sorted(map(str.casefold, old.key)):
        was, now = (f"({', '.join(key)})" if key else "none" for key in (old.key, new.key))
        raise IncompatibleError(
            f"Its key was {was} and is now {now}, which its stored rows do not follow. Set the old `key`"
        )
    if new.load != old.load:
        raise IncompatibleError(
            f"It was loaded by {old.load} and the contract now says {new.load}. Set load: {old.load} again"
        )
    # The shape of JSON follows the data, in which a field that is absent or narrow today has not changed.
    from_data = any(column.path for column in new.columns)
    changes: list[str] = []
    designed = {layout.name: layout for layout in design.layouts}
    layouts = [_evolved(designed.pop(one.name, one), one, changes, from_data) for one in stored]
    changes += [f"Child table {name} was added." for name in designed]
    spelled = {name.casefold(): name for name in layouts[0].names}
    return replace(
        design,
        layouts=(*layouts, *designed.values()),
        origin=replace(
            design.origin, inputs=tuple((spelled[name.casefold()], one) for name, one in design.origin.inputs)
        ),
        declared={spelled[name.casefold()]: one for name, one in design.declared.items()},
        schema_changes=tuple(changes),
        respelled=tuple(now.name for now, was in zip(layouts, stored, strict=True) if _is_respelled(now, was)),
        added=tuple(name for name in layouts[0].names if name not in old.names and not from_data),
    )


def _is_respelled(now: Layout, was: Layout) -> bool:
    pairs = zip(now.columns, was.columns, strict=False)
    return any(new.type.is_text and not old.type.is_text and old.type.kind not in INTEGER_DIGITS for new, old in pairs)


def _evolved(new: Layout, old: Layout, changes: list[str], from_data: bool) -> Layout:
    if new == old:
        return old
    where = f"{new.name}." if new.parent else ""
    designed = {column.name.casefold(): column for column in new.columns}
    columns = []
    for was in old.columns:
        column = designed.get(was.name.casefold())
        if column is None and not from_data:
            changes += [
                f"Column {where}{was.name} has gone. Its history stays, and new versions hold NULL."
            ] * was.compared
            column = replace(was, compared=False, required=False)
        columns.append(_kept(column or was, was, f"{where}{was.name}", changes, from_data))
    added = [column for column in new.columns if not find_column(old.columns, column.name)]
    changes += [f"Column {where}{column.name} ({column.type}) was added." for column in added]
    # Rows that are held already have no value in a new column, so the target must allow that. The rule still applies.
    columns += [replace(column, required=False) for column in added]
    return replace(new, columns=tuple(columns), key=old.key, references=old.references)


def _kept(column: Column, was: Column, label: str, changes: list[str], from_data: bool) -> Column:
    column = replace(column, name=was.name, required=column.required and was.required)
    if column.type == was.type or (from_data and not column.type.holds(was.type)):
        return replace(column, type=was.type)
    if not column.type.holds(was.type):
        raise IncompatibleError(
            f"Column {label} was {was.type} and is now {column.type}, which cannot hold its history. Declare it as "
            f'columns: {{{was.name}: {{type: "{was.type}"}}}} with other_columns: keep'
        )
    changes.append(f"Column {label} widened from {was.type} to {column.type}.")
    return column
