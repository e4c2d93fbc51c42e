"""A large first load, or a table of a new shape: a side table is filled, and then takes the table's name.

RENAME can't share a transaction with the record of the batch. So the last rows commit together with that record,
and the side table's name says how many rows it is to have. Whoever finds one with that many finishes the swap,
and drops any other.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stagepost.core.errors import StagepostError, TransientError
from stagepost.core.names import digest
from stagepost.databases.base import CatalogueTable, TableName
from stagepost.databases.mysql import MySQL

LOCK_SECONDS = 60
_AFRESH = "afresh"
"""Before the number of rows, in the name of a side table that replaces the rows of the table too."""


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
        return not (
            self.database.rows(f"SELECT 1 FROM {self.database.qualified(self.table)} LIMIT 1")
            or self._is_listed("triggers", "event_object_schema", "event_object_table")
            or self._is_listed("referential_constraints", "constraint_schema", "table_name")
            or self.is_referenced()
        )

    def is_referenced(self) -> bool:
        """A foreign key would follow the old table to its new name."""
        return self._is_listed("referential_constraints", "unique_constraint_schema", "referenced_table_name")

    def _is_listed(self, catalogue: str, schema: str, name: str) -> bool:
        literal = self.database.literal
        where = f"{schema} = {literal(self.table.schema)} AND {name} = {literal(self.table.name)}"
        return bool(self.database.rows(f"SELECT 1 FROM information_schema.{catalogue} WHERE {where} LIMIT 1"))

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

    def begin_afresh(self, rows: int, create: Callable[[TableName], None]) -> TableName:
        self._settle()
        side = TableName(self.table.schema, f"{self.prefix}{_AFRESH}{rows}")
        create(side)
        return side

    def finish(self, side: TableName) -> None:
        table, is_afresh = self.database.qualified(self.table), side.name.startswith(self.prefix + _AFRESH)
        old = self._named("gone" if is_afresh else "old")
        self.database.execute(f"RENAME TABLE {table} TO {old}, {self.database.qualified(side)} TO {table}")
        if is_afresh:
            self.database.execute(f"DROP TABLE {old}")
        else:
            self._retire_old()

    def recover(self) -> None:
        if self._leftovers():
            with self.locked():
                self._settle()

    def _settle(self) -> None:
        for ending in self._leftovers():
            if ending == "old":
                self._retire_old()
            elif self._is_due(ending):
                self.finish(TableName(self.table.schema, self.prefix + ending))
            else:
                self.database.execute(f"DROP TABLE {self._named(ending)}")

    def _leftovers(self) -> list[str]:
        return [name.removeprefix(self.prefix) for name in self._tables(f"LIKE '{self.prefix}%'")]

    def _is_due(self, ending: str) -> bool:
        rows = ending.removeprefix(_AFRESH)
        is_full = rows.isdigit() and self.database.rows(f"SELECT COUNT(*) FROM {self._named(ending)}") == [(int(rows),)]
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
