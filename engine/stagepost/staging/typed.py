"""Defines `typed`: the landed rows, cleaned and in their types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stagepost.core.names import RAW, identifier, string
from stagepost.core.schema import Layout
from stagepost.core.types import INTEGER_DIGITS, Type
from stagepost.staging.cells import Cell, Steps
from stagepost.staging.cleaners import cleaned_cells, sent_names
from stagepost.staging.convert import SENT_NULL, convert
from stagepost.staging.design import Design
from stagepost.staging.expressions import blamed_on
from stagepost.staging.relations import read_parquet
from stagepost.staging.survey import DATE_KINDS, survey
from stagepost.staging.workspace import Workspace

GIVEN = "_sp_given_"


@dataclass(frozen=True)
class _Typed:
    value: str
    given: str | None = None
    """The condition that the cell is not empty, where `value` may be NULL for one that isn't."""
    is_as_sent: str | None = None
    """The condition that the value's text is what the source sent, where that is known already."""


def define_typed(work: Workspace, design: Design, types: Mapping[str, str], *, on_disk: bool) -> tuple[str, ...]:
    """Gives the names of its columns. What was costly to work out is kept, in memory or `on_disk`."""
    cells, rows = cleaned_cells(work, design, types)
    if any(_is_parsed(cell) for cell in cells):
        work.db.execute(work.sql("validate/spelling.sql"))
    steps, columns = Steps(), {}
    with blamed_on("A cleaner"):
        spellings = survey(work, cells)
    typed = {}
    for cell in cells:
        name = cell.column.name
        one = typed[name] = _parsed(cell, spellings.get(name, ""), steps) if _is_parsed(cell) else _converted(cell)
        columns[name] = one.value
        if one.given:
            columns[GIVEN + name] = one.given
    columns |= _raw_columns(design, types, cells, typed)
    select = work.sql("validate/typed.sql", steps=steps.layers, rows=rows, columns=columns)
    if rows == "landed":
        work.view("typed", select)
    else:
        with blamed_on("A cleaner"):
            _keep(work, select, on_disk)
    return tuple(columns)


def define_typed_child(work: Workspace, child: Layout, types: Mapping[str, str]) -> tuple[str, ...]:
    columns = {}
    for column in child.columns:
        value, has = f"landed.{identifier(column.name)}", types[column.name]
        columns[column.name] = convert(value, has, column.type)
        if has != "NULL" and columns[column.name] != value:
            columns[GIVEN + column.name] = f"{value} IS NOT NULL"
    work.view("typed", work.sql("validate/typed.sql", steps={}, rows="landed", columns=columns))
    return tuple(columns)


def _keep(work: Workspace, select: str, on_disk: bool) -> None:
    if not on_disk:
        work.table("kept", select)
        work.view("typed", "FROM kept")
        return
    work.scratch.mkdir(parents=True, exist_ok=True)
    path = work.scratch / "typed.parquet"
    options = "COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, WRITE_BLOOM_FILTER false, ROW_GROUP_SIZE_BYTES '24MB'"
    work.db.execute(f"COPY (\n{select}\n) TO {string(path)} (FORMAT parquet, {options})")
    work.view("typed", f"FROM {read_parquet([path])}")


def _is_parsed(cell: Cell) -> bool:
    return cell.spelled and not cell.column.type.is_text and cell.column.type.kind != "binary"


def _converted(cell: Cell) -> _Typed:
    text = f"cell({cell.value})" if cell.untrimmed else cell.value
    value = convert(text, cell.has, cell.column.type)
    may_fail = cell.has != "NULL" and value != text
    return _Typed(value, cell.given or (f"{text} IS NOT NULL" if may_fail else None))


