"""The one publisher: brings a target's tables to a layout, and sends them the batches that they lack."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from stagepost.core.errors import StagepostError
from stagepost.core.names import CURRENT
from stagepost.core.schema import Layout, find_column
from stagepost.databases.base import CatalogueTable, Database, TableName
from stagepost.staging.delta import Change, ChangeSet
from stagepost.staging.slices import in_slices
from stagepost.targets.base import Target
from stagepost.targets.fit import fit_existing, fit_new
from stagepost.targets.ledger import RESERVED, Ledger, Marker
from stagepost.targets.placement import Delivery, Placement, Step


@dataclass(frozen=True)
class Owner:
    contract: str
    store_id: str
    sample: bool


@dataclass(frozen=True)
class Found:
    """What a target has under a table's name."""

    marker: Marker | None
    table: CatalogueTable | None
    has_rows: bool

    @property
    def ours(self) -> bool:
        return self.table is None or bool(self.marker and self.marker.ours)


class Publisher:
    def __init__(self, target: Target[Any], ledger: Ledger, owner: Owner) -> None:
        self.target, self.ledger, self.owner = target, ledger, owner

    def look(self, name: str) -> Found:
        if name.lower() in RESERVED:
            raise StagepostError(f"'{name}' is the name of a bookkeeping table. Give the table another, with `from`.")
        with self.target.pool.lend() as database:
            table = database.describe(self.target.table(name))
            has_rows = bool(table) and self._has_rows(database, table)
            return Found(self.ledger.marker(database, name), table, has_rows)

    def place(self, layouts: Sequence[Layout], found: Found) -> tuple[Placement, ...]:
        if found.ours:
            return tuple(
                fit_new(self.target, one, has_children=one is layouts[0] and len(layouts) > 1) for one in layouts
            )
        with self.target.pool.lend() as database:
            existing = self.target.describe(database, layouts)
        return tuple(
            fit_existing(self.target, one, existing[one.name]) if one.name in existing else fit_new(self.target, one)
            for one in layouts
        )

    def statements(self, layouts: Sequence[Layout]) -> list[str]:
        """The DDL for a target that has none of the tables."""
        placements = self.place(layouts, Found(None, None, False))
        return [sql for one in placements for sql in (*self.target.create_table(one), *self.target.create_indexes(one))]

    def deploy(
        self, placements: Sequence[Placement], found: Found, *, with_indexes: bool = False, check: bool = False
    ) -> Marker:
        """Creates and widens tables. The marker is written first, so a table that we create is always known as ours.

        `check` looks for missing columns and child tables even where the marker says that all is in place.
        """
        layouts = tuple(placement.layout for placement in placements)
        owner, before = self.owner, found.marker
        with self.target.pool.lend() as database:
            in_place = before and found.table and before.layouts == layouts and (before.indexed or not with_indexes)
            if before and in_place and not check:
                return before
            if before and not found.has_rows and self._starts_afresh(database, before, layouts):
                self._drop(database, before)
                found = replace(found, table=None)
            existing = self.target.describe(database, layouts)
            self._refuse_foreign_children(database, placements[1:], existing, before)
            marker = before or Marker(layouts[0].name, owner.contract, owner.store_id, (), found.ours, owner.sample)
            if not found.table:
                marker = replace(marker, ours=True, batch_id="", stamp=None, rows=0, indexed=False)
            if marker != before:
                with self.target.transaction(database):
                    self.ledger.swap_marker(database, before, marker)
            indexed = marker.indexed or with_indexes
            self.target.define(database, self._definitions(placements, existing, marker, indexed))
            deployed = replace(marker, layouts=layouts, indexed=indexed)
            with self.target.transaction(database):
                self.ledger.swap_marker(database, marker, deployed)
                self.ledger.map_names(database, layouts)
            return deployed

    def publish(
        self,
        placements: Sequence[Placement],
        marker: Marker,
        changes: ChangeSet,
        record: Callable[[Database], None] = lambda database: None,
        advance: Callable[[int], None] = lambda rows: None,
        *,
        remakes: bool = False,
    ) -> Marker:
        """`remakes` stands in for `deploy`, where `can_remake` allows it."""
        state, root = changes.state, placements[0]
        # A table of the user's may lack an index on the key, and would then be scanned for each slice.
        changes = in_slices(changes) if self.target.wants_slices and root.ours else changes
        # It may also number its rows, or need a row to follow the one that it references.
        changes = replace(changes, keeps_order=not root.ours)
        by_name = {placement.layout.name: placement for placement in placements}
        steps = (_step(by_name[change.layout.name], change, changes, advance) for change in changes.changes)
        with self.target.pool.lend() as database:
            held = self._count(database, root.table) if changes.replaces else marker.rows
            # Rows that others added to a table which is only ever appended to can stay where they are.
            adds_only = changes.replaces and not marker.rows and not root.layout.key and root.layout.load == "append"
            if held > marker.rows and not adds_only:
                raise foreign_rows(root.layout.name)
            after = replace(marker, batch_id=state.batch_id, stamp=state.stamp, rows=changes.target_rows, indexed=True)
            after = replace(after, identity=state.identity, layouts=state.layouts if remakes else marker.layouts)

            def bookkeeping() -> None:
                if remakes:
                    self.ledger.map_names(database, state.layouts)
                record(database)

            delivery = Delivery(
                tuple(placements),
                tuple(step for step in steps if step.action != "update" or step.values),
                replaces=remakes or (changes.replaces and not adds_only),
                is_new=remakes or (root.ours and not marker.indexed and not held),
                claim=lambda: self.ledger.swap_marker(database, marker, after),
                record=bookkeeping,
                remakes=remakes,
            )
            self.target.deliver(database, delivery)
        return after

    def can_remake(self, placements: Sequence[Placement], found: Found, rows: int) -> bool:
        if not (found.table and found.marker and len(found.marker.layouts) == len(placements) == 1):
            return False
        with self.target.pool.lend() as database:
            return self.target.can_remake(database, placements[0], rows)

    def refuse_foreign_rows(self, found: Found) -> None:
        if found.table and found.marker:
            with self.target.pool.lend() as database:
                if self._count(database, found.table.name) > found.marker.rows:
                    raise foreign_rows(found.marker.table)

    def take_over(self, marker: Marker) -> Marker:
        """Makes this store the table's owner. The store that it displaces stops when it next runs."""
        displaced = tuple(id for id in dict.fromkeys((*marker.displaced, marker.store_id)) if id != self.owner.store_id)
        ours = replace(marker, store_id=self.owner.store_id, contract=self.owner.contract, displaced=displaced)
        self.set_marker(marker, ours)
        return ours

    def set_marker(self, before: Marker | None, after: Marker) -> None:
        with self.target.pool.lend() as database, self.target.transaction(database):
            self.ledger.swap_marker(database, before, after)

    def discard_samples(self) -> list[str]:
        """Removes the contract's tables that hold sample rows."""
        with self.target.pool.lend() as database:
            samples = [one for one in self.ledger.markers(database, contract=self.owner.contract) if one.sample]
            # A table goes before those that it references.
            names = {marker.table for marker in samples}
            while samples:
                needed = _referenced(samples)
                marker = next((one for one in samples if one.table not in needed), samples[0])
                self._drop(database, marker)
                with self.target.transaction(database):
                    self.ledger.forget(database, marker)
                samples.remove(marker)
        return sorted(names)

    def _starts_afresh(self, database: Database, marker: Marker, layouts: tuple[Layout, ...]) -> bool:
        """An empty table of ours is made again rather than altered, since even its key may have changed."""
        if not marker.ours or (marker.rows and marker.batch_id) or marker.layouts == layouts:
            return False
        same_key = [layout.key for layout in marker.layouts[:1]] == [layouts[0].key]
        return not (same_key and marker.table in _referenced(self.ledger.markers(database, contract=marker.contract)))

    def _definitions(
        self, placements: Sequence[Placement], existing: dict[str, CatalogueTable], marker: Marker, indexed: bool
    ) -> list[str]:
        before = {layout.name: layout for layout in marker.layouts}
        statements = []
        for placement in (one for one in placements if one.ours):
            table, earlier = existing.get(placement.layout.name), before.get(placement.layout.name)
            if table is None:
                statements += self.target.create_table(placement)
            else:
                statements += self._alterations(placement, table, earlier)
            if indexed and (table is None or not marker.indexed):
                statements += self.target.create_indexes(placement)
        return statements

    def _alterations(self, placement: Placement, table: CatalogueTable, earlier: Layout | None) -> list[str]:
        added = [placed for placed in placement.columns if not find_column(table.columns, placed.name)]
        statements = [sql for placed in added for sql in self.target.add_column(placement, placed)]
        if earlier is None or earlier == placement.layout:
            return statements
        was = {placed.name: placed.held for placed in fit_new(self.target, earlier).columns}
        changed = [
            placed
            for placed in placement.columns
            if (old := was.get(placed.name))
            and (old.native != placed.held.native or old.required > placed.held.required)
        ]
        return statements + (self.target.alter_columns(placement, changed, table) if changed else [])

    def _refuse_foreign_children(
        self,
        database: Database,
        children: Sequence[Placement],
        existing: dict[str, CatalogueTable],
        marker: Marker | None,
    ) -> None:
        known = {layout.name for layout in marker.layouts} if marker else set()
        for name in (child.layout.name for child in children):
            if name in existing and name not in known and self._has_rows(database, existing[name]):
                raise foreign_rows(name)

    def _drop(self, database: Database, marker: Marker) -> None:
        tables = self.target.describe(database, marker.layouts)
        verb = "DROP TABLE" if marker.ours else "DELETE FROM"
        self.target.define(
            database, [f"{verb} {database.qualified(table.name)}" for table in reversed(tables.values())]
        )

    @staticmethod
    def _has_rows(database: Database, table: CatalogueTable) -> bool:
        found = database.rows(
            f"SELECT CASE WHEN EXISTS (SELECT 1 FROM {database.qualified(table.name)}) THEN 1 ELSE 0 END"
        )
        return bool(found[0][0])

    @staticmethod
    def _count(database: Database, table: TableName) -> int:
        return int(database.rows(f"SELECT COUNT(*) FROM {database.qualified(table)}")[0][0])


def _referenced(markers: Sequence[Marker]) -> set[str]:
    """The tables to which another of these has a foreign key."""
    links = ((one.table, link.table) for one in markers for root in one.layouts[:1] for link in root.references)
    return {to for table, to in links if to != table}


def foreign_rows(table: str) -> StagepostError:
    return StagepostError(
        f"The target's {table} holds rows that Stagepost did not write, so it is left alone. "
        "Take them over with `stagepost deploy --adopt`, or load into a table of another name."
    )


def _step(placement: Placement, change: Change, changes: ChangeSet, advance: Callable[[int], None]) -> Step:
    def read(expressions: list[str]) -> Iterator[pa.RecordBatch]:
        for batch in changes.read(change, expressions):
            yield batch
            advance(batch.num_rows)

    versioned = change.action == "update" and change.layout.load == "incremental"
    values, match = placement.pick(change.values), placement.pick(change.match)
    current = placement.placed(CURRENT) if versioned else None
    row_bytes = change.row_bytes or changes.state.row_bytes
    constant = placement.pick(change.constant)
    return Step(placement, change.action, values, match, current, change.affects, read, row_bytes, constant)
