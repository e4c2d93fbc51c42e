"""What a target must provide: facts about its dialect, a bulk loader, and the few statements that differ."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import ClassVar, Generic

from stagepost.contract.connection import Address
from stagepost.contract.model import TargetSpec
from stagepost.core.errors import StagepostError
from stagepost.core.names import CURRENT, INGESTED, digest, shorten
from stagepost.core.schema import Column, Layout, Reference, Rule
from stagepost.databases.base import CatalogueTable, D, Pool, TableName
from stagepost.staging.sqlfiles import Statement, render
from stagepost.targets.placement import Delivery, Placed, Placement, Step


class Target(ABC, Generic[D]):
    """Several threads use one target at once, each with a connection of its own from the pool."""

    max_name: ClassVar[int]
    max_columns: ClassVar[int]
    serial: ClassVar[str]
    """The type of a primary key that numbers new rows by itself."""
    table_options: ClassVar[str] = ""
    wants_slices: ClassVar[bool] = False
    """Whether it keeps a table's rows in the order of their key, behind a cache that is small by default."""

    def __init__(self, address: Address, spec: TargetSpec) -> None:
        self.address, self.spec = address, spec
        self.pool = Pool(self.connect)
        self.dialect = self.connect()
        """For quoting and literals alone: it never connects."""
        self.statements: dict[str, list[Statement]] = {}

    @abstractmethod
    def connect(self) -> D: ...

    @property
    def schema(self) -> str:
        return ""

    @property
    def is_created_by_connecting(self) -> bool:
        return False

    def schema_statements(self) -> list[str]:
        """Creates what holds the tables, where it is missing."""
        return []

    def set_up(self, database: D) -> None:
        """Runs once before anything is written."""
        for statement in self.schema_statements():
            database.execute(statement)

    def close(self) -> None:
        self.pool.close()

    # Names and types

    def name(self, text: str) -> str:
        """The name of a table or column in the target, the same in every run."""
        return shorten(text, self.max_name)

    def table(self, name: str) -> TableName:
        return TableName(self.schema, self.name(name))

    def index_name(self, table: str, purpose: str) -> str:
        return self.name(f"{table}_{purpose}_{digest(table, 4)}")

    @abstractmethod
    def native_columns(self, layout: Layout) -> Sequence[Column]:
        """How a new table holds the layout's columns and then its stamps, each with `native` set.

        `type` may differ from the layout's, as when a text key gets a length: values that it can't hold are then
        rejected. Raises where no table can meet the server's limits.
        """

    def limits(self, placed: Placed, layout: Layout) -> list[Rule]:
        """Rules over `placed.value` for what the column can't hold although its logical type can."""
        return []

    def row_limits(self, columns: Sequence[Placed]) -> list[Rule]:
        """Rules for a row that is too large, although each of its values fits."""
        return []

    def remarks(self, placed: Placed) -> list[Rule]:
        """Conditions that the summary counts, each named by the rest of a sentence that starts with the count."""
        return []

    def stamp_value(self, value: str, held: Column) -> str:
        """One of our own stamps, cut to its column's precision."""
        if held.type.kind == "date":
            return f"CAST({value} AS DATE)"
        if held.type.size is None or not held.type.kind.startswith("timestamp"):
            return value
        tick = 10 ** (6 - min(held.type.size, 6))
        return f"make_timestamp(epoch_us({value}) // {tick} * {tick})"

    # Definitions

    def sql(self, owner: str, file: str, /, **values: object) -> str:
        """A file of sql/publish, rendered, and noted in the run's record for the table `owner`."""
        statement = render(f"publish/{file}", **values)
        self.statements.setdefault(owner, []).append(statement)
        return statement.rendered

    def column_definition(self, placed: Placed) -> str:
        return f"{self.dialect.quote(placed.name)} {placed.held.native}{' NOT NULL' if placed.held.required else ''}"

    def names(self, columns: Sequence[Placed]) -> str:
        return ", ".join(self.dialect.quote(placed.name) for placed in columns)

    def primary_key(self, placement: Placement) -> tuple[str, ...]:
        layout = placement.layout
        return (
            (*layout.key, INGESTED) if layout.key and layout.load == "incremental" and not layout.parent else layout.key
        )

    def constraints(self, placement: Placement) -> list[str]:
        key = placement.pick(self.primary_key(placement))
        primary = [f"PRIMARY KEY ({self.names(key)})"] if key else []
        return primary + [self.foreign_key(placement, reference) for reference in placement.layout.references]

    def foreign_key(self, placement: Placement, reference: Reference) -> str:
        to = ", ".join(self.dialect.quote(self.name(name)) for name in reference.to)
        cascade = " ON DELETE CASCADE" if reference.table == placement.layout.parent else ""
        return (
            f"{self.foreign_key_name(placement, reference.columns)}"
            f"FOREIGN KEY ({self.names(placement.pick(reference.columns))}) "
            f"REFERENCES {self.dialect.qualified(self.table(reference.table))} ({to}){cascade}"
        )

    def foreign_key_name(self, placement: Placement, columns: tuple[str, ...]) -> str:
        """`CONSTRAINT name `, where the server's own choice of name could be too long."""
        return ""

    def create_table(self, placement: Placement) -> list[str]:
        definitions = [*map(self.column_definition, placement.columns), *self.constraints(placement)]
        table = self.dialect.qualified(placement.table)
        name = placement.layout.name
        return [self.sql(name, "create_table.sql", table=table, definitions=definitions, options=self.table_options)]

    def create_indexes(self, placement: Placement) -> list[str]:
        """The indexes that are built after a first load. Running the statements twice must do no harm."""
        layout = placement.layout
        indexes = []
        if layout.load == "incremental" and not layout.parent and (current := placement.placed(CURRENT)):
            only = f"{self.dialect.quote(current.name)} = 1"
            indexes += self.index(placement, "current", layout.key, unique=True, where=only)
        for reference in layout.references if layout.indexed else ():
            if reference.columns != layout.key[: len(reference.columns)]:
                indexes += self.index(placement, "_".join(reference.columns), reference.columns)
        if layout.parent and layout.indexed:
            links = [name for name in layout.names if name.endswith("uuid") and name not in layout.key]
            indexes += [statement for name in links for statement in self.index(placement, name, (name,))]
        return indexes

    @abstractmethod
    def index(
        self, placement: Placement, purpose: str, columns: tuple[str, ...], *, unique: bool = False, where: str = ""
    ) -> list[str]:
        """Creates an index unless it exists; nothing where the dialect has no such index or needs none."""

    def add_column(self, placement: Placement, placed: Placed) -> list[str]:
        optional = replace(placed, held=replace(placed.held, required=False))
        return [f"ALTER TABLE {self.dialect.qualified(placement.table)} ADD {self.column_definition(optional)}"]

    @abstractmethod
    def alter_columns(self, placement: Placement, changed: Sequence[Placed], existing: CatalogueTable) -> list[str]:
        """Gives columns of a table of ours a wider type, or lets them be NULL. Running it twice must do no harm."""

    def describe(self, database: D, layouts: Sequence[Layout]) -> dict[str, CatalogueTable]:
        """Those of a table and its child tables that exist, by the layout's name."""
        found = ((layout.name, database.describe(self.table(layout.name))) for layout in layouts)
        return {name: table for name, table in found if table}

    def define(self, database: D, statements: Sequence[str]) -> None:
        """Runs DDL."""
        for statement in statements:
            database.execute(statement)

    # Loading

    @abstractmethod
    def transaction(self, database: D) -> AbstractContextManager[None]:
        """Commits at the end, and rolls back on any error."""

    @contextmanager
    def side_tables(self, database: D, delivery: Delivery) -> Iterator[None]:
        """Bulk-loads, before the transaction, whatever `run` copies from, and removes it afterwards."""
        yield

    @abstractmethod
    def run(self, database: D, step: Step) -> int:
        """Applies one step inside the transaction, and returns the number of rows that it matched."""

    def can_remake(self, database: D, placement: Placement, rows: int) -> bool:
        """Whether `deliver` can give the table a new shape, and that many rows, all at once."""
        return True

    def deliver(self, database: D, delivery: Delivery) -> None:
        """Applies a batch, so that a reader sees all of it or none."""
        with self.side_tables(database, delivery), self.transaction(database):
            delivery.claim()
            for placement in delivery.placements if delivery.remakes else ():
                for statement in (f"DROP TABLE {database.qualified(placement.table)}", *self.create_table(placement)):
                    database.execute(statement)
            for placement in reversed(delivery.placements) if delivery.replaces and not delivery.is_new else ():
                database.execute(f"DELETE FROM {database.qualified(placement.table)}")
            for step in delivery.steps:
                check_count(step, self.run(database, step))
            self.index_new(database, delivery)
            delivery.record()

    def index_new(self, database: D, delivery: Delivery) -> None:
        for placement in delivery.placements if delivery.is_new else ():
            for statement in self.create_indexes(placement):
                database.execute(statement)


def check_count(step: Step, matched: int) -> None:
    if matched != step.affects:
        raise StagepostError(
            f"The {step.action} of {step.affects:,} rows in {step.placement.table} touched {matched:,}, so it was "
            "rolled back. Something else has changed that table. `stagepost verify --repair` mends it."
        )