def _parsed(cell: Cell, spelling: str, steps: Steps) -> _Typed:
    """A plain cast is right wherever its result is written as the cell is. Only the other cells take the long way."""
    kind, text = cell.column.type, cell.value
    stored = "TIMESTAMP" if kind.kind == "timestamptz" else kind.stored_as
    quick = steps.add(cell, "cast", f"TRY_CAST({text} AS {stored})")
    shown = steps.add(cell, "shown", f"CAST({quick} AS VARCHAR)")
    is_plain = steps.add(cell, "plain", f"coalesce({_is_plain(kind, text, quick, shown, spelling)}, false)")
    rest = steps.add(cell, "rest", f"CASE WHEN NOT {is_plain} THEN cell({text}) END")
    signs = steps.add(cell, "signs", f"CASE WHEN {rest} IS NOT NULL THEN plain_signs({rest}) END")
    ways = {is_plain: convert(quick, stored, kind)}
    if kind.kind in DATE_KINDS:
        usual = steps.add(cell, "usual", f"usual_date({signs}, {spelling})")
        day = f"CASE WHEN CAST({usual} AS DATE) = {usual} THEN CAST({usual} AS DATE) END"
        ways[f"{usual} IS NOT NULL"] = day if kind.kind == "date" else convert(usual, "TIMESTAMP", kind)
        iso = steps.add(cell, "iso", f"CASE WHEN {signs}[5] = '-' THEN {convert(signs, 'VARCHAR', kind)} END")
        ways[f"{iso} IS NOT NULL"] = iso
        is_left = f"{signs} IS NOT NULL AND {usual} IS NULL AND {iso} IS NULL"
        parts = steps.add(cell, "parts", f"CASE WHEN {is_left} THEN date_parts({signs}) END")
        standard = f"CASE WHEN {parts}['a'] <> '' THEN standard_date({parts}, {spelling}) END"
    elif kind.is_number:
        bare = steps.add(cell, "bare", f"CASE WHEN {signs} IS NOT NULL THEN bare_number({signs}) END")
        is_whole = f" AND NOT has_lost_digits({bare})" if kind.kind in INTEGER_DIGITS else ""
        standard = f"CASE WHEN {bare} IS NOT NULL{is_whole} THEN standard_number({bare}, {spelling}) END"
    else:
        standard = f"CASE WHEN {signs} IS NOT NULL THEN standard_{kind.kind}({signs}) END"
    standard = steps.add(cell, "standard", standard)
    ways[f"{standard} IS NOT NULL"] = convert(standard, "VARCHAR", kind)
    value = f"CASE {' '.join(f'WHEN {when} THEN {then}' for when, then in ways.items())} END"
    is_as_sent = f"{is_plain} AND {shown} = {cell.sent}" if kind.stored_as == stored and not cell.given else "false"
    # A column may widen, and 5 then reads back as 5.000, which a decimal comma would take for thousands.
    is_as_sent += f" AND {spelling} = '.'" if kind.is_number else ""
    return _Typed(value, cell.given or f"{is_plain} OR {rest} IS NOT NULL", is_as_sent)


def _is_plain(kind: Type, text: str, quick: str, shown: str, spelling: str) -> str:
    if kind.kind == "decimal":
        return f"{spelling} = '.' AND starts_with({shown}, {text})"
    if kind.kind == "float":
        return f"{spelling} = '.' AND ({shown} = {text} OR {shown} = {text} || '.0' OR {shown} || '0' = {text})"
    if kind.kind == "time":
        return f"{shown} = {text} AND {text} < '24'"
    if kind.kind == "bool":
        return f"{quick} IS NOT NULL"
    return f"{shown} = {text}"


def _raw_columns(
    design: Design, types: Mapping[str, str], cells: Sequence[Cell], typed: Mapping[str, _Typed]
) -> dict[str, str]:
    """What the source sent, wherever the typed value's text may not give it back."""
    by_name = {cell.column.name: cell for cell in cells}
    filled = {source: by_name[name] for name, source in design.origin.inputs}
    raw = {}
    for source, sent in sent_names(design, types).items():
        cell, has = filled.get(source), types[source]
        text = sent if has == "VARCHAR" else f"CAST({sent} AS VARCHAR)"
        if cell and cell.given:
            # A cleaner may fill a NULL, and a NULL here would stand for the value that it gave.
            text = f"CASE WHEN {cell.given} THEN coalesce({text}, {SENT_NULL}) ELSE {text} END"
        elif has == "NULL":
            continue
        if cell is None:
            raw[RAW + source] = text
        elif is_as_sent := typed[cell.column.name].is_as_sent:
            raw[RAW + source] = f"CASE WHEN NOT ({is_as_sent}) THEN {text} END"
        elif cell.value != sent and cell.column.type.is_text:
            value = typed[cell.column.name].value
            raw[RAW + source] = f"CASE WHEN {text} IS DISTINCT FROM {value} THEN {text} END"
        elif cell.value != sent or (has == "VARCHAR" and not cell.column.type.is_text):
            raw[RAW + source] = text
    return raw
