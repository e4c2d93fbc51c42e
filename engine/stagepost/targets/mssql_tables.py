"""The tables of a SQL Server target: their types, limits, keys and indexes, and how they are altered."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from stagepost.contract.connection import Address
from stagepost.contract.model import TargetSpec
from stagepost.core.errors import StagepostError
from stagepost.core.names import CURRENT, INGESTED, digest, shorten
from stagepost.core.schema import Column, Layout, Reference, Rule, find_column
from stagepost.databases import mssql_types
from stagepost.databases.base import CatalogueTable
from stagepost.databases.mssql import MSSQL
from stagepost.targets import mssql_limits as limits
from stagepost.targets.base import Target
from stagepost.targets.placement import Placed, Placement

IDENTITY = " IDENTITY"
_STAMP_BYTES = 8
# A datetime is rounded to 1/300 of a second, and a smalldatetime to the minute.
_STAMP_TICKS = {"datetime": 10_000, "smalldatetime": 60_000_000}
_TRAITS = """SELECT name, collation_name, CAST(COLLATIONPROPERTY(collation_name, 'CodePage') AS int), is_identity,
    CASE WHEN is_computed = 1 OR generated_always_type > 0 THEN 1 ELSE 0 END
FROM sys.columns WHERE object_id = {table}"""
_LINKS_TO = """SELECT OBJECT_NAME(constraint_object_id), OBJECT_NAME(parent_object_id),
    COL_NAME(parent_object_id, parent_column_id), COL_NAME(referenced_object_id, referenced_column_id)
