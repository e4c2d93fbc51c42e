"""JSON and JSON Lines files, unpacked as an API's items are, with the shape taken from the data."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from stagepost.contract.api import EndpointOptions
from stagepost.contract.model import SourceSpec, TableSpec
from stagepost.core.errors import StagepostError, StoppedError
from stagepost.core.names import FILE, LINE, REJECT, TEXT_OF_ROW
from stagepost.core.threads import ahead
from stagepost.sources.base import Ending, Read, Sink, SourceTable
from stagepost.sources.files.base import File
from stagepost.sources.files.text import Text
from stagepost.sources.unpack import document
from stagepost.sources.unpack.catalogue import BY_CONTENT, Catalogue
from stagepost.sources.unpack.keys import NO_KEY, shape_of_sample
from stagepost.sources.unpack.parser import Parser, only
from stagepost.sources.unpack.shape import Node
from stagepost.sources.unpack.unpacker import Unpacker

MAX_DOCUMENT_BYTES = 512 << 20
UNPACKED_AT_ONCE = 4 << 20
"""Bytes of JSON."""
_SAMPLE_ITEMS = 10_000
_ITEM = "item"


@dataclass(frozen=True)
class _Files:
    name: str
    files: tuple[File, ...]
    encoding: str | None
    options: EndpointOptions


def describe(paths: Sequence[Path], root: Path, name: str, spec: TableSpec, source: SourceSpec) -> SourceTable:
    files = tuple(File(path, path.relative_to(root).as_posix()) for path in paths)
    detail = _Files(name, files, spec.encoding, spec.over(source))
    with closing(Parser()) as parser:
        samples = (_well_formed(rows)[_ITEM].combine_chunks() for rows in _rows(detail, parser, [], _SAMPLE_ITEMS))
        sample = next((items for items in samples if len(items)), pa.array([], pa.string()))
    key = [spec.columns[name].from_ or name if name in spec.columns else name for name in spec.key]
    catalogue = shape_of_sample(name, sample, key, detail.options, sure=False)
    return _table(catalogue, spec.from_ or files[0].label, detail)


def read(table: SourceTable, request: Read, sink: Sink) -> Ending:
    detail: _Files = table.detail
    shape = (request.memory or {}).get("shape")
    catalogue = Catalogue(detail.name, Node.free(detail.options.max_depth), table.key, detail.options, shape)
    unpacker, label = Unpacker(catalogue), None
    notes: list[str] = []
    with closing(unpacker.parser), closing(Parser()) as parser:
        batches = _rows(detail, parser, notes, request.chunksize)
        # Repeats are counted within a file, so that a copy of a file adds nothing.
        for rows in ahead(batches if catalogue.by_content else _gathered(batches, request.chunksize)):
            if request.stop.is_set():
                raise StoppedError
            if label != (label := rows[FILE][0].as_py()):
                unpacker.occurrences.clear()
                sink.expect(None, label)
            _land(rows, unpacker, sink)
    catalogue.settle()
    grown = _table(catalogue, table.origin, detail)
    said = (*dict.fromkeys(notes), *unpacker.notes)
    return Ending(memory={"shape": catalogue.memory}, is_reshaped=catalogue.is_reshaped, table=grown, notes=said)


def _table(catalogue: Catalogue, origin: str, detail: _Files) -> SourceTable:
    notes = (NO_KEY,) if catalogue.items.key == BY_CONTENT else ()
    return replace(catalogue.source_table(origin), rejects_expected=True, notes=notes, detail=detail)


def _land(rows: pa.Table, unpacker: Unpacker, sink: Sink) -> None:
    good = _well_formed(rows)
    if len(good):
        items, children = unpacker.unpack(good[_ITEM].combine_chunks())
        sink.land(items.append_column(FILE, good[FILE]).append_column(LINE, good[LINE]), children)
    if len(good) < len(rows):
        malformed = rows.filter(rows[_ITEM].is_null()).drop_columns(_ITEM)
        sink.land(malformed.append_column(REJECT, pa.repeat("malformed_row", len(malformed))))


def _well_formed(rows: pa.Table) -> pa.Table:
    return rows.filter(rows[_ITEM].is_valid()) if rows[_ITEM].null_count else rows


def _gathered(batches: Iterator[pa.Table], chunksize: int) -> Iterator[pa.Table]:
    """Joins the rows of small files, since unpacking has a cost for each batch."""
    held: list[pa.Table] = []
    count = size = 0
    for rows in batches:
        if held and (size >= UNPACKED_AT_ONCE or count + len(rows) > chunksize):
            yield pa.concat_tables(held)
            held, count, size = [], 0, 0
        held.append(rows)
        count, size = count + len(rows), size + rows.nbytes
    if held:
        yield pa.concat_tables(held)


def _rows(detail: _Files, parser: Parser, notes: list[str], chunksize: int) -> Iterator[pa.Table]:
    """Items as compact text, with their file and line. One that is not JSON is null, and has TEXT_OF_ROW."""
    for file in detail.files:
        text = Text(file, detail.encoding)
        with _explained(file):
            tables = _document(text, detail, parser) if file.extension == ".json" else _lines(text, parser)
            for rows in tables:
                step = max(1, min(chunksize, len(rows) * UNPACKED_AT_ONCE // max(rows.nbytes, 1)))
                for start in range(0, len(rows), step):
                    part = rows.slice(start, step)
                    yield part.append_column(FILE, pa.repeat(file.label, len(part)))
        notes += text.notes


def _document(text: Text, detail: _Files, parser: Parser) -> Iterator[pa.Table]:
    """In a .json file, an item's LINE is its number in the list."""
    whole = bytearray()
    for block in text.decoded(UNPACKED_AT_ONCE):
        whole += block
        if len(whole) > MAX_DOCUMENT_BYTES:
            raise StagepostError(f"it is over {MAX_DOCUMENT_BYTES >> 20} MB, the limit. JSON Lines (.jsonl) has none")
    data = document.prepared(bytes(whole))
    del whole
    content = []
    if not data.lstrip().startswith(b"["):
        try:
            content = document.parse(data)
        except document.NotJsonError:
            if not _starts_with_a_line_of_json(data, parser):
                raise
            yield from _lines(text, parser)
            return
    named = detail.options.items
    keys = document.dotted(named, content) if named else document.find_items(content, detail.name)
    del content
    items, _ = document.split(parser, data, keys)
    if items is None:
        raise StagepostError(f"it has no list at {named}, which `items` names")
    yield pa.table({_ITEM: items, LINE: pa.arange(1, len(items) + 1), TEXT_OF_ROW: pa.nulls(len(items), pa.string())})


