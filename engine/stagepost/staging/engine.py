"""Starts DuckDB the same way for every job."""

import re
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import duckdb

from stagepost.core.errors import ContractError
from stagepost.core.names import string
from stagepost.core.shipped import shipped

DEFAULT_MEMORY = 1400 << 20
_STARTED_EARLY: list[Future[duckdb.DuckDBPyConnection]] = []


def memory_bytes(limit: str | None) -> int:
    if limit is None:
        return DEFAULT_MEMORY
    amount, unit = re.findall(r"([\d.]+) ?(\w)", limit.upper())[0]
    return int(float(amount) * (1 << 30 if unit == "G" else 1 << 20))


def start_early() -> None:
    """Makes the next engine on another thread. DuckDB starts without Python's lock, so imports go on meanwhile."""
    thread = ThreadPoolExecutor(1)
    _STARTED_EARLY.append(thread.submit(_plain_engine))
    thread.shutdown(wait=False)


def start_engine(project: Path, scratch: Path, memory: int = DEFAULT_MEMORY) -> duckdb.DuckDBPyConnection:
    """An in-memory database with Stagepost's macros and the project's. It gets half of `memory`; Arrow has the rest."""
    engine = _STARTED_EARLY.pop().result() if _STARTED_EARLY else _plain_engine()
    engine.execute(
        f"SET memory_limit = '{max(memory // 2, 256 << 20)}B'; SET temp_directory = {string(scratch / 'spill')}"
    )
    if project.resolve() / "sql" != shipped("sql").resolve():
        for path in _macro_files(project / "sql"):
            try:
                engine.execute(path.read_text(encoding="utf-8-sig"))
            except (duckdb.Error, UnicodeDecodeError) as error:
                raise ContractError(f"sql/macros/{path.name}: {error}") from error
    return engine


def _plain_engine() -> duckdb.DuckDBPyConnection:
    macros = "".join(path.read_text(encoding="utf-8") for path in _macro_files(shipped("sql")))
    engine = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "preserve_insertion_order": False,
            "python_enable_replacements": False,
        }
    )
    return engine.execute(f"SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';\n{macros}")


def _macro_files(sql: Path) -> list[Path]:
    return sorted((sql / "macros").glob("*.sql"))
