"""Batch ELT on a laptop, with every row accounted for."""

from importlib import import_module
from typing import TYPE_CHECKING

from stagepost.core.errors import ContractError, StagepostError

__all__ = [
    "ContractError",
    "RunResult",
    "StagepostError",
    "TableResult",
    "analyses",
    "deploy",
    "ingest",
    "plan",
    "prune",
    "publish",
    "query",
    "replay",
    "restore",
    "status",
    "verify",
    "write_report",
]

if TYPE_CHECKING:
    from stagepost.library import (
        analyses,
        deploy,
        ingest,
        plan,
        prune,
        publish,
        query,
        replay,
        restore,
        status,
        verify,
        write_report,
    )
    from stagepost.report.results import RunResult, TableResult
else:
    # Every command imports this package, so the library is imported only when a name of it is first used.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'stagepost' has no attribute '{name}'")
        return getattr(
            import_module("stagepost.report.results" if name.endswith("Result") else "stagepost.library"), name
        )

    def __dir__():
        return __all__
