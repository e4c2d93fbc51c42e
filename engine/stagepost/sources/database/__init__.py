"""Databases as sources."""

from importlib import import_module
from pathlib import Path

from stagepost.contract.connection import Address
from stagepost.core.errors import ContractError
from stagepost.sources.base import Source

# Each is in the module that is named after its kind, and is imported with its driver when it is first needed.
_SOURCES = {
    "sqlite": "SQLiteSource",
    "mysql": "MySQLSource",
    "postgresql": "PostgreSQLSource",
    "mssql": "MSSQLSource",
    "odbc": "ODBCSource",
}


def open_database(
    address: Address, project: Path, include: tuple[str, ...] = (), exclude: tuple[str, ...] = ()
) -> Source:
    if address.kind not in _SOURCES:
        raise ContractError(f"{address.kind} cannot be a source.")
    source_class = getattr(import_module(f"{__name__}.{address.kind}"), _SOURCES[address.kind])
    source: Source = source_class(address, project, include, exclude)
    return source
