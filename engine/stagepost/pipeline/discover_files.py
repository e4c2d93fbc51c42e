"""Drafts a contract from files, reading every row as a run would."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from threading import Event

from stagepost.contract.model import Contract, TableSpec
from stagepost.core.errors import StagepostError
from stagepost.core.names import REJECT, ROW, identifier, string
from stagepost.pipeline.design import design_table
from stagepost.pipeline.discover_draft import Draft, Entry, Keys, one_or_list
from stagepost.pipeline.discover_types import NOTHING, guess_types
from stagepost.sources.base import Read, SourceTable
from stagepost.sources.files import paths
from stagepost.sources.files.base import File
from stagepost.sources.files.source import FileSource
from stagepost.sources.registry import open_source
from stagepost.sources.unpack.catalogue import BY_CONTENT
from stagepost.sources.unpack.shape import snake_case, unclaimed
from stagepost.staging.access import read_store
from stagepost.staging.landing import Landing
from stagepost.staging.sqlfiles import column_list
from stagepost.staging.store import Store
from stagepost.staging.typed import define_typed
from stagepost.staging.workspace import Workspace

_KEY_WORDS = ("id", "uuid", "guid", "key", "code", "no", "nr", "number", "sku")
_LONGEST_KEY = 4
_NO_KEY = "so each new or changed row is added; set `key` to update rows"


def draft_files(contract: Contract) -> Draft:
    tables: Keys = {}
    problems = []
    with closing(open_source(contract)) as source, read_store(contract, or_empty=True) as store:
        assert isinstance(source, FileSource)
        folder = source.folder
        origins = [folder.only] if folder.only else [spec.from_ for spec in folder.tables(["*"], {}).values()]
        files = [folder.files("", origin)[0] for origin in origins]
        for stem, file, place in _places(source, files):
            name = unclaimed(snake_case(stem), set(tables))
            keys = {key: Entry(value) for key, value in place.items()}
            try:
                tables[name] = _table(source, store, name, file, TableSpec.model_validate(place), keys)
            except StagepostError as error:
                problems.append(str(error))
                tables[name] = Entry(keys | {"active": Entry(False, str(error))})
    if len(problems) == len(tables):
        raise StagepostError(problems[0])
    keep = Entry("keep", "columns that are not listed load too, as the file has them")
    return Draft(tables, defaults={"other_columns": keep}, notes=tuple(f"Left inactive: {one}" for one in problems))


def _places(source: FileSource, files: Sequence[File]) -> Iterator[tuple[str, File, dict[str, str]]]:
    """Each table's name, first file and keys. Files of one shape whose names differ in digits are one table."""
    series = defaultdict(list)
    for file in files:
        series[re.sub(r"\d[\d_ .-]*\d|\d", "*", glob.escape(file.label))].append(file)
    for pattern, members in series.items():
        if len(members) > 1 and source.folder.files("", pattern) == members:
            shapes = {_shape(source, file) for file in members}
            if len(shapes) == 1 and None not in shapes:
                yield _stem(pattern).replace("*", " ").strip(" _-") or "data", members[0], {"from": pattern}
                continue
        for file in members:
            sheets = _sheets(file) if file.extension in paths.WORKBOOKS and not _shape(source, file) else []
            for sheet in sheets:
                yield f"{_stem(file.label)} {sheet}", file, {"from": file.label, "sheet": sheet}
            if not sheets:
                yield _stem(file.label), file, {"from": file.label}


def _stem(label: str) -> str:
    return re.sub(r"(?i)\.\w+(\.gz)?$", "", label)


def _shape(source: FileSource, file: File) -> frozenset[str] | None:
    try:
        table = source.describe("table", TableSpec.model_validate({"from": file.label}))
    except StagepostError:
        return None
    return frozenset(column.name.casefold() for column in table.columns)


def _sheets(file: File) -> list[str]:
    """The visible sheets that hold something, where there are several."""
    import fastexcel

    from stagepost.sources.files.extent import check_extent

    try:
        check_extent(file)
        book = fastexcel.read_excel(file.seekable())
        sheets = [book.load_sheet(name, n_rows=1, dtypes="string") for name in book.sheet_names]
    except (StagepostError, OSError, fastexcel.FastExcelError):
        return []
    names = [sheet.name for sheet in sheets if sheet.width and sheet.visible == "visible"]
    return names if len(names) > 1 else []


def _table(source: FileSource, store: Store, name: str, file: File, spec: TableSpec, keys: Keys) -> Entry:
    table = source.describe(name, spec)
    if file.extension in paths.JSON:
        if table.key in ((), BY_CONTENT):
            return Entry(keys, f"no key found, {_NO_KEY}")
        return Entry(keys | {"key": Entry(one_or_list(table.key), "guess")})
    with Workspace(store, name) as work:
        names = tuple(column.name for column in table.columns)
        landing = Landing(work.scratch, spec.chunksize, store.memory // 8)
        source.read(table, Read(names, spec.chunksize, Event()), landing)
        types = landing.define(work, "landed", names)
        texts = [column for column in names if types[column] == "VARCHAR"] if table.as_typed_by_people else []
        columns = guess_types(work, texts, is_workbook=file.extension in paths.WORKBOOKS) if texts else {}
        # The reader refuses to be told about a name that the header has twice.
        columns = {
            column: entry
            for column, entry in columns.items()
            if f"{column}_2" not in names or _is_told(source, spec, column)
        }
        declared = {"columns": {column: entry.value for column, entry in columns.items()}, "other_columns": "keep"}
        define_typed(work, design_table(name, TableSpec.model_validate(declared), table), types, on_disk=True)
        key, reason = _key(work, name, table)
    rows = f"{landing.rows:,} {'row' if landing.rows == 1 else 'rows'}"
    if key:
        keys = keys | {"key": Entry(one_or_list(key), f"guess: never empty or repeated in {rows}")}
    keys = keys | ({"columns": Entry(columns, f"guesses from {rows}")} if columns else {})
    return Entry(keys, "" if key else f"{reason}, {_NO_KEY}")


def _is_told(source: FileSource, spec: TableSpec, column: str) -> bool:
    try:
        source.describe("table", spec.model_copy(update={"key": (column,)}))
    except StagepostError:
        return False
    return True


def _key(work: Workspace, name: str, table: SourceTable) -> tuple[tuple[str, ...], str]:
    """Only columns that are named as keys are: one that is unique by chance would make later rows replace others."""
    words = {column.name: snake_case(column.name) for column in table.columns}
    keyed = [column for column, word in words.items() if word.rpartition("_")[2] in _KEY_WORDS]
    own = [one for one in keyed if words[one] in ("id", "uuid", f"{name}_id", f"{name.removesuffix('s')}_id")]
    leading = tuple(words)[:_LONGEST_KEY]
    prefixes = [leading[:size] for size in range(1, len(leading) + 1) if set(leading[:size]) <= set(keyed)]
    candidates = [*((one,) for one in own), *prefixes]
    good = f"typed SEMI JOIN (FROM landed WHERE {REJECT} IS NULL) USING ({ROW})"
    nothing = ", ".join(map(string, NOTHING))
    for key in dict.fromkeys(candidates):
        filled = " AND ".join(f"upper({identifier(column)}::VARCHAR) NOT IN ({nothing})" for column in key)
        rows, keys = work.row(f"SELECT count(*), count(DISTINCT row({column_list(key)})) FILTER ({filled}) FROM {good}")
        if rows == keys > 0:
            return key, ""
    return (), f"{' + '.join(candidates[-1])} is repeated or empty in some rows" if candidates else "no key found"
