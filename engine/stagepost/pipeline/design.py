"""Works out a table's columns, key and load method from its contract and its source."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from stagepost.contract.model import ColumnSpec, TableSpec
from stagepost.core.errors import StagepostError
from stagepost.core.names import INGESTED, INTERNAL, suggestion
from stagepost.core.schema import Column, Layout, Load, Reference, find_column
from stagepost.core.types import TEXT
from stagepost.sources.base import SourceTable
from stagepost.staging.cleaners import changes_values
from stagepost.staging.design import Design
from stagepost.staging.state import Origin

_CURSOR_KINDS = (
    "timestamp",
    "timestamptz",
    "date",
    "smallint",
    "int",
    "bigint",
    "decimal",
    "float",
    "binary",
    "text",
    "varchar",
)


def design_table(name: str, spec: TableSpec, table: SourceTable) -> Design:
    _refuse_clashes(table.origin, [column.name for column in table.columns], ())
    columns, inputs, notes = _columns(spec, table)
    key = _key(spec, table, columns, inputs)
    load = _load(spec, table, key, notes)
    layout = Layout(name, columns, key, load, sightings=table.sightings and load == "upsert", indexed=table.indexed)
    _refuse_clashes(name, layout.names, [stamp.name for stamp in layout.stamps])
    described = tuple(
        Column(column.name, column.type, compared=column.compared, path=column.path) for column in table.columns
    )
    origin = Origin(
        table.origin, described, tuple(inputs.items()), table.as_typed_by_people, table.rejects_expected, has_hints=True
    )
    cursor = _cursor(spec, table, layout, inputs, notes)
    return Design(
        (layout, *_children(layout, table.children)), origin, spec, spec.columns, cursor, (*table.notes, *notes)
    )


def _columns(spec: TableSpec, table: SourceTable) -> tuple[tuple[Column, ...], dict[str, str], list[str]]:
    columns, inputs, absent = [], {}, []
    for name, declared in spec.columns.items():
        source = find_column(table.columns, declared.from_ or name)
        is_key = name.casefold() in map(str.casefold, spec.key)
        if source:
            inputs[name] = source.name
        elif (declared.required or is_key or declared.from_) and not declared.clean_sql:
            raise _no_column(declared.from_ or name, table)
        elif not declared.clean_sql:
            absent.append(name)
        columns.append(_column(name, source or Column(name, TEXT), declared))
    others = [column for column in table.columns if column.name not in inputs.values()]
    notes = [f"NULL, as the source lacks them: {', '.join(absent)}."] if absent else []
    if spec.columns and spec.other_columns == "drop":
        notes += (
            [f"Dropped, as `columns` does not list them: {', '.join(one.name for one in others)}."] if others else []
        )
        return tuple(columns), inputs, notes
    inputs |= {column.name: column.name for column in others}
    columns += [replace(column, required=False, native="") for column in others]
    place = {column.name: at for at, column in enumerate(table.columns)}
    return tuple(sorted(columns, key=lambda column: place.get(inputs.get(column.name, ""), len(place)))), inputs, notes


def _column(name: str, source: Column, declared: ColumnSpec) -> Column:
    return replace(source, name=name, type=declared.type or source.type, required=declared.required, native="")


def _key(spec: TableSpec, table: SourceTable, columns: Sequence[Column], inputs: dict[str, str]) -> tuple[str, ...]:
    filled_by = {source: name for name, source in inputs.items()}
    key = []
    for name in spec.key or table.key:
        column = find_column(columns, name if spec.key else filled_by.get(name, name))
        if column is None and find_column(table.columns, name):
            raise StagepostError(f"The key column '{name}' is not under `columns`. List it there.")
        if column is None:
            raise _no_column(name, table)
        key.append(column.name)
    return tuple(dict.fromkeys(key))


def _load(spec: TableSpec, table: SourceTable, key: tuple[str, ...], notes: list[str]) -> Load:
    if key:
        return spec.load or table.default_load
    if spec.load in ("append", "truncate"):
        return spec.load
    if spec.load and "load" in spec.model_fields_set:
        raise StagepostError(
            f"load: {spec.load} needs a key, and {table.origin} has none. Set `key`, or load: truncate."
        )
    if table.keyless_load == "truncate" and table.guarded:
        notes.append("It has no primary key, so it is loaded by truncate. Set `key` to keep its history.")
    return table.keyless_load


def _cursor(
    spec: TableSpec, table: SourceTable, layout: Layout, inputs: dict[str, str], notes: list[str]
) -> Column | None:
    if not spec.cursor or not table.rereadable:
        return None
    cursor = find_column(table.columns, inputs.get(spec.cursor, spec.cursor))
    if cursor is None:
        if "cursor" in spec.model_fields_set:
            raise _no_column(spec.cursor, table)
        return None
    if cursor.type.kind not in _CURSOR_KINDS:
        raise StagepostError(f"The cursor {cursor.name} is of type {cursor.type}. Use a timestamp, date or number.")
    cleaned = any(changes_values(spec, name) for name in layout.key)
    if not layout.key or cleaned:
        if "cursor" in spec.model_fields_set:
            notes.append("All rows are read and compared: a cursor needs a key that is taken as the source has it.")
        return None
    return cursor


def _children(root: Layout, children: Sequence[Layout]) -> list[Layout]:
    """With history, a child row belongs to one version of its item, so that version's stamp joins its key."""
    if children and not root.key:
        raise StagepostError(f"The items of {root.name} hold arrays, whose rows need a key to point to. Set `key`.")
    keys = {root.name: root.key}
    version = (INGESTED,) if root.load == "incremental" else ()
    placed = []
    for child in children:
        parent = child.parent if child.parent in keys else root.name
        keys[child.name] = child.key
        link = Reference(
            _versioned(child.key[: len(keys[parent])], root, version), parent, _versioned(keys[parent], root, version)
        )
        inherited = dict(zip(child.key, (root.column(name).type for name in root.key), strict=False))
        columns = tuple(
            replace(column, type=inherited.get(column.name, column.type), native="") for column in child.columns
        )
        key = _versioned(child.key, root, version)
        placed.append(
            replace(
                child, columns=columns, key=key, load=root.load, parent=parent, references=(link,), indexed=root.indexed
            )
        )
        _refuse_clashes(child.name, child.names, version)
    return placed


def _versioned(key: tuple[str, ...], root: Layout, version: tuple[str, ...]) -> tuple[str, ...]:
    return key[: len(root.key)] + version + key[len(root.key) :]


def _refuse_clashes(table: str, names: Sequence[str], added: Sequence[str]) -> None:
    for name in names:
        if name.lower() in added:
            raise StagepostError(
                f"The column '{name}' of {table} has the name of one that the load method adds. "
                f"Rename it: columns: {{source_{name}: {{from: {name}}}}}, with other_columns: keep."
            )
        if not name or name.lower().startswith(INTERNAL):
            raise StagepostError(
                f"The column name '{name}' in {table} is empty or starts with {INTERNAL}. Rename it at the source."
            )
    if twice := next((name for name, uses in Counter(map(str.lower, names)).items() if uses > 1), None):
        raise StagepostError(
            f"{table} has two columns named '{twice}', in one letter case or another. "
            "Rename one, or list just one under `columns` with other_columns: drop."
        )


def _no_column(name: str, table: SourceTable) -> StagepostError:
    names = [column.name for column in table.columns]
    advice = suggestion(name, names) or f" It has: {', '.join(names[:40])}."
    return StagepostError(f"{table.origin} has no column '{name}'.{advice}")
