"""Fits a layout to a target: to the table that we would create, or to one that the user made."""

from collections import Counter
from dataclasses import replace
from typing import Any

from stagepost.core.errors import StagepostError
from stagepost.core.names import CURRENT, INGESTED, identifier
from stagepost.core.schema import Column, Layout, Rule, find_column
from stagepost.databases.base import CatalogueTable
from stagepost.staging.convert import convert
from stagepost.staging.delta import STAMPS
from stagepost.targets.base import Target
from stagepost.targets.placement import Placed, Placement


def fit_new(target: Target[Any], layout: Layout, *, has_children: bool = False) -> Placement:
    columns = layout.columns + layout.stamps
    if len(columns) > target.max_columns:
        raise StagepostError(
            f"{layout.name} has {len(columns):,} columns, and the target allows {target.max_columns:,}. "
            "List the ones you need under `columns`."
        )
    names = Counter(target.name(column.name).casefold() for column in columns)
    if clash := next((name for name, uses in names.items() if uses > 1), None):
        raise StagepostError(f"Two columns of {layout.name} would both be '{clash}'. Rename one with `from`.")
    held = (
        replace(native, native=column.native or native.native, required=column.required or column.name in layout.key)
        for column, native in zip(columns, target.native_columns(layout), strict=True)
    )
    placed = [
        _place(target, layout, column, target.name(column.name), kept)
        for column, kept in zip(columns, held, strict=True)
    ]
    limits = _limits(target, layout, placed)
    return Placement(layout, target.table(layout.name), tuple(placed), True, has_children, limits)


def fit_existing(target: Target[Any], layout: Layout, table: CatalogueTable) -> Placement:
    """Columns match by name, and the table stays as it is."""
    placed, dropped = [], []
    for column in layout.columns + layout.stamps:
        if held := find_column(table.columns, target.name(column.name)):
            placed.append(_place(target, layout, column, held.name, held))
        elif column.name in layout.key or (layout.load == "incremental" and column.name in (INGESTED, CURRENT)):
            raise StagepostError(
                f"{table.name} has no column '{column.name}', which load: {layout.load} needs. Add it."
            )
        elif column in layout.columns:
            dropped.append(column.name)
    unfilled = [held for held in table.columns if held.name not in {one.name for one in placed}]
    if needed := [held.name for held in unfilled if held.required and held.name not in table.self_filled]:
        raise StagepostError(
            f"{table.name} needs a value for {', '.join(needed)}, and the source has none. Give it a default."
        )
    notes = [f"Dropped, as the target table lacks them: {', '.join(dropped)}."] if dropped else []
    if unfilled:
        notes.append(f"NULL or default, as the source lacks them: {', '.join(held.name for held in unfilled)}.")
    limits = _limits(target, layout, placed)
    return Placement(layout, table.name, tuple(placed), ours=False, limits=limits, notes=tuple(notes))


def _place(target: Target[Any], layout: Layout, column: Column, name: str, held: Column) -> Placed:
    value = identifier(column.name)
    if _is_stamp(layout, column) and column.name != CURRENT:
        value = target.stamp_value(value, held)
        return Placed(column, name, held, value if held.type.kind == "date" else convert(value, "TIMESTAMP", held.type))
    return Placed(
        column, name, held, value if held.type == column.type else convert(value, column.type.stored_as, held.type)
    )


def _is_stamp(layout: Layout, column: Column) -> bool:
    # The name comes first, as a layout builds its stamps anew each time that it is asked.
    return column.name in STAMPS and column in layout.stamps


def _limits(target: Target[Any], layout: Layout, columns: list[Placed]) -> tuple[Rule, ...]:
    by_column = (rule for placed in columns for rule in _column_limits(target, layout, placed))
    return (*by_column, *target.row_limits(columns))


def _column_limits(target: Target[Any], layout: Layout, placed: Placed) -> list[Rule]:
    column, held = placed.column, placed.held
    if _is_stamp(layout, column):
        return []
    value = identifier(column.name)
    rules = target.limits(placed, layout)
    if placed.value != value:
        rules.append(Rule(f"invalid_{column.name}", f"{value} IS NOT NULL AND ({placed.value}) IS NULL"))
    if held.type.kind == "varchar" and not held.type.holds(column.type):
        rules.append(Rule(f"too_long_{column.name}", f"length({placed.value}) > {held.type.size}"))
    if held.required and not (column.required or column.name in layout.key):
        rules.append(Rule(f"missing_{column.name}", f"{value} IS NULL"))
    return rules
