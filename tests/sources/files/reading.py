"""Reads files through the source alone, with no pipeline behind it."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from pathlib import Path
from threading import Event
from typing import Any

import pyarrow as pa
import xlsxwriter

from stagepost.contract.model import Contract, ContractSpec, TableSpec
from stagepost.core.names import INTERNAL, LINE, REJECT
from stagepost.sources.base import Ending, Read, SourceTable
from stagepost.sources.files.source import FileSource


@dataclass
class Result:
    table: SourceTable
    ending: Ending = field(default_factory=Ending)
    batches: list[pa.Table] = field(default_factory=list)

    def land(self, rows: pa.Table, children: Mapping[str, pa.Table] | None = None) -> None:
        self.batches.append(rows)

    def expect(self, total: int | None, detail: str = "") -> None:
        return None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.table.columns]

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [row for batch in self.batches for row in batch.to_pylist()]

    @property
    def good(self) -> list[dict[str, Any]]:
        rows = (row for row in self.rows if not row.get(REJECT))
        return [{name: value for name, value in row.items() if not name.startswith(INTERNAL)} for row in rows]

    @property
    def malformed_lines(self) -> list[int]:
        return [row[LINE] for row in self.rows if row.get(REJECT) == "malformed_row"]

    def column(self, name: str) -> list[Any]:
        return [row.get(name) for row in self.rows]


def source(folder: Path, **settings: object) -> FileSource:
    content = {"source": {"path": ".", **settings}, "target": {"url": "sqlite:///unused.sqlite"}}
    return FileSource(Contract("test", folder, ContractSpec.model_validate(content)))


def read(folder: Path, origin: str | None, memory: object = None, **options: object) -> Result:
    spec = TableSpec.model_validate({"from": origin, **options})
    files = source(folder)
    result = Result(files.describe("things", spec))
    result.ending = files.read(result.table, Read(tuple(result.names), spec.chunksize, Event(), memory=memory), result)
    return result


def read_bytes(folder: Path, content: bytes | str, name: str = "t.csv", **options: Any) -> Result:
    (folder / name).write_bytes(content.encode("utf-8") if isinstance(content, str) else content)
    return read(folder, name, **options)


def workbook(sheets: Mapping[str, Sequence[Sequence[object]]], **options: object) -> bytes:
    """Text that starts with # becomes an error cell."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, **options}) as book:
        codes = {date: "dd/mm/yyyy", datetime: "dd/mm/yyyy hh:mm", time: "hh:mm"}
        formats = {kind: book.add_format({"num_format": code}) for kind, code in codes.items()}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for r, row in enumerate(rows):
                for c, value in enumerate(row):
                    if isinstance(value, str) and value.startswith("#"):
                        sheet.write_formula(r, c, "=1/0", None, value)
                    else:
                        sheet.write(r, c, value, formats.get(type(value)))
    return content.getvalue()
