"""Starts DuckDB the same way for every job."""

import re
from pathlib import Path

import duckdb

from stagepost.core.errors import ContractError
from stagepost.core.shipped import shipped

DEFAULT_MEMORY = 1400 << 20


def memory_bytes(limit: str | None) -> int:
    if limit is None:
        return DEFAULT_MEMORY
    amount, unit = re.findall(r"([\d.]+) ?(\w)", limit.upper())[0]
    return int(float(amount) * (1 << 30 if unit == "G" else 1 << 20))


def start_engine(project: Path, scratch: Path, memory: int = DEFAULT_MEMORY) -> duckdb.DuckDBPyConnection:
    """An in-memory database with Stagepost's macros and the project's. It gets half of `memory`; Arrow has the rest."""
    engine = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "preserve_insertion_order": False,
            "python_enable_replacements": False,
            "memory_limit": f"{max(memory // 2, 256 << 20)}B",
            "temp_directory": str(scratch / "spill"),
        }
    )
    engine.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
    folders = dict.fromkeys((shipped("sql").resolve() / "macros", project.resolve() / "sql" / "macros"))
    for path in (path for folder in folders for path in sorted(folder.glob("*.sql"))):
        try:
            engine.execute(path.read_text(encoding="utf-8-sig"))
        except (duckdb.Error, UnicodeDecodeError) as error:
            raise ContractError(f"sql/macros/{path.name}: {error}") from error
    return engine
