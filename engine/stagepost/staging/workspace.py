"""One table's own DuckDB connection while it is worked on. Its views and tables are seen by no other."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self
from uuid import uuid4

import pyarrow as pa

from stagepost.core.names import file_name, string
from stagepost.staging.sqlfiles import Statement, render
from stagepost.staging.state import Kind, State, StoredFile
from stagepost.staging.store import Store, checksum

STREAMED_BYTES = 4 << 20
STREAMED_ROWS = 32_768
"""A target starts on the first batch sooner, and the memory of one batch serves the next."""
PARQUET = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, DICTIONARY_SIZE_LIMIT 4096, WRITE_BLOOM_FILTER false"


class Workspace:
    def __init__(self, store: Store, name: str, statements: list[Statement] | None = None) -> None:
        self.store, self.name = store, name
        self.db = store.engine.cursor()
        self.scratch = store.scratch / uuid4().hex[:12]
        self.statements = [] if statements is None else statements

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()
        shutil.rmtree(self.scratch, ignore_errors=True)

    @property
    def row_groups(self) -> str:
        """The option of COPY that sizes them. Each thread holds a few at a time, so they follow the memory limit."""
        return f"ROW_GROUP_SIZE_BYTES '{min(24 << 20, self.store.memory // 56)}B'"

    def sql(self, file: str, /, **values: object) -> str:
        """A file of sql/, rendered, and noted for the run's record."""
        statement = render(file, **values)
        self.statements.append(statement)
        return statement.rendered

    def view(self, name: str, select: str) -> None:
        self.db.execute(f"CREATE OR REPLACE TEMP VIEW {name} WITH (defer_binding) AS\n{select}")

    def table(self, name: str, select: str) -> int:
        return int(self.row(f"CREATE OR REPLACE TEMP TABLE {name} AS\n{select}")[0])

    def insert(self, name: str, select: str) -> int:
        return int(self.row(f"INSERT INTO {name}\n{select}")[0])

    def row(self, sql: str) -> tuple[Any, ...]:
        row: tuple[Any, ...] = self.db.execute(sql).fetchall()[0]
        return row

    def count(self, select: str) -> int:
        return int(self.row(f"SELECT count(*) FROM (\n{select}\n)")[0])

    def types(self, relation: str) -> dict[str, str]:
        described = self.db.sql(f"FROM {relation}")
        spelled = (str(kind).replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ") for kind in described.types)
        return dict(zip(described.columns, spelled, strict=True))

    def set(self, **variables: object) -> None:
        self.db.execute(";".join(f"SET VARIABLE {name} = {value}" for name, value in variables.items()))

    def batches(self, select: str, row_bytes: int = 0) -> Iterator[pa.RecordBatch]:
        """Streams a query. Nothing else may run in this workspace until the last batch has been taken."""
        rows = max(1, min(STREAMED_ROWS, STREAMED_BYTES // max(row_bytes, 1)))
        with self.db.sql(select).to_arrow_reader(rows) as reader:
            yield from reader

    def batches_in_order(self, select: str, row_bytes: int) -> Iterator[pa.RecordBatch]:
        """A seeded sample of every row keeps the query on one thread. Several would shuffle the rows."""
        return self.batches(f"FROM (\n{select}\n) USING SAMPLE 100 PERCENT (system, 1)", row_bytes)

    def write(self, kind: Kind, select: str, table: str | None = None) -> StoredFile:
        """Writes a file into the store. It is no part of the table until a committed state lists it."""
        file = self.new_file(kind, table)
        (rows,) = self.row(
            f"COPY (\n{select}\n) TO {string(self.store.folder / file.path)} ({PARQUET}, {self.row_groups})"
        )
        return self.sealed(replace(file, rows=rows))

    @contextmanager
    def filling(
        self, file: StoredFile, repeating: list[str], searched: Sequence[str] = ()
    ) -> Iterator[Callable[[pa.RecordBatch], None]]:
        """Gives the function that adds a batch. `repeating` columns get a dictionary, and `searched` ones ranges."""
        writer = None

        def add(batch: pa.RecordBatch) -> None:
            nonlocal writer
            import pyarrow.parquet as pq

            writer = writer or pq.ParquetWriter(
                self.store.folder / file.path,
                batch.schema,
                compression="zstd",
                use_dictionary=repeating,
                write_statistics=list(searched),
                store_decimal_as_integer=True,
                store_schema=False,
            )
            writer.write_batch(batch)

        try:
            yield add
        finally:
            if writer:
                writer.close()

    def new_file(self, kind: Kind, table: str | None = None) -> StoredFile:
        relative = f"{file_name(self.name)}/{uuid4().hex[:8]}-{kind}-{uuid4().hex[:4]}.parquet"
        if self.store.is_copy:
            relative = (self.store.scratch / relative).as_posix()
        (self.store.folder / relative).parent.mkdir(parents=True, exist_ok=True)
        return StoredFile(table or self.name, kind, relative, rows=0, bytes=0, sha256="")

    def sealed(self, file: StoredFile) -> StoredFile:
        """A file that has been written, now safely on disk and with its size and checksum."""
        path = self.store.folder / file.path
        with path.open("r+b") as opened:
            os.fsync(opened.fileno())
        return replace(file, bytes=path.stat().st_size, sha256=checksum(path))

    def open(self, state: State) -> None:
        """Defines versions, ends, current_rows and sightings over a state's files."""
        relations = self.store.relations(state)
        self.view("versions", relations.versions(state.layout))
        self.view("ends", relations.ends())
        self.view("current_rows", self.sql("merge/current.sql", versions="versions", ends="ends"))
        if state.layout.sightings:
            self.view("sightings", relations.sightings())
