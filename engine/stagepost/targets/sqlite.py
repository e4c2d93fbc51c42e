"""SQLite as a target: Arrow batches bound straight to prepared statements."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from threading import RLock

from stagepost.contract.connection import Address
from stagepost.contract.model import TargetSpec
from stagepost.core.schema import Column, Layout, Rule
from stagepost.core.threads import ahead
from stagepost.databases.base import CatalogueTable
from stagepost.databases.sqlite import affinity
from stagepost.targets.base import Target
from stagepost.targets.placement import Delivery, Placed, Placement, Step
from stagepost.targets.sqlite_journal import BYTES_WORTH_GOING_WITHOUT, Writer
from stagepost.targets.sqlite_pieces import Piece, is_scattered, pieces
from stagepost.targets.sqlite_values import Slot, as_number, bind, encoded, may_be_text, native_type

SMALL_CACHE_KILOBYTES = 2_000
LARGE_CACHE_KILOBYTES = 65_536
"""It halves the time for rows that do not come in the order of their key, and only slows those that do."""


class SQLiteTarget(Target[Writer]):
    max_name = 1000
    max_columns = 2000
    serial = "INTEGER"

    def __init__(self, address: Address, spec: TargetSpec) -> None:
        # SQLite has one writer. Waiting here is quicker than in its busy handler, and has no time limit.
        self._writer, self._door = RLock(), RLock()
        self._holds_nothing = False
        super().__init__(address, spec)

    def connect(self) -> Writer:
        return Writer(self.address, self._door)

    @property
    def is_created_by_connecting(self) -> bool:
        return not Path(self.address.database).exists()

    def set_up(self, database: Writer) -> None:
        self._holds_nothing = database.set_up()

    def native_columns(self, layout: Layout) -> Sequence[Column]:
        return [replace(column, native=native_type(column.type)) for column in layout.columns + layout.stamps]

    def limits(self, placed: Placed, layout: Layout) -> list[Rule]:
        held, name = placed.held, f"invalid_{placed.column.name}"
        converts = affinity(held.native) not in ("text", "blob")
        if held.type.kind == "float":
            return [Rule(name, f"isnan({placed.value})")]
        if converts and may_be_text(held.type):
            return [Rule(name, f"{placed.value} IS NOT NULL AND {as_number(placed.value, held.type)} IS NULL")]
        if converts and held.type.is_text:
            return [Rule(name, f"is_number(trim({placed.value}))")]
        return []

    def remarks(self, placed: Placed) -> list[Rule]:
        if not may_be_text(placed.held.type):
            return []
        remark = f"values of {placed.name} are stored as exact text, since a SQLite number cannot hold them."
        return [Rule(remark, f"{placed.value} IS NOT NULL AND {as_number(placed.value, placed.held.type)} IS NULL")]

    def primary_key(self, placement: Placement) -> tuple[str, ...]:
        # With history, the unique index on current rows serves every merge, and is quicker to build afterwards.
        key = super().primary_key(placement)
        return key if key == placement.layout.key or placement.has_children else ()

    def index(
        self, placement: Placement, purpose: str, columns: tuple[str, ...], *, unique: bool = False, where: str = ""
    ) -> list[str]:
        name, table = self.index_name(placement.table.name, purpose), self.dialect.qualified(placement.table)
        return [
            f"CREATE {'UNIQUE ' * unique}INDEX IF NOT EXISTS {self.dialect.quote(name)} "
            f"ON {table} ({self.names(placement.pick(columns))}){f' WHERE {where}' if where else ''}"
        ]

    def alter_columns(self, placement: Placement, changed: Sequence[Placed], existing: CatalogueTable) -> list[str]:
        """SQLite can't change a column's type, so the rows move to a new table that takes the old one's name."""
        quote, table = self.dialect.quote, self.dialect.qualified(placement.table)
        wider = replace(placement, table=self.table(f"stagepost_altered_{placement.table.name}"))
        known = {placed.name.casefold() for placed in placement.columns}
        theirs = [Placed(held, held.name, held, "") for held in existing.columns if held.name.casefold() not in known]
        wider = replace(wider, columns=(*wider.columns, *theirs))
        was = {held.name.casefold(): held.type.kind for held in existing.columns}
        values = [
            f"{quote(placed.name)} || ' 00:00:00'"
            if (was.get(placed.name.casefold()), placed.held.type.kind) == ("date", "timestamp")
            else quote(placed.name)
            for placed in wider.columns
        ]
        with self.pool.lend() as database:
            attached = database.rows(
                f"SELECT sql FROM sqlite_schema WHERE tbl_name = {database.literal(existing.name.name)} "
                "AND type IN ('index', 'trigger') AND sql IS NOT NULL"
            )
        return [
            *self.create_table(wider),
            f"INSERT INTO {quote(wider.table.name)} SELECT {', '.join(values)} FROM {table}",
            f"DROP TABLE {table}",
            "PRAGMA legacy_alter_table = ON",
            f"ALTER TABLE {quote(wider.table.name)} RENAME TO {table}",
            *(statement for (statement,) in attached),
        ]

    def define(self, database: Writer, statements: Sequence[str]) -> None:
        if statements:
            with self.transaction(database):
                super().define(database, statements)

    @contextmanager
    def transaction(self, database: Writer) -> Iterator[None]:
        with self._writer:
            database.execute("BEGIN IMMEDIATE")
            try:
                yield
                database.execute("COMMIT")
            except BaseException:
                database.close()
                raise

    def deliver(self, database: Writer, delivery: Delivery) -> None:
        # Our own foreign keys have been checked by rules already. The user's have not.
        enforced = not delivery.placements[0].ours
        settings = database.settings(foreign_keys=int(enforced), cache_size=-SMALL_CACHE_KILOBYTES, threads=2)
        with self._writer, self._journal(database, delivery), settings:
            super().deliver(database, delivery)

    def _journal(self, database: Writer, delivery: Delivery) -> AbstractContextManager[None]:
        is_first, self._holds_nothing = self._holds_nothing, False
        if not is_first or sum(step.affects * step.row_bytes for step in delivery.steps) < BYTES_WORTH_GOING_WITHOUT:
            return database.syncing("-wal")
        self.pool.close()
        return database.without_log()

    def run(self, database: Writer, step: Step) -> int:
        expressions: list[str] = []
        slots = {placed: bind(placed, expressions) for placed in step.columns if placed not in step.constant}
        statements: dict[int, str] = {}
        bound, changed = len(expressions), 0
        expressions += [encoded(placed.value, placed.held.type) for placed in step.constant]
        with closing(ahead(pieces(step, step.read(expressions), bound))) as coming:
            for piece in coming:
                if not statements and is_scattered(step, piece, slots):
                    database.execute(f"PRAGMA cache_size = -{LARGE_CACHE_KILOBYTES}")
                if piece.at_once not in statements:
                    statements[piece.at_once] = self._statement(step, slots, piece)
                changed += database.execute_many(statements[piece.at_once], piece.parameters)
        return changed

    def _statement(self, step: Step, slots: Mapping[Placed, Slot], piece: Piece) -> str:
        database = self.dialect
        # Binding a value takes longer than storing it.
        constants = dict(zip(step.constant, map(database.literal, piece.constants), strict=True))
        rows = [
            constants | {placed: slot.sql(row * piece.width) for placed, slot in slots.items()}
            for row in range(piece.at_once)
        ]
        values = [{database.quote(placed.name): row[placed] for placed in step.values} for row in rows]
        return self.sql(
            step.placement.layout.name,
            f"sqlite/{step.action}.sql",
            table=database.qualified(step.placement.table),
            values=values[0],
            rows=values,
            match={database.quote(placed.name): rows[0][placed] for placed in step.match},
            current=step.current and database.quote(step.current.name),
        )
