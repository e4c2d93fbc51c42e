"""A large first load: two connections fill a side table, which then takes the empty table's name.

RENAME can't share a transaction with the record of the batch. So the last rows commit together with that record,
and the side table's name says how many rows it is to have. Whoever finds one with that many finishes the swap,
and drops any other.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from stagepost.core.errors import StagepostError, TransientError
from stagepost.core.names import digest
from stagepost.databases.base import CatalogueTable, TableName
from stagepost.databases.mysql import MySQL

LOCK_SECONDS = 60


class Writer(MySQL):
    """A target's connection. It settles a table's interrupted swap before it says anything about that table."""

    def describe(self, table: TableName) -> CatalogueTable | None:
        Swap(self, table).recover()
        return super().describe(table)


class Swap:
    def __init__(self, database: MySQL, table: TableName) -> None:
        self.database, self.table = database, table
        self.prefix = f"stagepost_side_{digest(table.name, 16)}_"

    def is_harmless(self) -> bool:
        """Whether the table is empty, and has nothing that would stay behind with the old one."""
        database, links = self.database, "information_schema.referential_constraints"
        schema, name = database.literal(self.table.schema), database.literal(self.table.name)
        return not any(
            database.rows(f"SELECT 1 FROM {where} LIMIT 1")
            for where in (
                database.qualified(self.table),
                f"information_schema.triggers WHERE event_object_schema = {schema} AND event_object_table = {name}",
                f"{links} WHERE constraint_schema = {schema} AND table_name = {name}",
                f"{links} WHERE unique_constraint_schema = {schema} AND referenced_table_name = {name}",
            )
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The server frees the lock when the session ends, so it tells a load that goes on from one that died."""
        name = self.database.literal(f"{self.prefix}{digest(self.table.schema)}")
        if self.database.rows(f"SELECT GET_LOCK({name}, {LOCK_SECONDS})") != [(1,)]:
            raise TransientError(f"Another run is loading {self.table}. Let it finish.")
        try:
            yield
        except BaseException:
            self.database.close()
            raise
        self.database.rows(f"SELECT RELEASE_LOCK({name})")

    def begin(self, rows: int) -> TableName | None:
        """The side table; None where the login may not drop and rename, which this tries before it matters."""
        self._settle()
        trial, side = self._named("new"), self._named(str(rows))
        try:
            self.database.execute(f"DROP TABLE IF EXISTS {trial}")
            self.database.execute(f"CREATE TABLE {trial} LIKE {self.database.qualified(self.table)}")
            self.database.execute(f"RENAME TABLE {trial} TO {side}")
        except TransientError:
            raise
        except StagepostError:
            self._settle()
            return None
        return TableName(self.table.schema, f"{self.prefix}{rows}")

    def finish(self, rows: int) -> None:
        table = self.database.qualified(self.table)
        self.database.execute(f"RENAME TABLE {table} TO {self._named('old')}, {self._named(str(rows))} TO {table}")
        self._retire_old()

    def recover(self) -> None:
        if self._leftovers():
            with self.locked():
                self._settle()

    def _settle(self) -> None:
        for ending in self._leftovers():
            if ending == "old":
                self._retire_old()
            elif ending.isdigit() and self._is_due(int(ending)):
                self.finish(int(ending))
            else:
                self.database.execute(f"DROP TABLE {self._named(ending)}")

    def _leftovers(self) -> list[str]:
        return [name.removeprefix(self.prefix) for name in self._tables(f"LIKE '{self.prefix}%'")]

    def _is_due(self, rows: int) -> bool:
        is_full = self.database.rows(f"SELECT COUNT(*) FROM {self._named(str(rows))}") == [(rows,)]
        return is_full and bool(self._tables(f"= {self.database.literal(self.table.name)}"))

    def _retire_old(self) -> None:
        """Rows that someone else added during the load move over."""
        old = self._named("old")
        if self.database.rows(f"SELECT 1 FROM {old} LIMIT 1"):
            self.database.execute("BEGIN")
            self.database.write(f"INSERT INTO {self.database.qualified(self.table)} SELECT * FROM {old}")
            self.database.execute(f"DELETE FROM {old}")
            self.database.execute("COMMIT")
        self.database.execute(f"DROP TABLE {old}")

    def _tables(self, test: str) -> list[str]:
        where = f"table_schema = {self.database.literal(self.table.schema)} AND table_name {test}"
        return [
            name for (name,) in self.database.rows(f"SELECT table_name FROM information_schema.tables WHERE {where}")
        ]

    def _named(self, ending: str) -> str:
        return self.database.qualified(TableName(self.table.schema, self.prefix + ending))
