"""Takes each column from its source, through `null_values`, `clean_sql` and `clean`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from stagepost.contract.model import ColumnSpec, Contract, TableSpec
from stagepost.core.errors import ContractError
from stagepost.core.names import FILE, LINE, REJECT, ROW, WAY, identifier, string, suggestion
from stagepost.core.schema import Column
from stagepost.staging.cells import Cell, Steps
from stagepost.staging.convert import as_text
from stagepost.staging.design import Design
from stagepost.staging.expressions import enclosed, guarded, type_of
from stagepost.staging.parse import is_spelled_type
from stagepost.staging.project_sql import macro_names, project_macros
from stagepost.staging.workspace import Workspace

MACROS = {"trim": "trimmed"} | {name: name for name in ("squish", "title", "lower", "upper", "country_code")}
_SPELLING = ("date_order", "decimal", "null_values")
_UNDECLARED = ColumnSpec.model_construct()


def check_cleaners(contract: Contract, table: str, spec: TableSpec) -> None:
    for name, declared in spec.columns.items():
        if declared.keep_case and "title" not in declared.clean:
            raise ContractError(f"{table}.{name} has `keep_case`, which only `title` uses. Add title to its `clean`.")
        for cleaner in (cleaner for cleaner in declared.clean if cleaner not in MACROS):
            known = [*MACROS, *macro_names(project_macros(contract))]
            if cleaner.lower() not in map(str.lower, known[len(MACROS) :]):
                raise ContractError(
                    f"{table}.{name} names the unknown cleaner '{cleaner}'.{suggestion(cleaner, known)} Use one of "
                    f"{', '.join(known)}, or define it as a macro in sql/macros/."
                )


def changes_values(spec: TableSpec, column: str) -> bool:
    """Whether the contract may give a column other values than a plain conversion of the source's would."""
    declared = _under(spec.columns.get(column, _UNDECLARED), spec)
    return any(getattr(declared, key) for key in ("clean", "clean_sql", *_SPELLING))


def cleaned_cells(work: Workspace, design: Design, types: Mapping[str, str]) -> tuple[list[Cell], str]:
    """Each column after its cleaners, and the relation that those values come from."""
    sent = sent_names(design, types)
    rows = _expose(work, design, types, sent) if _computes(design) else "landed"
    inputs, steps, cells = design.inputs, Steps(), []
    texts = {column.name for column in design.origin.columns if column.type.is_text}
    for column in design.layout.columns:
        source = inputs.get(column.name, "")
        cell = _as_sent(design, column, sent.get(source, "NULL"), types.get(source, "NULL"))
        declared = cell.declared
        cell = _without_nulls(cell, steps, design.origin.as_typed_by_people)
        if declared.clean_sql:
            cell = _computed(work, cell, steps, rows)
        if declared.clean:
            cell = _cleaned(work, cell, steps)
        # A database's number or date may travel as text, but its spelling is not the user's to set.
        is_asked = declared.decimal if column.type.is_number else declared.date_order
        spelled = design.origin.as_typed_by_people or bool(is_asked and (source in texts or declared.clean_sql))
        cells.append(replace(cell, spelled=spelled and cell.has == "VARCHAR", stored_way=sent.get(WAY + column.name)))
    if steps.layers or any(cell.spelled for cell in cells):
        work.view("cleaned", work.sql("validate/typed.sql", steps=steps.layers, rows=rows, columns=None))
        rows = "cleaned"
    return cells, rows


def sent_names(design: Design, sources: Iterable[str]) -> dict[str, str]:
    """The names under which the relation of `cleaned_cells` keeps what the source sent."""
    prefix = "_sp_sent_" if _computes(design) else ""
    return {source: identifier(prefix + source) for source in sources}


def _computes(design: Design) -> bool:
    return any(declared.clean_sql for declared in design.declared.values())


def _under(declared: ColumnSpec, spec: TableSpec) -> ColumnSpec:
    inherited = {key: getattr(spec, key) for key in _SPELLING if getattr(spec, key)}
    inherited = {key: value for key, value in inherited.items() if key not in declared.model_fields_set}
    return declared.model_copy(update=inherited) if inherited else declared


