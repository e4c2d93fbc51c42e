"""MySQL 8 and later, and MariaDB, as a target."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from stagepost.contract.connection import Address
from stagepost.contract.model import TargetSpec
from stagepost.core.errors import ContractError, StagepostError
from stagepost.core.names import digest, shorten
from stagepost.core.schema import Column, Layout, Rule
from stagepost.databases.base import CatalogueTable, TableName
from stagepost.databases.mysql_types import base_name, sizes
from stagepost.targets.base import Target, check_count
from stagepost.targets.mysql_bulk import Loader, load_fields
from stagepost.targets.mysql_columns import KEY_CHARACTERS, PAGE_BYTES, is_string, native_columns, page_bytes
from stagepost.targets.mysql_limits import column_limits, row_limits
from stagepost.targets.mysql_links import Link, links_that_use
from stagepost.targets.mysql_swap import Swap, Writer
from stagepost.targets.placement import Delivery, Placed, Placement, Step

ROWS_WORTH_TWO_CONNECTIONS = 50_000
# InnoDB would refuse a table whose rows could outgrow a page. A rule rejects the rows that really do.
_ALLOW_WIDE_ROWS = "SET SESSION innodb_strict_mode = OFF"
_DUPLICATE_INDEX = 1061
_IF_POSSIBLE = "/* if possible */ "
# It is gone already, is there already, or its ends differ in type. MariaDB has numbers of its own for the last two.
_LINK_IS_DONE_OR_MUST_WAIT = (1091, 1826, 3780, 1005, 1822)
_NOT_IN_A_NAME = re.compile(r"[\0\U00010000-\U0010ffff]|\s$")
# A table's name is also a file's, in which a character other than a plain letter or digit takes up to five bytes.
_FILE_NAME_BYTES = 240


class MySQLTarget(Target[Writer]):
    max_name = 64
    max_columns = 1017
    serial = "BIGINT AUTO_INCREMENT"
    wants_slices = True
    # Each server reads one of the two comments: its own name for the collation that keeps every text apart.
    table_options = (
        " ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4"
        " /*!80000 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */"
    )

    def __init__(self, address: Address, spec: TargetSpec) -> None:
        if not (spec.schema_ or address.database):
            raise ContractError("A MySQL target needs a database: end its URL with one, or set `schema`.")
        super().__init__(replace(address, database=spec.schema_ or address.database), spec)
        self.packet_bytes = 1 << 30
        self.infile = False

    def connect(self) -> Writer:
        return Writer(self.address, writable=True)

    @property
    def schema(self) -> str:
        return self.address.database

    def schema_statements(self) -> list[str]:
        return [f"CREATE DATABASE IF NOT EXISTS {self.dialect.quote(self.schema)} CHARACTER SET utf8mb4"]

    def set_up(self, database: Writer) -> None:
        chosen, self.packet_bytes, infile = database.rows("SELECT DATABASE(), @@max_allowed_packet, @@local_infile")[0]
        self.infile = bool(infile) and self.spec.bulk
        if chosen is None:
            super().set_up(database)
            database.close()

    # Names and types

    def name(self, text: str) -> str:
        legal = _NOT_IN_A_NAME.sub("_", text)
        name = super().name(text if legal == text else f"{legal}_{digest(text)}")
        fits_a_file = len(re.sub(r"\W", "@0000", name, flags=re.ASCII)) <= _FILE_NAME_BYTES
        return name if fits_a_file else shorten(name, _FILE_NAME_BYTES // 5)

    def native_columns(self, layout: Layout) -> Sequence[Column]:
        return native_columns(layout)

    def limits(self, placed: Placed, layout: Layout) -> list[Rule]:
        return column_limits(placed)

    def row_limits(self, columns: Sequence[Placed]) -> list[Rule]:
        return row_limits(columns, self.packet_bytes)

    # Definitions

    def foreign_key_name(self, placement: Placement, columns: tuple[str, ...]) -> str:
        return f"CONSTRAINT {self.dialect.quote(self._link_name(placement.table, columns))} "

    def _link_name(self, table: TableName, columns: tuple[str, ...]) -> str:
        return self.index_name(table.name, f"{'_'.join(columns)}_link")

    def create_table(self, placement: Placement) -> list[str]:
        return _for_wide_rows(placement) + super().create_table(placement)

    def index(
        self, placement: Placement, purpose: str, columns: tuple[str, ...], *, unique: bool = False, where: str = ""
    ) -> list[str]:
        # The primary key serves every merge, and InnoDB gives each foreign key an index by itself.
        if where or any(reference.columns == columns for reference in placement.layout.references):
            return []
        name = self.dialect.quote(self.index_name(placement.table.name, purpose))
        parts = ", ".join(self._index_parts(placement.pick(columns)))
        return [f"CREATE {'UNIQUE ' * unique}INDEX {name} ON {self.dialect.qualified(placement.table)} ({parts})"]

    def add_column(self, placement: Placement, placed: Placed) -> list[str]:
        return _for_wide_rows(placement) + super().add_column(placement, placed)

    def alter_columns(self, placement: Placement, changed: Sequence[Placed], existing: CatalogueTable) -> list[str]:
        """Our foreign keys on those columns are taken off, and come back once both of their ends have one type."""
        qualified, quote = self.dialect.qualified, self.dialect.quote
        with self.pool.lend() as database:
            used = links_that_use(database, placement.table, [placed.name for placed in changed])
            links = [link for link in used if self._is_ours(link)]
        changes = ", ".join(f"MODIFY {self.column_definition(placed)}" for placed in changed)
        return [
            *_for_wide_rows(placement),
            *(f"{_IF_POSSIBLE}ALTER TABLE {qualified(one.table)} DROP FOREIGN KEY {quote(one.name)}" for one in links),
            f"ALTER TABLE {qualified(placement.table)} {changes}",
            *self._add_links(placement),
            *(f"{_IF_POSSIBLE}ALTER TABLE {qualified(one.table)} ADD {one.definition}" for one in links),
        ]

    def _add_links(self, placement: Placement) -> list[str]:
        table = self.dialect.qualified(placement.table)
        links = (self.foreign_key(placement, reference) for reference in placement.layout.references)
        return [f"{_IF_POSSIBLE}ALTER TABLE {table} ADD {link}" for link in links]

    def _is_ours(self, link: Link) -> bool:
        return link.name == self._link_name(link.table, link.columns)

    def define(self, database: Writer, statements: Sequence[str]) -> None:
        for statement in statements:
            # Our tables come and go in any order. Rows leave a user's table only as its foreign keys allow.
            database.execute(f"SET foreign_key_checks = {int(statement.startswith('DELETE'))}")
            try:
                database.execute(statement)
            except StagepostError as error:
                # MySQL has no IF EXISTS or IF NOT EXISTS for an index or a foreign key.
                harmless = _LINK_IS_DONE_OR_MUST_WAIT if statement.startswith(_IF_POSSIBLE) else (_DUPLICATE_INDEX,)
                if (error.__cause__ or error).args[0] not in harmless:
                    raise

    # Loading

    @contextmanager
    def transaction(self, database: Writer) -> Iterator[None]:
        database.execute("BEGIN")
        try:
            yield
        except BaseException:
            # Closing rolls back too, but the server would hold the locks until it had noticed.
            with suppress(StagepostError):
                database.roll_back()
            database.close()
            raise
        database.execute("COMMIT")

    def can_remake(self, database: Writer, placement: Placement, rows: int) -> bool:
        # A side table is known to be committed by its rows, so it must have some.
        swap = Swap(database, placement.table)
        if not rows or swap.is_referenced():
            return False
        with swap.locked():
            may_rename = swap.begin(rows) is not None
        swap.recover()
        return may_rename

    def deliver(self, database: Writer, delivery: Delivery) -> None:
        root = delivery.placements[0]
        if delivery.remakes:
            self._remake(database, delivery)
            return
        if not root.ours:
            _require_transactions(database, root.table)
        if delivery.is_new:
            # DDL would commit the transaction. These are the few indexes of child tables.
            self.define(database, [sql for placement in delivery.placements for sql in self.create_indexes(placement)])
        # Our own foreign keys have been checked by rules already. The user's have not.
        database.execute(f"SET foreign_key_checks = {int(not root.ours)}")
        if not self._deliver_by_swap(database, delivery):
            super().deliver(database, delivery)

    def index_new(self, database: Writer, delivery: Delivery) -> None:
        """`deliver` has done it."""

    def run(self, database: Writer, step: Step) -> int:
        if step.action == "insert":
            return self._loader(step, step.placement.table).send_all(database, step)
        placement, quote = step.placement, database.quote
        changes = TableName(self.schema, "stagepost_changes")
        tables = {"table": database.qualified(placement.table), "changes": database.qualified(changes)}
        # A table of the user's may have no index on the key. The server then scans it once, and looks up the changes.
        lookup = "PRIMARY" if placement.ours else _index_on(database, placement.table, step.match)
        index = [] if lookup else self._index_parts(step.match)
        columns = [quote(placed.name) for placed in step.columns]
        create = self.sql(placement.layout.name, "mysql/changes.sql", **tables, index=index, columns=columns)
        for statement in (*_for_wide_rows(placement), create):
            database.execute(statement)
        self._loader(step, changes).send_all(database, step)
        statement = self.sql(
            placement.layout.name,
            "mysql/apply_changes.sql",
            **tables,
            lookup=lookup and quote(lookup),
            same_key=self._same_key(step),
            assignments=self._assignments(step) if step.action == "update" else [],
            current=step.current and quote(step.current.name),
        )
        matched = database.write(statement)
        database.execute(f"DROP TEMPORARY TABLE {tables['changes']}")
        return matched

    def _loader(self, step: Step, table: TableName) -> Loader:
        owner, quote, into = step.placement.layout.name, self.dialect.quote, self.dialect.qualified(table)
        if self.infile:
            statement = self.sql(owner, "mysql/load.sql", table=into, **load_fields(step.columns, quote))
        else:
            statement = self.sql(
                owner, "mysql/insert.sql", table=into, columns=[quote(one.name) for one in step.columns]
            )
        return Loader(statement, self.infile, self.packet_bytes)

    def _deliver_by_swap(self, database: Writer, delivery: Delivery) -> bool:
        """Returns whether the batch was one for a swap."""
        if len(delivery.placements) != 1 or len(delivery.steps) != 1 or not delivery.replaces:
            return False
        (step,) = delivery.steps
        swap = Swap(database, step.placement.table)
        if not step.placement.ours or step.affects < ROWS_WORTH_TWO_CONNECTIONS or not swap.is_harmless():
            return False
        for statement in _for_wide_rows(step.placement):
            database.execute(statement)
        with swap.locked():
            side = swap.begin(step.affects)
            if side is None:
                return False
            self._fill_and_swap(database, delivery, swap, side)
        return True

    def _remake(self, database: Writer, delivery: Delivery) -> None:
        """The names of foreign keys are the database's, so the new table gets its own once the old one is gone."""
        (placement,) = delivery.placements
        swap, unlinked = Swap(database, placement.table), replace(placement.layout, references=())

        def create(side: TableName) -> None:
            self.define(database, self.create_table(replace(placement, table=side, layout=unlinked)))

        with swap.locked():
            self._fill_and_swap(database, delivery, swap, swap.begin_afresh(delivery.steps[0].affects, create))
        self.define(database, self._add_links(placement))

    def _fill_and_swap(self, database: Writer, delivery: Delivery, swap: Swap, side: TableName) -> None:
        (step,) = delivery.steps
        try:
            with self.transaction(database):
                delivery.claim()
                # The second connection commits first, so the side table is full only once the batch is recorded.
                with self.pool.lend() as second, self.transaction(second):
                    check_count(step, self._loader(step, side).send_by_both(database, second, step))
                delivery.record()
        except Exception:
            with suppress(StagepostError):
                swap.recover()
            raise
        swap.finish(side)

    def _index_parts(self, columns: Sequence[Placed]) -> list[str]:
        share = KEY_CHARACTERS // len(columns)
        return [
            f"{self.dialect.quote(placed.name)}{f'({length})' if (length := _prefix(placed.held, share)) else ''}"
            for placed in columns
        ]

    def _same_key(self, step: Step) -> list[str]:
        tests = []
        for placed in step.match:
            name = self.dialect.quote(placed.name)
            tests.append(f"held.{name} = changed.{name}")
            if placed.held.type.is_text and not step.placement.ours:
                # The user's collation may take `ae` for `AE`.
                tests.append(f"CAST(held.{name} AS BINARY) = CAST(changed.{name} AS BINARY)")
        return tests

    def _assignments(self, step: Step) -> list[str]:
        """A time that the user's table sets ON UPDATE is given its own value, or an old version would lose it."""
        sides = dict.fromkeys(step.values, "changed")
        if not step.placement.ours:
            times = (placed for placed in step.placement.columns if placed.held.type.kind.startswith("timestamp"))
            sides = dict.fromkeys(times, "held") | sides
        return [
            f"held.{name} = {side}.{name}" for one, side in sides.items() for name in [self.dialect.quote(one.name)]
        ]


