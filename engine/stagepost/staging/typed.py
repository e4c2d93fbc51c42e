"""Defines `typed`: the landed rows, cleaned and in their types."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from stagepost.core.names import FILE, RAW, WAY, identifier, string
from stagepost.core.schema import Column, Layout
from stagepost.core.types import JSON, TEXT, Type
from stagepost.staging.cells import Cell, Steps
from stagepost.staging.cleaners import cleaned_cells, sent_names, unless_null
from stagepost.staging.convert import SENT_NULL, convert, may_respell
from stagepost.staging.design import Design
from stagepost.staging.expressions import blamed_on
from stagepost.staging.parse import assumption, is_parsed, likely_cause, read_plainly, read_spelled
from stagepost.staging.relations import read_parquet
from stagepost.staging.survey import POINT, as_before, declared_way, may_matter, survey, to_store
from stagepost.staging.workspace import Workspace

GIVEN = "_sp_given_"
_TEXT = "_sp_cleaned_"
_SHOWS_POINT = "_sp_point_"


@dataclass(frozen=True)
class Typed:
    columns: tuple[str, ...]
    notes: tuple[str, ...] = ()
    ways: Mapping[str, str] = field(default_factory=dict)
    """The columns that record how a row's dates and numbers were read, each as SQL over `landed`."""


@dataclass(frozen=True)
class _Parsed:
    """A column of `kept` that was read by a plain cast."""

    cell: Cell
    kept_in: str
    """The column that has its text, wherever its value does not give that back."""

    @property
    def stored_way(self) -> str:
        return identifier(RAW + WAY + self.cell.column.name)

    @property
    def is_unread(self) -> str:
        name = self.cell.column.name
        return f"({identifier(GIVEN + name)} AND {identifier(name)} IS NULL)"


def define_typed(
    work: Workspace, design: Design, types: Mapping[str, str], *, on_disk: bool, is_small: bool = False
) -> Typed:
    """What was costly to work out is kept, in memory or `on_disk`."""
    cells, rows = cleaned_cells(work, design, types)
    sent = sent_names(design, types)
    sources = {name: source for source, name in {source: name for name, source in design.origin.inputs}.items()}
    columns = {RAW + one: f"CAST({sent[one]} AS VARCHAR)" for one, has in types.items() if has != "NULL"}
    aids: dict[str, str] = {}
    steps, parsed = Steps(), []
    for cell in cells:
        name = cell.column.name
        raw = RAW + sources[name] if name in sources else None
        if is_parsed(cell):
            plain = read_plainly(cell, steps)
            columns |= {name: plain.value, GIVEN + name: cell.given or f"coalesce({cell.value} <> '', false)"}
            differs = f"({plain.is_exact}) IS NOT TRUE"
            parsed.append(_Parsed(cell, raw if raw and not cell.given else _TEXT + name))
            aids |= {_TEXT + name: cell.value} if parsed[-1].kept_in != raw else {}
            aids |= {_SHOWS_POINT + name: plain.shows_point} if plain.shows_point else {}
        else:
            columns |= _converted(cell)
            differs = f"{columns[name]} IS DISTINCT FROM CAST({cell.sent} AS VARCHAR)"
        if raw:
            columns.pop(raw, None)
            columns |= (
                {raw: form} if (form := _raw_form(cell, differs, is_appended=design.layout.load == "append")) else {}
            )
    select = work.sql("validate/typed.sql", steps=steps.layers, rows=rows, columns=columns | aids)
    if rows == "landed":
        # For a few rows, working out the expressions costs less than each later query's planning them again.
        (work.table if is_small else work.view)("typed", select)
        return Typed(tuple(columns))
    with blamed_on("A cleaner"):
        _keep(work, "kept", select, on_disk)
    unread, in_doubt = _findings(work, parsed, tuple(aids))
    if unread or in_doubt:
        work.db.execute(work.sql("validate/spelling.sql"))
    spellings = survey(work, [one.cell for one in parsed], in_doubt)
    select = _read_the_rest(work, parsed, unread, in_doubt, spellings, (*columns, *aids), on_disk)
    shown, ways = {name: identifier(name) for name in columns}, {}
    for one in (one for one in parsed if one.cell.column.type.has_ways):
        cell, name = one.cell, one.cell.column.name
        if cell.stored_way or (not declared_way(cell) and (name in in_doubt or _SHOWS_POINT + name in aids)):
            shown[RAW + WAY + name] = to_store(cell, one.stored_way, spellings[name])
            ways[WAY + name] = to_store(cell, identifier(WAY + name), spellings[name])
    work.view("typed", work.sql("validate/typed.sql", steps={}, rows=f"({select})", columns=shown))
    return Typed(tuple(shown), _notes(work, [one for one in parsed if one.cell.column.name in unread]), ways)


def typed_child(work: Workspace, child: Layout, rows: str, types: Mapping[str, str]) -> tuple[str, tuple[str, ...]]:
    """A SELECT of a child table's typed rows, and its columns."""
    columns = {}
    for column in child.columns:
        value, has = f"{rows}.{identifier(column.name)}", types[column.name]
        columns[column.name] = convert(value, has, _to_check(column))
        if has != "NULL" and columns[column.name] != value:
            columns[GIVEN + column.name] = f"{value} IS NOT NULL"
    return work.sql("validate/typed.sql", steps={}, rows=rows, columns=columns), tuple(columns)


def _to_check(column: Column) -> Type:
    """An item's raw_json has been parsed by the source that unpacked it, so it needs no second parse."""
    return TEXT if column.name == "raw_json" and column.type == JSON and not column.compared else column.type


