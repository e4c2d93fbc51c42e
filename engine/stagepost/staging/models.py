"""The files in sql/models and sql/analysis: a header comment, then one SELECT."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar
from uuid import uuid4

from pydantic import Field

from stagepost.contract.base import Names, Section
from stagepost.contract.load import parse_section
from stagepost.contract.model import ColumnSpec, Contract, RowCount, TableSpec
from stagepost.core.errors import ContractError
from stagepost.core.names import digest, suggestion
from stagepost.staging.state import from_json, to_json

# Part of each cached finding's key. Raise it when models_sql.py would find something else in the same text.
_FINDINGS_FORMAT = 1
_COMMENT = re.compile(r"\s*(?:--([^\n]*)|/\*(.*?)\*/)", re.DOTALL)


class QueryHeader(Section):
    dialect: Literal["duckdb", "tsql", "mysql"] = Field("duckdb", description="The SQL that the file is written in.")


class ModelHeader(QueryHeader):
    key: Names = Field((), description="The columns that identify a row.")
    columns: dict[str, ColumnSpec] = Field({}, description="Types and rules for some of its columns.")
    rules: dict[str, str] = Field({}, description="A name, and the DuckDB condition that a good row meets.")
    max_rejected: RowCount | None = Field(None, description="The most rejects before nothing is published.")
    publish: bool = Field(True, description="False keeps the model in the staging area.")
    optional: bool = Field(False, description="True leaves the model out where the contract lacks one of its tables.")

    @property
    def spec(self) -> TableSpec:
        shared = {key: getattr(self, key) for key in self.model_fields_set if key in TableSpec.model_fields}
        return TableSpec.model_construct(load="truncate", other_columns="keep", **shared)


H = TypeVar("H", bound=QueryHeader)


@dataclass(frozen=True)
class Select:
    """What parsing finds in a file."""

    sql: str
    """In DuckDB's dialect."""
    tables: tuple[tuple[str, str], ...]
    """Each table that it reads, after its schema or ""."""
    volatile: bool
    """Whether its rows can change while those tables do not: it reads the clock, chance or a file."""


@dataclass(frozen=True)
class Model:
    name: str
    label: str
    header: ModelHeader
    select: Select


@dataclass(frozen=True)
class SqlFile:
    path: Path
    label: str

    @property
    def text(self) -> str:
        try:
            return self.path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise ContractError(f"{self.label} is not UTF-8 text. Save it as UTF-8.") from None

    @property
    def description(self) -> str:
        """The header's first line of prose."""
        lines = (line.strip() for line in _header_lines(self.text))
        return next((line for line in lines if line and not re.match(r"[a-z_]+:", line)), "")

    def header(self, kind: type[H]) -> H:
        """A line that starts with a key is YAML, with the lines indented under it. The rest is prose."""
        settings, depth = [], None
        for line in _header_lines(self.text):
            indent, word = len(line) - len(line.lstrip()), re.match(r"\s*(\w+) ?:", line)
            if line.strip() and (depth is None or indent <= depth):
                # A word that is nearly a key is passed on too, to be refused as the slip that it is.
                depth = indent if word and suggestion(word[1], kind.model_fields) else None
            settings.append("" if depth is None else line[depth:])
        return parse_section(kind, "\n".join(settings), self.label, {}) if any(settings) else kind.model_construct()


@dataclass(frozen=True)
class _Findings:
    by_digest: dict[str, Select]


def sql_files(contract: Contract, kind: Literal["models", "analysis"]) -> dict[str, SqlFile]:
    paths = sorted((contract.project / "sql" / kind / contract.name).glob("[!.]*.[sS][qQ][lL]"))
    return {path.stem: SqlFile(path, path.relative_to(contract.project).as_posix()) for path in paths}


def read_models(contract: Contract, store_folder: Path) -> list[Model]:
    """Only a file whose text is new is parsed, since the parser is slow to import."""
    cache = store_folder / ".models.json"
    known: dict[str, Select] = {}
    with suppress(OSError, ValueError):
        known = from_json(_Findings, cache.read_text(encoding="utf-8")).by_digest
    models, found = [], {}
    for name, file in sql_files(contract, "models").items():
        text, header = file.text, file.header(ModelHeader)
        key = digest(f"{_FINDINGS_FORMAT} {text}", 32)
        found[key] = known.get(key) or parse(text, header.dialect, file.label)
        models.append(Model(name, file.label, header, found[key]))
    if found != known:
        with suppress(OSError):
            partial = cache.with_suffix(f".{uuid4().hex[:8]}")
            partial.write_text(to_json(_Findings(found)), encoding="utf-8")
            partial.replace(cache)
    return models


def parse(text: str, dialect: str, label: str) -> Select:
    from stagepost.staging.models_sql import examine

    return Select(*examine(text, dialect, label))


def _header_lines(text: str) -> Iterator[str]:
    """The text of the comments before the SELECT, one item for each line of the file."""
    lines: dict[int, str] = {}
    at = 0
    while comment := _COMMENT.match(text, at):
        part, at = comment.lastindex or 0, comment.end()
        for number, line in enumerate(comment[part].split("\n"), text.count("\n", 0, comment.start(part))):
            lines[number] = re.sub(r"^\s*\*(?=\s|$)", "", line) if part == 2 else line
    return (lines.get(number, "") for number in range(max(lines, default=-1) + 1))