def _starts_with_a_line_of_json(data: bytes, parser: Parser) -> bool:
    """Many tools write JSON Lines to a file named .json."""
    line = pa.array([data.lstrip().partition(b"\n")[0].decode("utf-8")])
    return bool(parser.apply("json_valid(j)", line)[0].as_py())


def _lines(text: Text, parser: Parser) -> Iterator[pa.Table]:
    first = 1
    for block in text.blocks(UNPACKED_AT_ONCE):
        ending = "\n" if b"\n" in block else "\r"
        lines = pc.split_pattern(pa.array([block], pa.binary()).view(pa.string()), ending).flatten()
        lines = lines[:-1] if block.endswith(ending.encode("ascii")) else lines
        items = parser.apply("CASE WHEN json_valid(j) THEN json(j) END", _prepared_lines(block, lines))
        original = pa.nulls(len(items), pa.string())
        if items.null_count:
            original = only(pc.ascii_rtrim(lines, "\r"), items.is_null())
        rows = pa.table({_ITEM: items, LINE: pa.arange(first, first + len(lines)), TEXT_OF_ROW: original})
        yield rows.filter(pc.not_equal(pc.ascii_trim_whitespace(lines), "")) if items.null_count else rows
        first += len(lines)


def _prepared_lines(block: bytes, lines: pa.Array) -> pa.Array:
    """Few blocks need any care. Those go line by line, so that a line that is nested too deeply fails alone."""
    if _prepared_line(block) == block:
        return lines
    return pa.array(map(_prepared_line, lines.view(pa.binary()).to_pylist()), pa.binary()).view(pa.string())


def _prepared_line(line: bytes) -> bytes | None:
    try:
        return document.prepared(line)
    except StagepostError:
        return None


@contextmanager
def _explained(file: File) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, StagepostError) as error:
        if str(error).startswith(file.label):
            raise
        raise StagepostError(f"{file.label} can't be read: {str(error).rstrip('.')}.") from None
