"""What reading any database has in common: finding its tables, describing them, and choosing rows."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Generic

from stagepost.contract.connection import Address
from stagepost.contract.model import TableSpec
from stagepost.core.errors import StagepostError
from stagepost.core.names import suggestion
from stagepost.core.schema import Column
from stagepost.databases.base import CatalogueTable, D, Pool, TableName
from stagepost.sources.base import Read, Source, SourceTable

BATCH_BYTES = 16 << 20
BATCH_ROWS = 122_880


class DatabaseSource(Source, Generic[D]):
    """A described table's `detail` is its CatalogueTable, or the text of its query."""

    def __init__(self, address: Address, project: Path, include: tuple[str, ...], exclude: tuple[str, ...]) -> None:
        self.address = address
        self.identity = f"{address.uid}@{address}".replace(str(project), "")
        self.include = include
        self.exclude = exclude
        self.pool = Pool(self.connect)

    @abstractmethod
    def connect(self) -> D: ...

    @abstractmethod
    def describe_query(self, database: D, query: str) -> tuple[Column, ...]: ...

    def find_tables(self, listed: Mapping[str, TableSpec]) -> dict[str, TableSpec]:
        if not self.include:
            return dict(listed)
        with self.pool.lend() as database:
            present = [str(table) for table in database.tables()]
        found = [table for table in present if _matches(table, self.include) and not _matches(table, self.exclude)]
        if not found and not listed:
            raise StagepostError(f"`include` matches none of the {len(present)} tables in {self.address}.")
        return _name_tables(found, listed)

    def describe(self, name: str, spec: TableSpec) -> SourceTable:
        with self.pool.lend() as database:
            if spec.query:
                query = spec.query.strip().rstrip(";")
                return SourceTable("query", self.describe_query(database, query), rereadable=True, detail=query)
            origin = spec.from_ or name
            table = database.describe(database.parse_name(origin)) or database.describe(TableName("", origin))
            if table is None:
                advice = suggestion(origin, map(str, database.tables())) or " Check `from`, and the login's rights."
                raise StagepostError(f"There is no table '{origin}' in {self.address}.{advice}")
        return SourceTable(origin, table.columns, table.key, rereadable=True, detail=table)

    def close(self) -> None:
        self.pool.close()

    def relation(self, database: D, table: SourceTable) -> str:
        """What follows FROM."""
        if isinstance(table.detail, CatalogueTable):
            return database.qualified(table.detail.name)
        return f"(\n{table.detail}\n) AS source_query"

    def condition(self, database: D, table: SourceTable, request: Read) -> str:
        """What follows WHERE."""
        columns = {column.name: column for column in table.columns}
        parts = []
        for name, values in request.keys.items():
            known = ", ".join(self.comparable(database, columns[name], value) for value in values if value is not None)
            tests = [f"{database.quote(name)} IN ({known})"] if known else []
            parts.append(" OR ".join(tests + [f"{database.quote(name)} IS NULL"] * (None in values)))
        if request.cursor and request.since is not None:
            parts.append(self.at_or_after(database, columns[request.cursor], request.since))
        if request.cursor and request.before is not None:
            later = self.at_or_after(database, columns[request.cursor], request.before)
            parts.append(f"CASE WHEN {later} THEN 1 ELSE 0 END = 0")
        return " AND ".join(f"({part})" for part in parts) or "1 = 1"

    def at_or_after(self, database: D, cursor: Column, value: object) -> str:
        name = database.quote(cursor.name)
        return f"{name} >= {self.comparable(database, cursor, value)} OR {name} IS NULL"

    def comparable(self, database: D, column: Column, value: object) -> str:
        """A value that was read from `column`, as SQL that compares equal to it."""
        return database.literal(value)


def next_batch_rows(rows: int, size_in_bytes: int, chunksize: int) -> int:
    """How many rows to ask for after a batch of that size. It grows by steps, since later rows may be wider."""
    fitting = BATCH_BYTES * max(rows, 1) // max(size_in_bytes, 1)
    return max(1, min(fitting, max(rows, 64) * 32, BATCH_ROWS, chunksize))


def _bare(table: str) -> str:
    return table.partition(".")[2] or table


def _matches(table: str, patterns: Iterable[str]) -> bool:
    names = (table.casefold(), _bare(table).casefold())
    return any(
        name == pattern or fnmatchcase(name, pattern) for pattern in map(str.casefold, patterns) for name in names
    )


def _name_tables(found: list[str], listed: Mapping[str, TableSpec]) -> dict[str, TableSpec]:
    """Names found tables without their schema, unless two would clash. A listed table wins over a found one."""
    uses = Counter(_bare(table).casefold() for table in found)
    read_by_listed = {spec.from_.casefold() for spec in listed.values() if spec.from_}
    listed_names = {name.casefold(): name for name in listed}
    tables = dict(listed)
    for table in found:
        if table.casefold() in read_by_listed:
            continue
        full = table.replace(".", "_")
        name = _bare(table) if uses[_bare(table).casefold()] == 1 else full
        entry = listed_names.get(name.casefold()) or listed_names.get(table.casefold())
        if entry and not (listed[entry].from_ or listed[entry].query):
            tables[entry] = listed[entry].model_copy(update={"from_": table})
        elif not entry or (listed[entry].from_ and name != full and _bare(table) != listed[entry].from_):
            tables[full if entry else name] = TableSpec.model_construct(from_=table)
    return tables
