"""Reads PostgreSQL in one streamed statement, whatever the shape of the table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from stagepost.core.batches import BATCH_BYTES
from stagepost.core.schema import Column
from stagepost.databases.base import CatalogueTable
from stagepost.databases.postgresql import PostgreSQL
from stagepost.sources.base import Ending, Read, Sink, SourceTable, Split
from stagepost.sources.database.server import ServerSource, land

_CARRIED_AS_THEY_ARE = ("bool", "smallint", "int", "bigint", "float", "binary", "varchar")
_BYTES_FOR_EACH_ROW = 256


class PostgreSQLSource(ServerSource[PostgreSQL]):
    def connect(self) -> PostgreSQL:
        return PostgreSQL(self.address)

    def describe_query(self, database: PostgreSQL, query: str) -> tuple[Column, ...]:
        return database.result_columns(f"SELECT * FROM (\n{query}\n) AS source_query LIMIT 0")

    def comparable(self, database: PostgreSQL, column: Column, value: object) -> str:
        # A quoted value takes the type of the column that it is compared with.
        return database.literal(value if isinstance(value, bytes) else str(value))

    def expression(self, database: PostgreSQL, column: Column) -> str:
        name = database.quote(column.name)
        if column.type.kind in _CARRIED_AS_THEY_ARE:
            return name
        if column.type.kind == "timestamptz":
            return f"({name} AT TIME ZONE 'UTC')::text"
        return f"{name}::numeric::text" if column.native == "money" else f"{name}::text"

    def checksum(self, database: PostgreSQL, columns: Sequence[Column]) -> str:
        names = ", ".join(database.quote(column.name) for column in columns)
        return f'(hashtext(ROW({names})::text COLLATE "C")::bigint & 4294967295)'

    @contextmanager
    def split(self, table: SourceTable, request: Read, most: int) -> Iterator[Split]:
        """Every part reads the snapshot of a transaction that stays open here."""
        with self.pool.lend() as database:
            database.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            database.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            shares = self.shares(database, table, request, most)
            snapshot = database.rows("SELECT pg_export_snapshot()")[0][0] if shares else None
            yield self.in_shares(table, [replace(share, snapshot=snapshot) for share in shares])
            database.execute("COMMIT")

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        with self.pool.lend() as database:
            selection = self.selection(database, table, request)
            relation, condition = self.relation(database, table), self.condition(database, table, request)
            if isinstance(table.detail, CatalogueTable) and condition == "1 = 1":
                oid = f"{database.literal(relation)}::regclass"
                estimate = int(database.rows(f"SELECT reltuples FROM pg_class WHERE oid = {oid}")[0][0])
                sink.expect(estimate if estimate > 0 else None)
            sql = f"SELECT {', '.join(selection.values())} FROM {relation} WHERE {condition}"
            batch_bytes = min(BATCH_BYTES, request.chunksize * _BYTES_FOR_EACH_ROW)
            with database.stream(sql, batch_bytes, request.share and request.share.snapshot) as batches:
                for batch in batches:
                    land(pa.Table.from_batches([batch]), selection, request, sink)
        return Ending()
