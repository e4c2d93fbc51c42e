"""The rules that judge a row by its own values."""

from collections.abc import Collection, Iterator

from stagepost.contract.model import ColumnSpec
from stagepost.core.errors import StagepostError
from stagepost.core.names import identifier, string
from stagepost.core.schema import Column, Layout, Rule
from stagepost.core.types import DATE_KINDS
from stagepost.staging.convert import as_text, convert
from stagepost.staging.design import Design
from stagepost.staging.expressions import blamed_on, enclosed, guarded, type_of
from stagepost.staging.typed import GIVEN
from stagepost.staging.workspace import Workspace


def type_rules(layout: Layout, typed: Collection[str], required: Collection[str] = ()) -> list[Rule]:
    """`typed` names the columns of that relation."""
    needed, names = {*layout.key, *required}, set(typed)
    return [rule for one in layout.columns for rule in _type_rules(one, one.name in needed, GIVEN + one.name in names)]


def declared_rules(work: Workspace, design: Design) -> list[Rule]:
    columns = (column for column in design.layout.columns if column.name in design.declared)
    rules = [rule for column in columns for rule in _column_rules(work, column, design.declared[column.name])]
    return rules + [_condition(work, name, text, f"The rule {name}") for name, text in design.spec.rules.items()]


def _type_rules(column: Column, required: bool, converted: bool) -> Iterator[Rule]:
    value = identifier(column.name)
    given = identifier(GIVEN + column.name) if converted else f"{value} IS NOT NULL"
    if required:
        yield Rule(f"missing_{column.name}", f"NOT ({given})")
    if converted:
        yield Rule(f"invalid_{column.name}", f"{given} AND {value} IS NULL")
    if column.type.kind in DATE_KINDS:
        first, last = (f"CAST('{day}' AS {column.type.stored_as})" for day in ("0001-01-01", "10000-01-01"))
        yield Rule(f"invalid_{column.name}", f"{value} < {first} OR {value} >= {last}")
    if column.type.kind == "varchar":
        yield _too_long(column, value, column.type.size)


def _too_long(column: Column, text: str, size: int | None) -> Rule:
    return Rule(f"too_long_{column.name}", f"strlen({text}) > {size} AND length({text}) > {size}")


def _column_rules(work: Workspace, column: Column, declared: ColumnSpec) -> Iterator[Rule]:
    name, value = column.name, identifier(column.name)
    text = as_text(value, column.type.stored_as)
    if declared.min_length:
        yield Rule(f"too_short_{name}", f"length({text}) < {declared.min_length}")
    if declared.max_length:
        yield _too_long(column, text, declared.max_length)
    if declared.format:
        yield Rule(f"invalid_{name}", f"{value} IS NOT NULL AND NOT is_{declared.format}({text})")
    if declared.pattern is not None:
        with blamed_on(f"The pattern of {name}"):
            work.row(f"SELECT regexp_full_match('', {string(declared.pattern)})")
        yield Rule(f"invalid_{name}", f"NOT regexp_full_match({text}, {string(declared.pattern)})")
    if declared.one_of:
        yield Rule(f"invalid_{name}", f"{value} NOT IN ({', '.join(_allowed(work, column, declared))})")
    if declared.check:
        yield _condition(work, f"failed_check_{name}", declared.check, f"The check of {name}")


def _allowed(work: Workspace, column: Column, declared: ColumnSpec) -> list[str]:
    if column.type.kind in ("text", "varchar"):
        return [string(text) for text in declared.one_of]
    listed = f"unnest([{', '.join(map(string, declared.one_of))}]) AS listed (text)"
    read = f"SELECT text, CAST({convert('text', 'VARCHAR', column.type)} AS VARCHAR) FROM {listed}"
    values = dict(work.db.execute(read).fetchall())
    if wrong := [text for text, value in values.items() if value is None]:
        raise StagepostError(f"The one_of of {column.name} lists '{wrong[0]}', which is no {column.type}.")
    return [f"CAST({string(value)} AS {column.type.stored_as})" for value in values.values()]


def _condition(work: Workspace, name: str, text: str, place: str) -> Rule:
    """As in a CHECK constraint, NULL passes: an empty or unreadable value has a reason of its own."""
    condition = enclosed(text)
    if (has := type_of(work, condition, "typed", place)) != "BOOLEAN":
        raise StagepostError(f"{place} must be a condition that a good row meets, but '{text}' gives {has}.")
    return Rule(name, f"{guarded(work, f'{condition} IS NOT FALSE', 'typed')}[1] IS NOT TRUE")
