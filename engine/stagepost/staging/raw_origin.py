"""The source as a replay has it: every column that held rows came with, under the name that the contract asks for."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from stagepost.contract.model import ColumnSpec, TableSpec
from stagepost.core.schema import Column, find_column
from stagepost.staging.state import Origin, State


def among(names: Iterable[str]) -> Callable[[str], bool]:
    """A test for being one of the names, in any letter case."""
    folded = set(map(str.casefold, names))
    return lambda name: name.casefold() in folded


def is_named_in(declared: ColumnSpec, source: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(source)}(?!\w)", declared.clean_sql or ""))


def replayed_origin(state: State, spec: TableSpec, origins: Sequence[Origin], today: Sequence[Column]) -> Origin:
    """`origins` are all that the table has had, oldest first. `today` are the source's columns, if they are known."""
    if state.origin.is_json:
        return state.origin
    declared = {name: column.from_ or name for name, column in spec.columns.items()}
    keeps_others = not declared or spec.other_columns == "keep"
    is_declared, is_asked_for = among(declared), among(declared.values())
    columns = [one for one in _sent(state.origin) if not today or find_column(today, one.name)]
    columns = [one for one in columns if is_asked_for(one.name) or not is_declared(one.name) or not keeps_others]
    for name, source in declared.items():
        if not find_column(columns, source) and (last := _last_sent(name, source, origins)):
            # Where the header has been renamed, the old one is not to become a column of its own.
            columns = [one for one in columns if one.name != last.name or is_asked_for(one.name)]
            columns.append(replace(last, name=source))
    for column in (column for column in today if not find_column(columns, column.name)):
        if is_asked_for(column.name) or any(is_named_in(one, column.name) for one in spec.columns.values()):
            columns.append(column)
    inputs = {name: found.name for name, source in declared.items() if (found := find_column(columns, source))}
    carried = []
    for column in state.layout.columns if keeps_others else ():
        if not (is_declared(column.name) or is_asked_for(column.name)):
            if not (found := find_column(columns, column.name)):
                columns.append(found := replace(column, required=False))
                carried.append(column.name)
            inputs[column.name] = found.name
    return replace(state.origin, columns=tuple(columns), inputs=tuple(inputs.items()), carried=tuple(carried))


def _sent(origin: Origin) -> list[Column]:
    return [column for column in origin.columns if column.name not in origin.carried]


def _last_sent(name: str, source: str, origins: Sequence[Origin]) -> Column | None:
    """The latest source column that was called `source`, or that filled the table's column `name`."""
    for origin in reversed(origins):
        filling = next((one for filled, one in origin.inputs if filled.casefold() == name.casefold()), "")
        if found := find_column(_sent(origin), source) or find_column(_sent(origin), filling):
            return found
    return None
