"""SQLite as a target: Arrow batches bound straight to prepared statements."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from threading import RLock

import pyarrow as pa

from stagepost.contract.connection import Address
from stagepost.contract.model import TargetSpec
from stagepost.core.schema import Column, Layout, Rule
from stagepost.core.threads import ahead
from stagepost.core.types import INTEGER_DIGITS, Type
from stagepost.databases.base import CatalogueTable
from stagepost.databases.sqlite import affinity
from stagepost.targets.base import Target
from stagepost.targets.placement import Delivery, Placed, Placement, Step
from stagepost.targets.sqlite_journal import BYTES_WORTH_GOING_WITHOUT, Writer

DOUBLE_DIGITS = 15
SMALL_CACHE_KILOBYTES = 2_000
LARGE_CACHE_KILOBYTES = 65_536
"""It halves the time for rows that do not come in the order of their key, and only slows those that do."""
# A name with TEXT or BLOB in it stops SQLite from turning text that looks like a number into one.
_NATIVE = {"bool": "BOOLEAN", "float": "REAL", "binary": "BLOB", "uuid": "TEXT", "json": "TEXT"}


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
        return [replace(column, native=_native(column.type)) for column in layout.columns + layout.stamps]

    def limits(self, placed: Placed, layout: Layout) -> list[Rule]:
        held, name = placed.held, f"invalid_{placed.column.name}"
        converts = affinity(held.native) not in ("text", "blob")
        if held.type.kind == "float":
            return [Rule(name, f"isnan({placed.value})")]
        if converts and _may_be_text(held.type):
            return [Rule(name, f"{placed.value} IS NOT NULL AND {_as_number(placed.value, held.type)} IS NULL")]
        if converts and held.type.is_text:
            return [Rule(name, f"is_number(trim({placed.value}))")]
        return []

    def remarks(self, placed: Placed) -> list[Rule]:
        if not _may_be_text(placed.held.type):
            return []
        remark = f"values of {placed.name} are stored as exact text, since a SQLite number cannot hold them."
        return [Rule(remark, f"{placed.value} IS NOT NULL AND {_as_number(placed.value, placed.held.type)} IS NULL")]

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
        slots = {placed: _bind(placed, expressions) for placed in step.columns if placed not in step.constant}
        bound, statement, changed = range(len(expressions)), None, 0
        expressions += [_encoded(placed.value, placed.held.type) for placed in step.constant]
        with closing(ahead(step.read(expressions))) as batches:
            for batch in batches:
                if statement is None:
                    # Binding a value takes longer than storing it.
                    constants = (database.literal(values[0].as_py()) for values in batch.columns[len(bound) :])
                    statement = self._statement(step, slots | dict(zip(step.constant, constants, strict=True)))
                    if _is_scattered(step, batch, slots):
                        database.execute(f"PRAGMA cache_size = -{LARGE_CACHE_KILOBYTES}")
                changed += database.execute_many(statement, batch.select(bound))
        return changed

    def _statement(self, step: Step, slots: Mapping[Placed, str]) -> str:
        database = self.dialect
        return self.sql(
            step.placement.layout.name,
            f"sqlite/{step.action}.sql",
            table=database.qualified(step.placement.table),
            values={database.quote(placed.name): slots[placed] for placed in step.values},
            match={database.quote(placed.name): slots[placed] for placed in step.match},
            current=step.current and database.quote(step.current.name),
        )


def _is_scattered(step: Step, first: pa.RecordBatch, slots: Mapping[Placed, str]) -> bool:
    """Whether the first part of the key often falls from one row to the next."""
    import pyarrow.compute as pc

    leading = step.placement.pick(step.placement.layout.key[:1])
    if not (leading and slots.get(leading[0], "").startswith("?")):
        return False
    keys = first[int(slots[leading[0]][1:]) - 1]
    return bool(pc.less(keys[1:], keys[:-1]).true_count * 100 > len(keys))


def _native(kind: Type) -> str:
    if _may_be_text(kind):
        return f"DECIMAL_BLOB({kind.size},{kind.scale})"
    if kind.kind in INTEGER_DIGITS:
        return "INTEGER"
    return _NATIVE.get(kind.kind) or (str(kind) if kind.kind in ("decimal", "varchar") else kind.kind).upper()


def _may_be_text(kind: Type) -> bool:
    return kind.kind == "decimal" and (kind.size or 0) > DOUBLE_DIGITS


def _as_number(value: str, kind: Type) -> str:
    """A decimal as the SQLite number that reads back as it, or NULL."""
    if not kind.scale:
        return f"TRY_CAST({value} AS BIGINT)"
    double = f"CAST(CAST({value} AS VARCHAR) AS DOUBLE)"
    short = f"abs({value}) < {10 ** (DOUBLE_DIGITS - kind.scale)}" if kind.scale <= DOUBLE_DIGITS else "false"
    reads_back = f"TRY_CAST(CAST({double} AS VARCHAR) AS {kind.stored_as}) = {value}"
    return f"(CASE WHEN {short} THEN {double} WHEN {reads_back} THEN {double} END)"


def _bind(placed: Placed, expressions: list[str]) -> str:
    """Adds the DuckDB expressions that carry a column, and returns the SQLite expression that takes them."""
    value, kind = placed.value, placed.held.type
    if _may_be_text(kind):
        number = _as_number(value, kind)
        expressions += [number, f"CASE WHEN {number} IS NULL THEN CAST({value} AS VARCHAR) END"]
        return f"coalesce(?{len(expressions) - 1}, ?{len(expressions)})"
    expressions.append(_encoded(value, kind))
    return f"?{len(expressions)}"


def _encoded(value: str, kind: Type) -> str:
    """Dates and times are ISO text as Python writes it, with six digits after the second or none."""
    if kind.kind == "bool":
        return f"CAST({value} AS TINYINT)"
    if kind.kind == "decimal":
        return f"CAST({value} AS DOUBLE)"
    if kind.kind == "timestamptz":
        return f"{_encoded(f'make_timestamp(epoch_us({value}))', Type('timestamp'))} || '+00:00'"
    text = f"CAST({value} AS VARCHAR)"
    if kind.kind in ("time", "timestamp"):
        whole = 8 if kind.kind == "time" else 19
        return f"(CASE WHEN microsecond({value}) % 1000000 = 0 THEN {text} ELSE ({text} || '00000')[:{whole + 7}] END)"
    return text if kind.kind == "date" else value
