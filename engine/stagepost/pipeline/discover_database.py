"""Drafts a contract from a database's catalogue."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from stagepost.contract.model import Contract
from stagepost.core.errors import StagepostError
from stagepost.core.names import CURRENT, EXPIRED, INGESTED
from stagepost.core.schema import Reference, find_column
from stagepost.databases.base import CatalogueTable, Database
from stagepost.databases.mssql_types import ROWVERSION
from stagepost.pipeline.discover_draft import Draft, Entry, Keys, one_or_list
from stagepost.sources.database.base import DatabaseSource
from stagepost.sources.registry import open_source

_CHANGE_STAMP = re.compile(
    r"(sys|row|record)?(last|date|time|when)*(modified|updated?|changed|edited)(at|on|when|date|time|stamp|ts|dt|utc)*"
)


def draft_database(contract: Contract) -> Draft:
    everything = contract.spec.source.model_copy(update={"include": ("*",)})
    with closing(
        open_source(replace(contract, spec=contract.spec.model_copy(update={"source": everything})))
    ) as source:
        assert isinstance(source, DatabaseSource)
        found = source.find_tables({})
        catalogue: dict[str, CatalogueTable] = {
            name: source.describe(name, spec).detail for name, spec in found.items()
        }
        with source.pool.lend() as database:
            references = _References(database, catalogue)
            columns = {name: _renamed(table) | references.of(name) for name, table in catalogue.items()}
    tables = {name: Entry(_table(name, table, columns[name])) for name, table in catalogue.items()}
    keep = Entry("keep", "columns that are not listed load too, in the catalogue's types")
    return Draft(tables, defaults={"other_columns": keep})


def _table(name: str, table: CatalogueTable, columns: Keys) -> Keys:
    keys = {"from": Entry(str(table.name))} if str(table.name) != name else {}
    if not table.key:
        keys["load"] = Entry("truncate", "no primary key; to keep history, give a `key` in place of this line")
    else:
        keys["key"] = Entry(one_or_list(tuple(map(_own_name, table.key))))
        if cursor := _cursor(table):
            keys["cursor"] = Entry(cursor, "guess: right only if every change to a row moves it")
    return keys | ({"columns": Entry(columns)} if columns else {})


def _cursor(table: CatalogueTable) -> str | None:
    versions = [column for column in table.columns if column.native == ROWVERSION]
    stamps = [
        column
        for column in table.columns
        if column.type.kind in ("timestamp", "timestamptz")
        and _CHANGE_STAMP.fullmatch(re.sub(r"[\W_]", "", column.name.lower()))
    ]
    return next((column.name for column in versions + stamps), None)


def _own_name(column: str) -> str:
    return f"source_{column}" if column.lower() in (INGESTED, EXPIRED, CURRENT) else column


def _renamed(table: CatalogueTable) -> Keys:
    clashing = (column.name for column in table.columns if _own_name(column.name) != column.name)
    return {_own_name(name): Entry({"from": name}, "Stagepost adds a column of that name") for name in clashing}


class _References:
    """A foreign key becomes a rule only where the rule would pass every row that the database holds."""

    def __init__(self, database: Database, catalogue: Mapping[str, CatalogueTable]) -> None:
        self._database, self._catalogue = database, catalogue
        self._names = {str(table.name).casefold(): name for name, table in catalogue.items()}
        self._after: dict[str, list[str]] = {name: [] for name in catalogue}

    def of(self, name: str) -> Keys:
        columns: Keys = {}
        table = self._catalogue[name]
        for reference in table.references:
            spellings = (reference.table, f"{table.name.schema}.{reference.table}")
            other = next((self._names[one.casefold()] for one in spellings if one.casefold() in self._names), None)
            if other is None or not all(reference.to):
                continue
            key = self._catalogue[other].key
            reference = replace(reference, to=reference.to or key)
            doubt = self._doubt(name, reference, other)
            for column, to in zip(reference.columns, reference.to, strict=False):
                if column not in columns or (columns[column].is_off and not doubt):
                    columns[column] = Entry(
                        {"references": other if key == (to,) else f"{other}.{to}"}, doubt, bool(doubt)
                    )
        return columns

    def _doubt(self, name: str, reference: Reference, other: str) -> str:
        table = self._catalogue[name]
        if len(reference.columns) != 1 or len(reference.to) != 1:
            return f"off: the foreign key is ({', '.join(reference.columns)}) together"
        column = find_column(table.columns, reference.columns[0])
        if column is None or column.type.kind in ("text", "varchar"):
            return "off: the rule compares text exactly, and the database may ignore case or spaces"
        if self._has_orphans(table, reference, self._catalogue[other]):
            return "off: some rows break it, and would be rejected"
        if other != name:
            try:
                TopologicalSorter(self._after | {name: [*self._after[name], other]}).prepare()
            except CycleError:
                return f"off: {other} is loaded after this table"
            self._after[name].append(other)
        return ""

    def _has_orphans(self, table: CatalogueTable, reference: Reference, other: CatalogueTable) -> bool:
        database = self._database
        column, to = f"c.{database.quote(reference.columns[0])}", f"p.{database.quote(reference.to[0])}"
        parent = f"SELECT 1 FROM {database.qualified(other.name)} p WHERE {to} = {column}"
        orphans = f"FROM {database.qualified(table.name)} c WHERE {column} IS NOT NULL AND NOT EXISTS ({parent})"
        try:
            return bool(database.rows(f"SELECT count(*) {orphans}")[0][0])
        except StagepostError:
            return True
