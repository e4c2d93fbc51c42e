"""Lands a source's batches: in memory while they fit one chunk, and as Parquet from then on."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from uuid import uuid4

import pyarrow as pa

from stagepost.core.batches import BATCH_BYTES, BATCH_ROWS
from stagepost.core.names import FILE, LINE, MARK, REJECT, ROW, TEXT_OF_ROW, identifier
from stagepost.staging.relations import no_rows, read_parquet
from stagepost.staging.workspace import Workspace

_CARRIED = {ROW: "BIGINT", FILE: "VARCHAR", LINE: "BIGINT", REJECT: "VARCHAR", TEXT_OF_ROW: "VARCHAR", MARK: "BIGINT"}


@dataclass
class _Spool:
    held: list[pa.Table] = field(default_factory=list)
    files: list[tuple[pa.Schema, Path, int]] = field(default_factory=list)
    """Each with the number to add to its ROW."""
    row_bytes: int = 0

    def hold(self, rows: pa.Table) -> int:
        """Gives their size."""
        size = rows.nbytes
        self.held.append(rows)
        self.row_bytes = max(self.row_bytes, size // max(rows.num_rows, 1))
        return int(size)


@dataclass(frozen=True)
class Landed:
    """What a landing has put on disk."""

    rows: int
    spools: Mapping[str | None, _Spool]


class Landing:
    """A sources.base.Sink. It numbers the rows in ROW; a child row carries the number of its item."""

    def __init__(
        self,
        scratch: Path,
        chunksize: int,
        max_bytes: int,
        advance: Callable[[int], None] = lambda rows: None,
        expect: Callable[[int | None, str], None] = lambda total, detail: None,
    ) -> None:
        self.scratch, self.chunksize, self.max_bytes = scratch, chunksize, max_bytes
        self.advance, self._expect = advance, expect
        self.rows = 0
        self.spools: dict[str | None, _Spool] = defaultdict(_Spool)
        self._held_rows = self._held_bytes = 0
        self._lock = Lock()

    @property
    def row_bytes(self) -> int:
        return self.spools[None].row_bytes

    def expect(self, total: int | None, detail: str = "") -> None:
        self._expect(total, detail)

    def land(self, rows: pa.Table, children: Mapping[str, pa.Table] | None = None) -> None:
        count = rows.num_rows
        if not count:
            return
        with self._lock:
            first, self.rows = self.rows, self.rows + count
            numbered = rows if ROW in rows.schema.names else rows.append_column(ROW, pa.arange(first, first + count))
            size = self.spools[None].hold(numbered)
            for name, child in (children or {}).items():
                import pyarrow.compute as pc

                items = pc.add(child[ROW].cast(pa.int64()), first)
                size += self.spools[name].hold(child.drop_columns(ROW).append_column(ROW, items))
            self._held_rows, self._held_bytes = self._held_rows + count, self._held_bytes + size
            overflow = self._take() if self._held_rows > self.chunksize or self._held_bytes > self.max_bytes else {}
        self._write(overflow)
        self.advance(count)

    def spill(self) -> None:
        """Puts every row on disk."""
        with self._lock:
            held = self._take()
        self._write(held)

    def hand_over(self) -> Landed:
        self.spill()
        return Landed(self.rows, dict(self.spools))

    def adopt(self, landed: Landed) -> None:
        """Takes another landing's files as they are. Their rows count on from the last one here."""
        with self._lock:
            for name, spool in landed.spools.items():
                own = self.spools[name]
                own.files += [(schema, path, first + self.rows) for schema, path, first in spool.files]
                own.row_bytes = max(own.row_bytes, spool.row_bytes)
            self.rows += landed.rows

    def define(self, work: Workspace, view: str, columns: Iterable[str], child: str | None = None) -> dict[str, str]:
        """Defines a view of all that has landed, and gives its columns' types: "NULL" for one that holds nothing."""
        spool = self.spools[child]
        parts = []
        for rows in _merged(spool.held):
            parts.append(f"batches_{uuid4().hex[:12]}")
            work.db.register(parts[-1], rows)
        by_schema = defaultdict(list)
        for schema, path, first in spool.files:
            by_schema[schema, first].append(path)
        parts += [_renumbered(read_parquet(paths), first) for (_, first), paths in by_schema.items()]
        found = [work.types(part) for part in parts]
        names = dict.fromkeys([*columns, *(name for types in found for name in types)])
        common = {name: _common({types[name] for types in found if name in types}) for name in names} | _CARRIED
        declared = {name: "VARCHAR" if kind == "NULL" else kind for name, kind in common.items()}
        selects = [
            f"SELECT {', '.join(_as(name, types.get(name), kind) for name, kind in declared.items())} FROM {part}"
            for part, types in zip(parts, found, strict=True)
        ]
        work.view(view, " UNION ALL ".join(selects) or no_rows(declared))
        return {name: kind for name, kind in common.items() if name not in _CARRIED}

    def _take(self) -> dict[str | None, list[pa.Table]]:
        taken = {name: spool.held for name, spool in self.spools.items() if spool.held}
        for spool in self.spools.values():
            spool.held = []
        self._held_rows = self._held_bytes = 0
        self.max_bytes = min(self.max_bytes, BATCH_BYTES * (4 if len(self.spools) > 1 else 1) // 2)
        return taken

    def _write(self, tables: Mapping[str | None, list[pa.Table]]) -> None:
        for name, held in tables.items():
            import pyarrow.parquet as pq

            self.scratch.mkdir(parents=True, exist_ok=True)
            for rows in _merged(held):
                path = self.scratch / f"{uuid4().hex[:12]}.parquet"
                group = max(1, min(BATCH_ROWS, BATCH_BYTES * rows.num_rows // max(rows.nbytes, 1)))
                pq.write_table(rows, path, group, compression="snappy", use_dictionary=False, write_statistics=[ROW])
                self.spools[name].files.append((rows.schema, path, 0))


def _renumbered(relation: str, first: int) -> str:
    return f"(SELECT * REPLACE ({ROW} + {first} AS {ROW}) FROM {relation})" if first else relation


def _merged(tables: list[pa.Table]) -> list[pa.Table]:
    """Joins the batches into as few tables as their types allow, without columns that have no type."""
    types = defaultdict(set)
    for schema in {table.schema for table in tables}:
        for column in schema:
            if column.type != pa.null():
                types[column.name].add(column.type)
    mixed = [name for name, found in types.items() if len(found) > 1]
    groups = defaultdict(list)
    for table in tables:
        groups[tuple(table.field(name).type if name in table.schema.names else None for name in mixed)].append(table)
    joined = (pa.concat_tables(group, promote_options="default") for group in groups.values())
    return [table.select([column.name for column in table.schema if column.type != pa.null()]) for table in joined]


def _common(types: set[str]) -> str:
    """Text holds a value of any type exactly, except bytes."""
    if len(types) <= 1:
        return next(iter(types), "NULL")
    return "BLOB" if "BLOB" in types else "VARCHAR"


def _as(name: str, has: str | None, wanted: str) -> str:
    column = identifier(name)
    if has == wanted:
        return column
    if has and wanted == "BLOB":
        return f"encode(CAST({column} AS VARCHAR)) AS {column}"
    return f"CAST({column if has else 'NULL'} AS {wanted}) AS {column}"