FROM sys.foreign_key_columns WHERE referenced_object_id = {table}
ORDER BY constraint_object_id, constraint_column_id"""


class MSSQLTables(Target[MSSQL]):
    max_name = limits.NAME_LENGTH
    max_columns = limits.MOST_COLUMNS
    serial = f"BIGINT{IDENTITY}"

    def __init__(self, address: Address, spec: TargetSpec) -> None:
        super().__init__(address, spec)
        self._code_pages: dict[str, int] = {}

    def connect(self) -> MSSQL:
        return MSSQL(self.address, writable=True)

    @property
    def schema(self) -> str:
        return self.name(self.spec.schema_ or "dbo")

    def schema_statements(self) -> list[str]:
        create = self.dialect.literal(f"CREATE SCHEMA {self.dialect.quote(self.schema)}")
        # Our own sessions have this setting already, but sqlcmd, to which a dry run may be given, does not.
        return [
            "SET QUOTED_IDENTIFIER ON",
            f"IF SCHEMA_ID({self.dialect.literal(self.schema)}) IS NULL EXEC ({create})",
        ]

    def set_up(self, database: MSSQL) -> None:
        exists = f"SELECT SCHEMA_ID({database.literal(self.schema)})"
        if database.rows(exists) == [(None,)]:
            try:
                super().set_up(database)
            except StagepostError:
                # Another process may have been quicker.
                if database.rows(exists) == [(None,)]:
                    raise

    # Names and types

    def name(self, text: str) -> str:
        """A name's length is counted in units of UTF-16, of which a character may take two."""
        units = len(text.encode("utf-16-le")) // 2
        return shorten(text, self.max_name if units <= max(len(text), self.max_name) else self.max_name // 2)

    def native_columns(self, layout: Layout) -> Sequence[Column]:
        indexed = {*layout.key, *(name for reference in layout.references for name in reference.columns)}
        indexed |= {name for name in layout.names if layout.parent and name.endswith("uuid")}
        columns = [
            replace(column, native=_declared(column, in_key=column.name in indexed))
            for column in layout.columns + layout.stamps
        ]
        if len(layout.key) > limits.MOST_KEY_COLUMNS:
            raise StagepostError(
                f"The key of {layout.name} has {len(layout.key)} columns, and SQL Server has room for "
                f"{limits.MOST_KEY_COLUMNS}. Give a shorter `key`."
            )
        if (least := limits.least_row_bytes(columns)) > limits.ROW_BYTES:
            raise StagepostError(
                f"A row of {layout.name} takes at least {least:,} bytes, and SQL Server allows {limits.ROW_BYTES:,}. "
                "List the columns that you need under `columns`."
            )
        return columns

    def limits(self, placed: Placed, layout: Layout) -> list[Rule]:
        name, native = placed.column.name, placed.held.native
        rules = limits.value_rules(name, placed.value, native, self._code_pages.get(limits.split_native(native)[2]))
        if name != (layout.key or layout.names)[0]:
            return rules
        # The rules about a whole row go with its first column, if that is as we would have declared it.
        own = {column.name: column for column in self.native_columns(layout)}
        if own[name].native == native:
            key = [own[part] for part in layout.key if part != INGESTED]
            rules += limits.key_rules(key, _STAMP_BYTES * (layout.load == "incremental"))
            rules += limits.row_rules(list(own.values()))
        return rules

    def stamp_value(self, value: str, held: Column) -> str:
        if tick := _STAMP_TICKS.get(held.native):
            return f"make_timestamp(epoch_us({value}) // {tick} * {tick})"
        return super().stamp_value(value, held)

    def describe(self, database: MSSQL, layouts: Sequence[Layout]) -> dict[str, CatalogueTable]:
        return {name: self._writable(database, table) for name, table in super().describe(database, layouts).items()}

    def _writable(self, database: MSSQL, table: CatalogueTable) -> CatalogueTable:
        """Without the columns that only the server can fill, and with collations and IDENTITY in the native types."""
        listed = database.rows(_TRAITS.format(table=self.dialect.object_id(table.name)))
        traits = {column.name: row[1:] for row in listed if (column := find_column(table.columns, row[0]))}
        columns = []
        for column in table.columns:
            collation, code_page, is_identity, is_computed = traits.get(column.name, (None,) * 4)
            native = column.native + IDENTITY * bool(is_identity)
            if collation and column.native != "sql_variant":
                self._code_pages[collation] = code_page
                native += f" COLLATE {collation}"
            if not is_computed and column.native != mssql_types.ROWVERSION:
                columns.append(replace(column, native=native))
        return replace(table, columns=tuple(columns))

    # Keys and indexes

    def constraints(self, placement: Placement) -> list[str]:
        key = placement.pick(self.primary_key(placement))
        if not key:
            return []
        kind = "CLUSTERED" if _key_bytes(key) <= limits.CLUSTERED_KEY_BYTES else "NONCLUSTERED"
        return [f"CONSTRAINT {self._index_name(placement, 'key')} PRIMARY KEY {kind} ({self.names(key)})"]

    def create_table(self, placement: Placement) -> list[str]:
        return [*super().create_table(placement), *self._current_index(placement), *self._foreign_keys(placement)]

    def index(
        self, placement: Placement, purpose: str, columns: tuple[str, ...], *, unique: bool = False, where: str = ""
    ) -> list[str]:
        """The unique index comes with the table, so that nothing brings it back after `without_unique_keys`."""
        if unique:
            return []
        name, table = self._index_name(placement, f"by_{purpose}"), self.dialect.qualified(placement.table)
        return [
            f"DROP INDEX IF EXISTS {name} ON {table}",
            f"CREATE INDEX {name} ON {table} ({self.names(placement.pick(columns))})",
        ]

    def without_unique_keys(self, database: MSSQL, placement: Placement) -> list[str]:
        """Leaves a plain index, for keys that differ only in trailing spaces: to every index those are the same."""
        incoming = [drop for drop, _ in self.incoming_links(database, placement)]
        return [*incoming, *self._drop_keys(placement), *self.index(placement, "key", placement.layout.key)]

    def incoming_links(self, database: MSSQL, placement: Placement) -> list[tuple[str, str]]:
        """For each foreign key of ours to this table, the statements that drop it and bring it back."""
        listed = database.rows(_LINKS_TO.format(table=self.dialect.object_id(placement.table)))
        statements = []
        for (name, child), group in groupby(listed, lambda row: row[:2]):
            columns, to = zip(*(row[2:] for row in group), strict=True)
            for cascade in (False, True):
                if name.startswith(_link_name(child, columns, cascade)):
                    drop, add = self._foreign_key(
                        placement, child, Reference(columns, placement.table.name, to), cascade
                    )
                    statements.append((drop, add))
        return statements

    def alter_columns(self, placement: Placement, changed: Sequence[Placed], existing: CatalogueTable) -> list[str]:
        """A column can't be altered while a key or an index holds it, so those go first and come back afterwards."""
        table = self.dialect.qualified(placement.table)
        altered = [statement for placed in changed for statement in self._alter_column(table, placed, existing)]
        indexes = self.create_indexes(placement)
        if placement.layout.key and not existing.key:
            indexes += self.index(placement, "key", placement.layout.key)
        before, after = indexes[0::2], indexes[1::2]
        in_keys = {*placement.layout.key, *(name for link in placement.layout.references for name in link.columns)}
        if not any(placed.column.name in in_keys or placed.name.endswith("uuid") for placed in changed):
            return altered
        with self.pool.lend() as database:
            links = [*self.incoming_links(database, placement), *self._links(placement)]
        if existing.key:
            before += self._drop_keys(placement)
            keys = [f"ALTER TABLE {table} ADD {constraint}" for constraint in self.constraints(placement)]
            after = [*keys, *self._current_index(placement), *after]
        return [*(drop for drop, _ in links), *before, *altered, *after, *(sql for link in links for sql in link)]

    def _alter_column(self, table: str, placed: Placed, existing: CatalogueTable) -> list[str]:
        alter = f"ALTER TABLE {table} ALTER COLUMN {self.column_definition(placed)}"
        was = find_column(existing.columns, placed.name)
        if not (was and was.type.kind == "float" and placed.held.type.is_text):
            return [alter]
        # On its way to text by itself, a float keeps only six digits.
        name = self.dialect.quote(placed.name)
        return [
            f"ALTER TABLE {table} ADD stagepost_float FLOAT NULL",
            f"UPDATE {table} SET stagepost_float = {name}",
            alter,
            f"UPDATE {table} SET {name} = LTRIM(RTRIM(CONVERT(varchar(30), stagepost_float, 3)))",
            f"ALTER TABLE {table} DROP COLUMN stagepost_float",
        ]

    def column_definition(self, placed: Placed) -> str:
        # What a column is without either word depends on the session's settings.
        return super().column_definition(placed) + " NULL" * (not placed.held.required)

    def _current_index(self, placement: Placement) -> list[str]:
        layout, current = placement.layout, placement.placed(CURRENT)
        if layout.load != "incremental" or layout.parent or not current:
            return []
        name, table = self._index_name(placement, "current"), self.dialect.qualified(placement.table)
        key = self.names(placement.pick(layout.key))
        return [f"CREATE UNIQUE INDEX {name} ON {table} ({key}) WHERE {self.dialect.quote(current.name)} = 1"]

    def _drop_keys(self, placement: Placement) -> list[str]:
        table = self.dialect.qualified(placement.table)
        return [
            f"DROP INDEX IF EXISTS {self._index_name(placement, 'current')} ON {table}",
            f"ALTER TABLE {table} DROP CONSTRAINT IF EXISTS {self._index_name(placement, 'key')}",
        ]

    def _foreign_keys(self, placement: Placement) -> list[str]:
        return [add for _, add in self._links(placement)]

    def _links(self, placement: Placement) -> list[tuple[str, str]]:
        layout = placement.layout
        return [
            self._foreign_key(placement, placement.table.name, link, link.table == layout.parent)
            for link in layout.references
        ]

    def _foreign_key(self, owner: Placement, child: str, link: Reference, cascade: bool) -> tuple[str, str]:
        """The statements that drop it and add it."""
        quote, literal = self.dialect.quote, self.dialect.literal
        table, parent = self.table(child), self.table(link.table)
        columns, to = tuple(map(self.name, link.columns)), tuple(map(self.name, link.to))
        name = quote(_link_name(table.name, columns, cascade))
        add = self.sql(
            owner.layout.name,
            "mssql/foreign_key.sql",
            name=name,
            table=self.dialect.qualified(table),
            table_id=self.dialect.object_id(table),
            parent=self.dialect.qualified(parent),
            parent_id=self.dialect.object_id(parent),
            columns=list(map(quote, columns)),
            to=list(map(quote, to)),
            pairs=list(zip(map(literal, columns), map(literal, to), strict=True)),
            cascade=cascade,
        )
        return f"ALTER TABLE {self.dialect.qualified(table)} DROP CONSTRAINT IF EXISTS {name}", add

    def _index_name(self, placement: Placement, purpose: str) -> str:
        return self.dialect.quote(self.index_name(placement.table.name, purpose))


def _declared(column: Column, *, in_key: bool) -> str:
    """All text has one collation, the exact one that keys need, so that any two columns can be joined."""
    native = limits.declaration(column, in_key=in_key)
    return f"{native} COLLATE {mssql_types.EXACT_COLLATION}" if native.startswith("NVARCHAR") else native


def _key_bytes(key: Sequence[Placed]) -> int:
    return limits.most_key_bytes([placed.held for placed in key])


def _link_name(table: str, columns: Sequence[str], cascade: bool) -> str:
    return f"stagepost_{'part' if cascade else 'link'}_{digest(repr((table, *columns)).casefold(), 12)}"