def _as_sent(design: Design, column: Column, sent: str, has: str) -> Cell:
    declared = _under(design.declared.get(column.name, _UNDECLARED), design.spec)
    return Cell(column, declared, sent, sent, has)


def _expose(work: Workspace, design: Design, types: Mapping[str, str], sent: Mapping[str, str]) -> str:
    """Defines what `clean_sql` sees: the source's columns, under the contract's names too, with empty cells NULL."""
    filled = {source: name for name, source in design.origin.inputs}
    visible = {source.casefold(): (source, source) for source in types}
    visible |= {name.casefold(): (name, source) for name, source in design.origin.inputs}
    columns = [ROW, FILE, LINE, REJECT, *(f"landed.{identifier(source)} AS {sent[source]}" for source in types)]
    for name, source in visible.values():
        value = f"landed.{identifier(source)}"
        has = types[source]
        if (has == "NULL" or (design.is_replay and has == "VARCHAR")) and source in design.sent_as:
            has = design.sent_as[source]
            value = f"TRY_CAST({value} AS {has})"
        value = f"cell({value})" if design.origin.as_typed_by_people and has == "VARCHAR" else value
        declared = _under(design.declared.get(filled.get(source, ""), _UNDECLARED), design.spec)
        columns.append(f"{unless_null(value, has, declared)} AS {identifier(name)}")
    work.view("exposed", f"SELECT {', '.join(columns)} FROM landed")
    return "exposed"


def unless_null(value: str, has: str, declared: ColumnSpec) -> str:
    if not declared.null_values or has in ("NULL", "BLOB"):
        return value
    listed = ", ".join(map(string, declared.null_values))
    return f"CASE WHEN {as_text(value, has)} NOT IN ({listed}) THEN {value} END"


def _without_nulls(cell: Cell, steps: Steps, from_file: bool) -> Cell:
    """A file's number or date is left untrimmed, since only the few that a plain cast can't read need it."""
    declared = cell.declared
    if (
        from_file
        and cell.has == "VARCHAR"
        and (declared.clean or declared.clean_sql or not is_spelled_type(cell.column.type))
    ):
        cell = replace(cell, value=steps.add(cell, "trimmed", f"cell({cell.value})"))
    value = unless_null(cell.value, cell.has, declared)
    return cell if value == cell.value else replace(cell, value=steps.add(cell, "filled", value))


def _computed(work: Workspace, cell: Cell, steps: Steps, rows: str) -> Cell:
    expression = enclosed(cell.declared.clean_sql or "")
    has = type_of(work, expression, rows, f"The clean_sql of {cell.column.name}")
    result = steps.add(cell, "computed", guarded(work, expression, rows))
    value = steps.add(cell, "result", f"{result}[1]")
    given = f"({cell.value} IS NOT NULL OR {result} IS NULL OR {value} IS NOT NULL)"
    return replace(cell, value=value, has=has, given=given)


def _cleaned(work: Workspace, cell: Cell, steps: Steps) -> Cell:
    given, value, has = cell.given or f"{cell.value} IS NOT NULL", cell.value, cell.has
    for cleaner in cell.declared.clean:
        text = as_text(value, has)
        if cleaner in MACROS:
            keep = ", ".join(map(string, cell.declared.keep_case)) if cleaner == "title" else ""
            value = steps.add(cell, "clean", f"{MACROS[cleaner]}({text}{f', [{keep}]' if keep else ''})")
            has = "VARCHAR"
            continue
        sample, call = "(SELECT '' AS _sp_text)", f"{identifier(cleaner)}(_sp_text)"
        has = type_of(work, call, sample, f"The cleaner {cleaner} of {cell.column.name}")
        value = steps.add(cell, "clean", f"{guarded(work, call, sample).replace('_sp_text', text)}[1]")
        given = f"({given} OR {value} IS NOT NULL)"
    return replace(cell, value=value, has=has, given=given)
