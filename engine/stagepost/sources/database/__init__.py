"""Databases as sources."""

from pathlib import Path

from stagepost.contract.connection import Address
from stagepost.core.errors import ContractError
from stagepost.sources.base import Source


def open_database(
    address: Address, project: Path, include: tuple[str, ...] = (), exclude: tuple[str, ...] = ()
) -> Source:
    if address.kind == "sqlite":
        from stagepost.sources.database.sqlite import SQLiteSource

        return SQLiteSource(address, project, include, exclude)
    raise ContractError(f"{address.kind} cannot be a source.")