def _for_wide_rows(placement: Placement) -> list[str]:
    is_wide = placement.ours and page_bytes(placed.held for placed in placement.columns) > PAGE_BYTES
    return [_ALLOW_WIDE_ROWS] if is_wide else []


def _prefix(held: Column, share: int) -> int | None:
    """How much of a long string an index takes."""
    name = base_name(held.native)
    if is_string(held) and name.endswith(("text", "blob")):
        return min(share, 60)
    return share if name.endswith(("char", "binary")) and sizes(held.native)[0] > share else None


def _index_on(database: Writer, table: TableName, key: Sequence[Placed]) -> str | None:
    """An index that starts with the key's columns."""
    names = ", ".join(database.literal(placed.name) for placed in key)
    found = database.rows(
        f"SELECT index_name FROM information_schema.statistics WHERE {database.in_catalogue(table)} "
        f"AND column_name IN ({names}) AND seq_in_index <= {len(key)} AND index_type = 'BTREE' "
        "/*!80000 AND is_visible = 'YES' */ /*M!100600 AND ignored = 'NO' */ "
        f"GROUP BY index_name HAVING COUNT(*) = {len(key)} ORDER BY 1"
    )
    return str(found[0][0]) if found else None


def _require_transactions(database: Writer, table: TableName) -> None:
    engines = "information_schema.tables JOIN information_schema.engines USING (engine)"
    if found := database.rows(
        f"SELECT engine FROM {engines} WHERE {database.in_catalogue(table)} AND transactions <> 'YES'"
    ):
        raise StagepostError(f"{table} uses {found[0][0]}, which can't undo a failed load. Change it to InnoDB.")
