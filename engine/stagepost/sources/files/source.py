"""A folder of files as a source: one table for each file or glob."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from stagepost.contract.model import Contract, TableSpec
from stagepost.core.errors import ContractError, StagepostError, StoppedError
from stagepost.core.names import FILE, INTERNAL, suggestion
from stagepost.core.schema import Column
from stagepost.core.types import TEXT
from stagepost.sources.base import Ending, Read, Sink, Source, SourceTable, Split
from stagepost.sources.files import paths
from stagepost.sources.files.base import BLOCK_BYTES, ZERO, File, Reader
from stagepost.sources.files.copies import identify
from stagepost.sources.files.delimited import DelimitedReader
from stagepost.sources.files.header import Naming

MAX_NOTES = 5


@dataclass(frozen=True)
class _Files:
    readers: tuple[Reader, ...]
    stamps: tuple[str, ...]
    skips_copies: bool


class FileSource(Source):
    def __init__(self, contract: Contract) -> None:
        self.spec = contract.spec.source
        project = contract.project.resolve()
        place = (project / Path(self.spec.path or ".").expanduser()).resolve()
        root, only = (place.parent, place.name) if place.is_file() else (place, None)
        generated = tuple(path for name in ("output", "staging") if not root.is_relative_to(path := project / name))
        self.folder = paths.Folder(root, self.spec.exclude, generated, only)
        self.identity = "files:" + (root.relative_to(project) if root.is_relative_to(project) else root).as_posix()

    def find_tables(self, listed: Mapping[str, TableSpec]) -> dict[str, TableSpec]:
        return self.folder.tables(self.spec.include, listed) if self.spec.include else dict(listed)

    def describe(self, name: str, spec: TableSpec) -> SourceTable:
        if spec.query:
            raise ContractError(f"{name}: a file is read with `from`, not `query`. A model can select from it.")
        files = self.folder.files(name, spec.from_)
        if _are_json(files):
            from stagepost.sources.files import json_files

            return json_files.describe([file.path for file in files], self.folder.root, name, spec, self.spec)
        naming = Naming(spec)
        stamps = tuple(map(_stamp, files))
        readers = tuple(_open(file, spec, naming) for file in files)
        columns = _all_columns(readers)
        return SourceTable(
            origin=spec.from_ or files[0].label,
            columns=columns,
            default_load="upsert",
            keyless_load="append",
            as_typed_by_people=any(reader.as_typed_by_people for reader in readers),
            rejects_expected=True,
            notes=_few(_lacking(readers, columns)),
            detail=_Files(readers, stamps, skips_copies=not spec.key and spec.load in (None, "append")),
        )

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        with self.split(table, request, 1) as whole:
            ending = whole.join([part(request, sink) for part in whole.parts])
        assert ending
        return ending

    @contextmanager
    def split(self, table: SourceTable, request: Read, most: int) -> Iterator[Split]:
        if not isinstance(table.detail, _Files):
            from stagepost.sources.files import json_files

            # Each file may add to the shape that the next is unpacked by, so they stay together.
            yield Split([partial(json_files.read, table)])
            return
        readers = table.detail.readers
        names = {reader.file.label: reader.file.label for reader in readers}
        memory, notes = None, []
        if table.detail.skips_copies:
            with _explained(table.origin):
                known = identify([reader.file for reader in readers], request.memory)
            names, memory, notes = known.names, known.memory, list(known.notes)

        def join(endings: Sequence[Ending]) -> Ending:
            said = [*notes, *dict.fromkeys(note for ending in endings for note in ending.notes)]
            return Ending(memory=memory, notes=_few(said), counters={"files": len(names)} if len(readers) > 1 else {})

        step = -(-len(readers) // most)
        shares = (slice(start, start + step) for start in range(0, len(readers), step))
        groups = (replace(table.detail, readers=readers[share], stamps=table.detail.stamps[share]) for share in shares)
        yield Split([partial(_read, files, names) for files in groups], join)


def _read(files: _Files, names: Mapping[str, str], request: Read, sink: Sink) -> Ending:
    _land(_gathered(_rows(files, names, request, sink), request.chunksize), sink)
    return Ending(notes=tuple(note for reader in files.readers for note in reader.notes))


def _are_json(files: Sequence[File]) -> bool:
    by_kind = {file.extension in paths.JSON: file.label for file in files}
    if len(by_kind) > 1:
        raise StagepostError(f"{by_kind[True]} is JSON and {by_kind[False]} is not. Narrow `from` to one kind.")
    return True in by_kind


@contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        raise StagepostError(f"{label} can't be read: {str(error).rstrip('.')}. Check that it is whole.") from error


def _stamp(file: File) -> str:
    with _explained(file.label):
        facts = file.path.stat()
    return f"{file.label} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"


def _open(file: File, spec: TableSpec, naming: Naming) -> Reader:
    with _explained(file.label):
        reader = _reader(file, spec, naming)
    names = [column.name for column in reader.columns]
    found = set(map(str.casefold, names))
    lacking = [name for name in naming.wanted if name.casefold() not in found]
    fatal = [name for name in lacking if name in naming.needed or len(lacking) == len(naming.wanted)]
    if fatal:
        shown = ", ".join(repr(name[:60]) for name in names[:12]) + ", ..." * (len(names) > 12)
        advice = suggestion(fatal[0], set(names) - set(naming.wanted))
        raise StagepostError(
            f"{file.label} has no column '{fatal[0]}'. It has {shown}.{advice} Give the column's name in the file as "
            "its `from`, or set `header_row` or `delimiter` if the header was misread."
        )
    return reader


def _reader(file: File, spec: TableSpec, naming: Naming) -> Reader:
    if file.extension in paths.WORKBOOKS:
        from stagepost.sources.files.workbook import WorkbookReader

        return WorkbookReader(file, spec, naming)
    if file.extension in paths.PARQUET:
        from stagepost.sources.files.parquet import ParquetReader

        return ParquetReader(file, naming)
    return DelimitedReader(file, spec, naming)


def _all_columns(readers: Iterable[Reader]) -> tuple[Column, ...]:
    """Every file's columns, each with a type that holds its values in all of them."""
    columns: dict[str, Column] = {}
    for reader in readers:
        for column in reader.columns:
            known = columns.setdefault(column.name, column)
            if not known.type.holds(column.type):
                columns[column.name] = column if column.type.holds(known.type) else Column(column.name, TEXT)
    return tuple(columns.values())


