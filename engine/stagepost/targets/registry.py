"""Chooses the target that a contract names."""

from pathlib import Path
from typing import Any

from stagepost.contract.model import TargetSpec
from stagepost.core.errors import ContractError
from stagepost.targets.base import Target


def open_target(spec: TargetSpec, project: Path) -> Target[Any]:
    """Nothing connects until it is used."""
    address = spec.address(project)
    if address.kind == "sqlite":
        from stagepost.targets.sqlite import SQLiteTarget

        return SQLiteTarget(address, spec)
    if address.kind == "mysql":
        from stagepost.targets.mysql import MySQLTarget

        return MySQLTarget(address, spec)
    if address.kind == "mssql":
        from stagepost.targets.mssql import MSSQLTarget

        return MSSQLTarget(address, spec)
    raise ContractError(f"A target is SQLite, MySQL or SQL Server; {address.kind} can only be a source.")
