"""What a table's rules mean for the run: the load order, the target's foreign keys, and when to read it all again."""

from collections.abc import Mapping
from dataclasses import replace

from stagepost.contract.model import Contract, TableSpec
from stagepost.core.errors import ContractError
from stagepost.core.names import digest, suggestion
from stagepost.core.schema import Layout, Reference
from stagepost.staging.cleaners import check_cleaners
from stagepost.staging.design import Design
from stagepost.staging.project_sql import project_macros, rule_files, rule_folders
from stagepost.staging.table_rules import referenced_column, referenced_table


def loads_after(contract: Contract, name: str, spec: TableSpec, tables: list[str]) -> tuple[str, ...]:
    """The tables, of those in `tables`, that must be loaded before this one. It refuses a name that means nothing."""
    check_cleaners(contract, name, spec)
    _check_rule_folders(contract, tables)
    named = {table for file in rule_files(contract, name) for table in file.tables}
    for column, declared in spec.columns.items():
        if reference := declared.references:
            table = referenced_table(reference, [name, *tables])
            if not table:
                advice = suggestion(reference.split(".")[0], tables)
                raise ContractError(f"{name}.{column} references '{reference}', which is no table here.{advice}")
            named.add(table.casefold())
    return tuple(table for table in tables if table != name and table.casefold() in named) if named else ()


def with_references(design: Design, others: Mapping[str, Layout]) -> Design:
    """A foreign key is made only to another table's key, of the same type, whose values never repeat or go away."""
    layout, references = design.layout, []
    for name, declared in design.declared.items():
        table = declared.references and referenced_table(declared.references, [layout.name, *others])
        if not declared.references or not table or table == layout.name:
            continue
        other = others[table]
        to = referenced_column(name, declared.references, other)
        if other.key == (to.name,) and other.load in ("upsert", "append") and to.type == layout.column(name).type:
            references.append(Reference((name,), other.name, other.key))
    return replace(design, layouts=(replace(layout, references=tuple(references)), *design.layouts[1:]))


def rules_digest(contract: Contract, table: str) -> str:
    """Changes whenever one of the table's rule files, or a macro of the project, does."""
    files = [*project_macros(contract), *(file.statement for file in rule_files(contract, table))]
    return digest(repr([(file.file, file.checksum) for file in files]), 32)


def _check_rule_folders(contract: Contract, tables: list[str]) -> None:
    """A misspelt folder would switch its rules off without a word."""
    folders = rule_folders(contract)
    models = (contract.project / "sql" / "models" / contract.name).glob("*.sql") if folders else ()
    known = [*tables, *(model.stem for model in models)]
    for folder in folders:
        if folder.name.casefold() not in map(str.casefold, known):
            advice = suggestion(folder.name, known)
            raise ContractError(f"sql/validate/{contract.name}/{folder.name} is named after no table.{advice}")
