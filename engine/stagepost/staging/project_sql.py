"""The SQL that a project adds to validation: its macros, and its rule files."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import duckdb

from stagepost.contract.model import Contract
from stagepost.core.errors import ContractError
from stagepost.core.names import digest, string
from stagepost.core.shipped import shipped
from stagepost.staging.sqlfiles import Statement


@dataclass(frozen=True)
class RuleFile:
    name: str
    statement: Statement

    @property
    def path(self) -> str:
        return f"sql/{self.statement.file}"

    @property
    def tables(self) -> frozenset[str]:
        """The names that it selects from, in lower case."""
        tree = _parsed(self.statement.rendered)
        if tree["error"]:
            raise ContractError(f"{self.path} must be one SELECT of the bad rows. DuckDB says: {tree['error_message']}")
        if tree["count"] != 1:
            raise ContractError(f"{self.path} must be one SELECT of the bad rows.")
        return frozenset(_table_names(tree))


def rule_folders(contract: Contract) -> list[Path]:
    folder = contract.project / "sql" / "validate" / contract.name
    return sorted(path for path in folder.iterdir() if path.is_dir()) if folder.is_dir() else []


def rule_files(contract: Contract, table: str) -> list[RuleFile]:
    folders = (folder for folder in rule_folders(contract) if folder.name.casefold() == table.casefold())
    return [
        RuleFile(path.stem, _read(path, contract.project / "sql")) for folder in folders for path in _sql_in(folder)
    ]


def project_macros(contract: Contract) -> list[Statement]:
    root = contract.project / "sql"
    paths = _sql_in(root / "macros")
    return [_read(path, root) for path in paths] if paths and root.resolve() != shipped("sql").resolve() else []


@cache
def shipped_macros() -> tuple[Statement, ...]:
    return tuple(_read(path, shipped("sql")) for path in _sql_in(shipped("sql") / "macros"))


def macro_names(files: list[Statement]) -> list[str]:
    defined = r'(?i)\bCREATE\s+(?:OR\s+REPLACE\s+)?(?:MACRO|FUNCTION)\s+(?:IF\s+NOT\s+EXISTS\s+)?"?(\w+)'
    return [name for file in files for name in re.findall(defined, file.rendered)]


def _sql_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.sql") if not path.name.startswith("."))


def _read(path: Path, root: Path) -> Statement:
    label = path.relative_to(root).as_posix()
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ContractError(f"sql/{label} is not UTF-8 text. Save it as UTF-8.") from error
    return Statement(label, digest(text, 64), text)


@cache
def _parsed(sql: str) -> dict[str, object]:
    with duckdb.connect() as parser:
        tree = json.loads(parser.execute(f"SELECT json_serialize_sql({string(sql)})").fetchall()[0][0])
    return {**tree, "count": len(tree.get("statements", ()))}


def _table_names(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if node.get("type") == "BASE_TABLE":
            yield node["table_name"].casefold()
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _table_names(child)
