"""What reading any database has in common: finding its tables, describing them, and choosing rows."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Generic

from stagepost.contract.connection import Address
from stagepost.contract.model import TableSpec
from stagepost.core.batches import BATCH_BYTES, BATCH_ROWS
from stagepost.core.errors import StagepostError
from stagepost.core.names import suggestion
from stagepost.core.schema import Column
from stagepost.databases.base import CatalogueTable, D, Database, Pool, TableName
from stagepost.sources.base import Ending, Read, Sink, Source, SourceTable, Split, near_misses

KEYS_WORTH_A_PART = 50_000


@dataclass(frozen=True)
class Share:
    """The rows in which an integer is at least `low` and below `high`. An open end is None; NULL counts as lowest."""

    column: str
    low: int | None
    high: int | None
    nullable: bool = False
    snapshot: str | None = None
    """The server's name for the moment that all shares are read at."""

    @property
    def condition(self) -> str:
        ends = [f"{self.column} {test} {end}" for test, end in ((">=", self.low), ("<", self.high)) if end is not None]
        return f"({' AND '.join(ends)}{f' OR {self.column} IS NULL' if self.nullable and self.low is None else ''})"


class DatabaseSource(Source, Generic[D]):
    """A described table's `detail` is its CatalogueTable, or the text of its query."""

    def __init__(self, address: Address, project: Path, include: tuple[str, ...], exclude: tuple[str, ...]) -> None:
        self.address = address
        self.identity = f"{address.uid}@{address}".replace(str(project), "")
        self.include = include
        self.exclude = exclude
        self._notes: dict[str, tuple[str, ...]] = {}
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
        unmatched = (pattern for pattern in self.exclude if not any(_matches(table, [pattern]) for table in present))
        self._notes = near_misses(unmatched, found)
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
        notes = self._notes.get(origin, ())
        return SourceTable(origin, table.columns, table.key, rereadable=True, notes=notes, detail=table)

    @contextmanager
    def split(self, table: SourceTable, request: Read, most: int) -> Iterator[Split]:
        with self.pool.lend() as database:
            shares = self.shares(database, table, request, most)
        yield self.in_shares(table, shares)

    def shares(self, database: D, table: SourceTable, request: Read, most: int) -> list[Share]:
        """Ranges that meet end to end; none for a read that is small, or that has no index to be cut by."""
        if request.keys or request.since is not None or not (found := self.cut_by(database, table)):
            return []
        column, nullable = found
        low, high = (int(end or 0) for end in ends_of(database, self.relation(database, table), column))
        count = min(most, (high - low + 1) // KEYS_WORTH_A_PART)
        cuts = [low + (high - low + 1) * number // count for number in range(1, count)]
        return [Share(column, start, end, nullable) for start, end in pairwise([None, *cuts, None])] if cuts else []

    def cut_by(self, database: D, table: SourceTable) -> tuple[str, bool] | None:
        """The integer that the primary key starts with, as SQL, and whether it may be NULL."""
        first = next((column for column in table.columns if (column.name,) == table.key[:1]), None)
        if first and first.type.kind in ("smallint", "int", "bigint", "decimal") and "int" in first.native.lower():
            return database.quote(first.name), not first.required
        return None

    def in_shares(self, table: SourceTable, shares: Sequence[Share]) -> Split:
        whole: Sequence[Share | None] = [None]
        return Split([partial(_read_share, type(self), self.address, table, one) for one in shares or whole], _earliest)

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
        parts = [request.share.condition] if request.share else []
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


def ends_of(database: Database, rows: str, column: str) -> tuple[Any, ...]:
    """Its least and greatest value. Asked for one at a time, each is a single look at an index."""
    return database.rows(f"SELECT (SELECT min({column}) FROM {rows}), (SELECT max({column}) FROM {rows})")[0]


def _read_share(
    kind: type[DatabaseSource[Any]],
    address: Address,
    table: SourceTable,
    share: Share | None,
    request: Read,
    sink: Sink,
) -> Ending:
    with closing(kind(address, Path(), (), ())) as source:
        return source.read(table, replace(request, share=share), sink)


def _earliest(endings: Sequence[Ending]) -> Ending:
    """All that a database's `memory` holds is where the next read must start, so the lowest is safe for every part."""
    return min(endings, key=lambda ending: sorted((ending.memory or {}).items()))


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
