"""Finds the files that a table reads, and the tables that `include` finds."""

import glob
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from stagepost.contract.model import TableSpec
from stagepost.core.errors import StagepostError
from stagepost.core.names import suggestion
from stagepost.sources.files.base import File

DELIMITED = (".csv", ".tsv", ".tab", ".psv")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
JSON = (".json", ".jsonl", ".ndjson")
KNOWN = (*DELIMITED, *WORKBOOKS, *PARQUET, *JSON)
_OFFICE_LOCK = "~$"


@dataclass(frozen=True)
class Folder:
    root: Path
    exclude: tuple[str, ...] = ()
    generated: tuple[Path, ...] = ()
    """Folders that runs write to. No wildcard reaches into them, or a run would read the rejects of the last."""
    only: str | None = None
    """The file's name, where the source's `path` is one file."""

    def files(self, name: str, origin: str | None) -> list[File]:
        """The table's files in natural order, so that week2 comes before week10. There is at least one."""
        if not self.root.is_dir():
            raise StagepostError(f"There is no folder or file {self.root}. Check the source's `path`.")
        origin = origin or self.only
        if origin:
            found = self._matching(origin.replace("\\", "/"))
        else:
            found = [file for file in self._matching(f"{glob.escape(name)}.*") if _holds_table(file, name)]
        if not found:
            sought = origin or f"{name}.csv"
            advice = suggestion(sought, (path.name for path in self.root.iterdir())) or " Check `from`."
            raise StagepostError(f"No file in {self.root} matches '{sought}'.{advice}")
        if not origin and len(found) > 1:
            raise StagepostError(f"{found[0].label} and {found[1].label} could both be {name}. Name one in `from`.")
        return found

    def tables(self, include: Iterable[str], listed: Mapping[str, TableSpec]) -> dict[str, TableSpec]:
        """The listed tables, and one for each included file that none of them reads."""
        taken = {file.label for spec in listed.values() if spec.from_ for file in self._matching(spec.from_)}
        found = {file.label: file for pattern in include for file in self._included(pattern)}
        if not found and not listed:
            raise StagepostError(
                f"No CSV, Excel, Parquet or JSON file in {self.root} matches {', '.join(include)}. "
                "Subfolders are searched only where a pattern names them."
            )
        free = [file for label, file in found.items() if label not in taken]
        uses = Counter(_stem(file).casefold() for file in free)
        tables = dict(listed)
        names = {name.casefold(): name for name in listed}
        for file in free:
            name = _stem(file)
            entry = names.get(name.casefold())
            if uses[name.casefold()] > 1 or (entry and tables[entry].from_):
                name, entry = re.sub(r"[./]", "_", file.label), None
            if not entry and name in tables:
                raise StagepostError(f"{file.label} would be a second table {name}. List it under `tables`.")
            spec = tables[entry] if entry else TableSpec.model_construct()
            tables[entry or name] = spec.model_copy(update={"from_": file.label})
        return tables

    def _included(self, pattern: str) -> list[File]:
        """A pattern with no extension stands for any known one. Other files are read only by naming theirs."""
        if PurePosixPath(pattern).suffix not in ("", ".*"):
            return self._matching(pattern)
        return [file for file in self._matching(pattern) + self._matching(f"{pattern}.*") if file.extension in KNOWN]

    def _matching(self, pattern: str) -> list[File]:
        if not glob.has_magic(pattern.replace("[", "")) and (self.root / pattern).is_file():
            return [self._file(pattern)]
        names = glob.glob(_in_any_case(pattern), root_dir=self.root, recursive=True)  # noqa: PTH207  skips dot-files
        files = [file for file in map(self._file, names) if file.path.is_file() and self._wanted(file)]
        return sorted(files, key=_natural_order)

    def _file(self, name: str) -> File:
        path = self.root / name
        return File(path, (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix())

    def _wanted(self, file: File) -> bool:
        names = (file.label.casefold(), file.path.name.casefold(), _stem(file).casefold())
        return not (
            file.path.name.startswith(_OFFICE_LOCK)
            or any(fnmatchcase(name, pattern.casefold()) for pattern in self.exclude for name in names)
            or any(file.path.is_relative_to(folder) for folder in self.generated)
        )


def _stem(file: File) -> str:
    return (file.path.with_suffix("") if file.zipped else file.path).stem


def _holds_table(file: File, name: str) -> bool:
    return _stem(file).casefold() == name.casefold() and file.extension in KNOWN


def _in_any_case(pattern: str) -> str:
    """The pattern with its file name matching in any case, so that every system finds the same files."""
    folder, slash, name = pattern.rpartition("/")
    either = re.sub(r"\[[^\]]+\]|([A-Za-z])", lambda it: f"[{it[1]}{it[1].swapcase()}]" if it[1] else it[0], name)
    return folder + slash + either


def _natural_order(file: File) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", file.label.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], file.label
