"""SQL Server as a target: rows are loaded into side tables, and then applied in one short transaction."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import pyarrow as pa

from stagepost.core.errors import RefusedDataError, StagepostError, TransientError
from stagepost.core.names import digest
from stagepost.core.threads import ahead
from stagepost.databases import mssql, mssql_load
from stagepost.databases.base import TableName
from stagepost.databases.mssql import MSSQL
from stagepost.databases.mssql_types import EXACT_COLLATION
from stagepost.targets import mssql_limits as limits
from stagepost.targets.mssql_tables import IDENTITY, MSSQLTables
from stagepost.targets.placement import Delivery, Placed, Placement, Step

SIDE = "stagepost_side_"
_PADDED = ("nvarchar", "varchar", "varbinary")
_CAST_FROM_BYTES = ("hierarchyid", "geography", "geometry")


class MSSQLTarget(MSSQLTables):
    @property
    def copies_in_bulk(self) -> bool:
        return self.spec.bulk and not self.dialect.by_pyodbc

    @contextmanager
    def transaction(self, database: MSSQL) -> Iterator[None]:
        database.execute("BEGIN TRANSACTION")
        try:
            yield
            database.execute("COMMIT TRANSACTION")
        except BaseException:
            database.close()
            raise

    def define(self, database: MSSQL, statements: Sequence[str]) -> None:
        if statements:
            with self.transaction(database):
                super().define(database, statements)

    def deliver(self, database: MSSQL, delivery: Delivery) -> None:
        root = delivery.placements[0]
        # Another table's foreign key would not let this one be emptied, even for a moment.
        refills = delivery.replaces and not delivery.is_new and root.ours
        links = self.incoming_links(database, root) if refills else []

        def claim() -> None:
            delivery.claim()
            # With row locks alone, a reader's scan could pass some rows before the batch and others after it.
            for table in dict.fromkeys(step.placement.table for step in delivery.steps):
                database.rows(f"SELECT TOP 1 1 FROM {database.qualified(table)} WITH (TABLOCKX, HOLDLOCK)")
            for drop, _ in links:
                database.execute(drop)

        def record() -> None:
            for _, add in links:
                database.execute(add)
            delivery.record()

        super().deliver(database, replace(delivery, claim=claim, record=record))

    @contextmanager
    def side_tables(self, database: MSSQL, delivery: Delivery) -> Iterator[None]:
        root = delivery.placements[0]
        resource = self._lock(database, root)
        try:
            for step in delivery.steps:
                self._load(database, step)
            yield
        except BaseException:
            # Closing ends the transaction, and with it the lock that guards the side tables.
            database.close()
            with suppress(StagepostError), closing(database):
                self._lock(database, root, seconds=2)
                self._drop_sides(database, delivery)
            raise
        self._drop_sides(database, delivery)
        database.execute(f"EXEC sp_releaseapplock @Resource = {resource}, @LockOwner = 'Session'")

    def run(self, database: MSSQL, step: Step) -> int:
        placement, table = step.placement, database.qualified(step.placement.table)
        sent = {placed: _sent(placed, number) for number, placed in enumerate(step.columns)}
        counts_up = [placed for placed in step.values if placed.held.native.endswith(IDENTITY)]
        values = [placed for placed in step.values if step.action == "insert" or placed not in counts_up]
        if step.action == "update" and not values:
            return step.affects
        if step.action == "insert" and placement.ours:
            self._make_room_for_padded_keys(database, step, sent)
        match = [
            test for placed in step.match for test in _same(f"held.{database.quote(placed.name)}", sent[placed], placed)
        ]
        statement = self.sql(
            placement.layout.name,
            f"mssql/{step.action}.sql",
            table=table,
            side=self._side(step),
            values={database.quote(placed.name): sent[placed] for placed in values},
            match=match + ([f"held.{database.quote(step.current.name)} = 1"] if step.current else []),
        )
        if step.action == "insert" and counts_up:
            statement = f"SET IDENTITY_INSERT {table} ON;\n{statement}\nSET IDENTITY_INSERT {table} OFF;"
        try:
            return int(database.rows(statement)[0][0])
        except RefusedDataError as error:
            if "duplicate key" not in str(error):
                raise
            hint = "To an index, trailing spaces make no difference, and its collation may ignore case and accents."
            raise RefusedDataError(f"{error} {hint}") from error

    def _lock(self, database: MSSQL, placement: Placement, seconds: int | None = None) -> str:
        resource = database.literal(f"stagepost {_table_id(placement)}")
        milliseconds = 1000 * (mssql.LOCK_SECONDS if seconds is None else seconds)
        lock = self.sql(placement.layout.name, "mssql/lock.sql", resource=resource, milliseconds=milliseconds)
        if database.rows(lock)[0][0] < 0:
            raise TransientError(f"Another run is writing {placement.table} in {self.address}. Wait for it to end.")
        return resource

    def _side(self, step: Step) -> str:
        """Bulk copy has a connection of its own, which sees no temporary table."""
        name = _side_name(step.placement, step.action, step.values)
        # Brackets, because that connection does not have our session's settings.
        return f"[{self.schema.replace(']', ']]')}].{name}" if self.copies_in_bulk else f"#{name}"

    def _load(self, database: MSSQL, step: Step) -> None:
        side = self._side(step)
        columns = [f"c{number} {_side_type(placed)} NULL" for number, placed in enumerate(step.columns)]
        database.execute(f"DROP TABLE IF EXISTS {side}")
        try:
            database.execute(f"CREATE TABLE {side} ({', '.join(columns)})")
        except StagepostError as error:
            if type(error) is not StagepostError or not self.copies_in_bulk:
                raise
            raise StagepostError(
                f"{error} Bulk copy needs a side table; with `bulk: false`, a load does not."
            ) from error
        sent = 0

        def counted(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            nonlocal sent
            for batch in batches:
                sent += batch.num_rows
                yield batch

        load = mssql_load.bulk_copy if self.copies_in_bulk else mssql_load.insert
        with closing(ahead(step.read([placed.value for placed in step.columns]))) as batches:
            load(database, side, counted(batches))
        ((arrived,),) = database.rows(f"SELECT COUNT_BIG(*) FROM {side}")
        if arrived != sent:
            raise TransientError(
                f"Of {sent:,} rows sent for {step.placement.table}, {arrived:,} arrived. None was applied."
            )

    def _drop_sides(self, database: MSSQL, delivery: Delivery) -> None:
        """Also those that a killed run left behind."""
        sides = set(map(self._side, delivery.steps))
        if self.copies_in_bulk:
            ours = tuple(f"{SIDE}{_table_id(placement)}" for placement in delivery.placements)
            listed = database.rows(
                f"SELECT name FROM sys.tables WHERE schema_id = SCHEMA_ID({database.literal(self.schema)}) "
                f"AND name LIKE '{SIDE}%'"
            )
            sides = {database.qualified(TableName(self.schema, name)) for (name,) in listed if name.startswith(ours)}
        for side in sides:
            database.execute(f"DROP TABLE IF EXISTS {side}")

    def _make_room_for_padded_keys(self, database: MSSQL, step: Step, sent: dict[Placed, str]) -> None:
        placement = step.placement
        key = placement.pick(placement.layout.key)
        padded = [
            database.quote(placed.name) for placed in key if limits.split_native(placed.held.native)[0] in _PADDED
        ]
        if not padded:
            return
        clashes = self.sql(
            placement.layout.name,
            "mssql/padded_keys.sql",
            table=database.qualified(placement.table),
            side=self._side(step),
            key={database.quote(placed.name): sent[placed] for placed in key},
            padded=padded,
        )
        if database.rows(clashes) and (table := database.describe(placement.table)) and table.key:
            for statement in self.without_unique_keys(database, placement):
                database.execute(statement)


def _table_id(placement: Placement) -> str:
    return digest(str(placement.table).casefold(), 16)


def _side_name(placement: Placement, action: str, values: Sequence[Placed]) -> str:
    return f"{SIDE}{_table_id(placement)}_{digest(repr([action, *(placed.name for placed in values)]))}"


def _side_type(placed: Placed) -> str:
    """Text takes its column's collation, since two that differ can't be compared, and tempdb has one of its own."""
    base, size, collation = limits.split_native(placed.held.native)
    native = limits.declaration(placed.held)
    if base in ("nvarchar", "varbinary") and size:
        native = f"{base}({size})"
    return f"{native} COLLATE {collation}" if collation else native


def _sent(placed: Placed, number: int) -> str:
    """A side table's column, in the type of the one that it fills where the server would not convert it rightly."""
    base = limits.split_native(placed.held.native)[0]
    if base in (*_CAST_FROM_BYTES, "datetime", "smalldatetime", "real", "xml"):
        return f"CAST(sent.c{number} AS {base})"
    return f"CAST(sent.c{number} AS nvarchar(4000))" if base == "sql_variant" else f"sent.c{number}"


def _same(held: str, sent: str, placed: Placed) -> list[str]:
    """Tests that together compare a key exactly. The first is the one that an index can serve."""
    base, _, collation = limits.split_native(placed.held.native)
    tests = [f"{held} = {sent}"]
    if collation and collation != EXACT_COLLATION:
        tests.append(f"{held} = {sent} COLLATE {EXACT_COLLATION}")
    if base in _PADDED:
        stored = f"CAST({held} AS nvarchar(max))" if base == "varchar" else held
        tests.append(f"DATALENGTH({stored}) = DATALENGTH({sent})")
    return tests