def _lacking(readers: Iterable[Reader], columns: Sequence[Column]) -> list[str]:
    notes = []
    for reader in readers:
        own = {column.name for column in reader.columns}
        if absent := [column.name for column in columns if column.name not in own]:
            notes.append(f"{reader.file.label} lacks {', '.join(absent)}, which other files have.")
    return notes


def _few(notes: Sequence[str]) -> tuple[str, ...]:
    more = len(notes) - MAX_NOTES
    return (*notes[:MAX_NOTES], f"There are {more:,} more notes on files.") if more > 0 else tuple(notes)


def _rows(files: _Files, names: Mapping[str, str], request: Read, sink: Sink) -> Iterator[pa.Table]:
    wanted = set(request.columns)
    for reader, stamp in zip(files.readers, files.stamps, strict=True):
        label = reader.file.label
        if label not in names:
            continue
        sink.expect(None, label)
        with _explained(label):
            for rows in reader.batches(request.columns, request.chunksize):
                if request.stop.is_set():
                    raise StoppedError
                kept = rows.select([name for name in rows.column_names if name in wanted or name.startswith(INTERNAL)])
                name = pa.DictionaryArray.from_arrays(pa.repeat(ZERO, len(rows)), pa.array([names[label]], pa.string()))
                yield kept.append_column(FILE, name)
        if _stamp(reader.file) != stamp:
            raise StagepostError(f"{label} changed while it was being read. Run again once it is complete.")


def _gathered(batches: Iterable[pa.Table], chunksize: int) -> Iterator[pa.Table]:
    """The same rows, with small files joined and nothing longer than the chunk size."""
    held: list[pa.Table] = []
    rows = size = 0
    types: dict[str, pa.DataType] = {}
    for batch in batches:
        for start in range(0, batch.num_rows, chunksize):
            part = batch.slice(start, chunksize)
            fits = all(types.get(field.name, field.type) == field.type for field in part.schema)
            if held and (not fits or rows + part.num_rows > chunksize or size >= BLOCK_BYTES):
                yield _joined(held)
                held, rows, size, types = [], 0, 0, {}
            held.append(part)
            types |= zip(part.schema.names, part.schema.types, strict=True)
            rows, size = rows + part.num_rows, size + part.get_total_buffer_size()
    if held:
        yield _joined(held)


def _joined(parts: Sequence[pa.Table]) -> pa.Table:
    rows = pa.concat_tables(parts, promote_options="default")
    return rows.combine_chunks() if len(parts) > 2 else rows


def _land(batches: Iterable[pa.Table], sink: Sink) -> None:
    """Lands each batch while the next is read."""
    with ThreadPoolExecutor(1) as writer:
        landing: Future[None] | None = None
        for rows in batches:
            if landing:
                landing.result()
            landing = writer.submit(sink.land, rows)
        if landing:
            landing.result()