def _converted(cell: Cell) -> dict[str, str]:
    text = cell.value
    name, value = cell.column.name, convert(text, cell.has, _to_check(cell.column))
    may_fail = cell.has != "NULL" and value != text
    given = cell.given or (f"{text} IS NOT NULL" if may_fail else None)
    return {name: value, GIVEN + name: given} if given else {name: value}


def _raw_form(cell: Cell, differs: str, *, is_appended: bool) -> str | None:
    """What the source sent, wherever the typed value's text may not give it back."""
    text, is_text = f"CAST({cell.sent} AS VARCHAR)", cell.column.type.is_text
    if cell.given:
        # A cleaner may fill a NULL, and a NULL here would stand for the value that it gave.
        text = f"CASE WHEN {cell.given} THEN coalesce({text}, {SENT_NULL}) ELSE {text} END"
    is_changed = cell.value != cell.sent
    # Were the column to turn into text, an appended 1 that is held as true would not be known again.
    if is_appended and not is_changed and may_respell(cell.has, cell.column.type):
        return f"nullif({text}, CAST({convert(cell.value, cell.has, cell.column.type)} AS VARCHAR))"
    if (is_text and is_changed) or (is_parsed(cell) and not cell.given):
        return f"CASE WHEN {differs} THEN {text} END"
    return text if is_changed or (cell.has == "VARCHAR" and not is_text) else None


def _read_the_rest(
    work: Workspace,
    parsed: Sequence[_Parsed],
    unread: Collection[str],
    in_doubt: Collection[str],
    spellings: Mapping[str, str],
    names: Sequence[str],
    on_disk: bool,
) -> str:
    """Reads again what a plain cast could not, and gives a SELECT of all rows."""
    columns = {name: identifier(name) for name in names}
    steps, again = Steps(), []
    for one in parsed:
        cell, name = one.cell, one.cell.column.name
        value, given = identifier(name), identifier(GIVEN + name)
        spelling = as_before(cell, one.stored_way, spellings.get(name, ""))
        if name in in_doubt and cell.column.type.is_number and spelling != POINT:
            again.append(f"({one.is_unread} OR ({given} AND {spelling} <> {POINT}))")
        elif name in unread:
            again.append(one.is_unread)
        else:
            continue
        known = f"coalesce({identifier(one.kept_in)}, CAST({value} AS VARCHAR))"
        sent = steps.add(cell, "again", f"CASE WHEN {again[-1]} THEN {known} END")
        text = steps.add(cell, "trimmed", f"CASE WHEN {sent} IS NOT NULL THEN cell({sent}) END")
        if cell.declared.null_values and not cell.given:
            text = steps.add(cell, "filled", unless_null(text, cell.has, cell.declared))
        columns[name] = f"CASE WHEN {sent} IS NULL THEN {value} ELSE {read_spelled(cell, text, spelling, steps)} END"
        if not cell.given:
            columns[GIVEN + name] = f"{given} AND ({sent} IS NULL OR {text} IS NOT NULL)"
        columns[one.kept_in] = f"coalesce({identifier(one.kept_in)}, {sent})"
    if not again:
        return "FROM kept"
    work.view("unread", f"FROM kept WHERE {' OR '.join(again)}")
    _keep(work, "reread", work.sql("validate/typed.sql", steps=steps.layers, rows="unread", columns=columns), on_disk)
    return f"FROM kept WHERE NOT ({' OR '.join(again)}) UNION ALL FROM reread"


def _notes(work: Workspace, reread: Sequence[_Parsed]) -> tuple[str, ...]:
    tests = {}
    for one in reread:
        name = one.cell.column.name
        if assumed := assumption(one.cell, identifier(one.kept_in)):
            tests[assumed[1]] = f"bool_or(CASE WHEN {identifier(name)} IS NOT NULL THEN {assumed[0]} END)"
        if cause := likely_cause(one.cell, identifier(one.kept_in)):
            tests[cause[1]] = f"bool_or(CASE WHEN {one.is_unread} THEN {cause[0]} END)"
    found = work.row(f"SELECT {', '.join(tests.values())} FROM reread") if tests else ()
    return tuple(note for note, holds in zip(tests, found, strict=True) if holds)


def _findings(work: Workspace, parsed: Sequence[_Parsed], aids: Sequence[str]) -> tuple[set[str], set[str]]:
    """The columns that have unread cells, and those in which the date order or decimal mark may matter."""
    if not parsed:
        return set(), set()
    names = [one.cell.column.name for one in parsed]
    found = [f"bool_or({one.is_unread})" for one in parsed]
    for name, one in zip(names, parsed, strict=True):
        doubt = f"bool_or(CASE WHEN {one.is_unread} THEN {may_matter(one.cell, identifier(one.kept_in))} END)"
        if one.cell.stored_way and one.cell.column.type.is_number:
            doubt += f" OR bool_or({as_before(one.cell, one.stored_way, POINT)} <> {POINT})"
        found.append(doubt + f" OR NOT bool_or({identifier(_SHOWS_POINT + name)})" * (_SHOWS_POINT + name in aids))
    by_file = work.db.execute(f"SELECT {', '.join(found)} FROM kept GROUP BY {FILE}").fetchall()
    unread, in_doubt = (
        {name for at, name in enumerate(names, first) if any(row[at] for row in by_file)} for first in (0, len(names))
    )
    return unread, in_doubt


def _keep(work: Workspace, name: str, select: str, on_disk: bool) -> None:
    if not on_disk:
        work.table(name, select)
        return
    work.scratch.mkdir(parents=True, exist_ok=True)
    path = work.scratch / f"{name}.parquet"
    options = f"COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, WRITE_BLOOM_FILTER false, {work.row_groups}"
    work.db.execute(f"COPY (\n{select}\n) TO {string(path)} (FORMAT parquet, {options})")
    work.view(name, f"FROM {read_parquet([path])}")
