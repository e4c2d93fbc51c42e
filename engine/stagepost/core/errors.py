"""Errors that say what happened, where, and what to do."""

import re

_DISK_FULL = re.compile(
    r"(?i)No space left on device|disk is full|not enough space on the disk|Disk quota exceeded|File too large"
)
_PATH = re.compile(r"""(?:["']|SQLite file )((?:[A-Za-z]:)?[/\\][^"'\n]*?)(?:\\?["']|: )""")


class StagepostError(Exception):
    """A failure that the user can act on. It is shown without a traceback."""


class ContractError(StagepostError):
    """A wrong call or contract."""


class TransientError(StagepostError):
    """A failure that is worth a retry, such as a dropped connection or a deadlock."""


class RefusedDataError(StagepostError):
    """The target refused a batch for its values, so sending the same batch again cannot help."""


class StoppedError(StagepostError):
    """The user asked the run to stop."""

    def __init__(self, message: str = "Stopped by the user. Run it again to carry on.") -> None:
        super().__init__(message)


def explain(error: BaseException) -> str:
    """One message for any error: ours as they are, others with their kind in front."""
    if _DISK_FULL.search(str(error)) and "Free some space" not in str(error):
        where = f" while writing {found[1]}" if (found := _PATH.search(str(error))) else ""
        return f"The disk is full{where}. Free some space and run it again; nothing that was loaded is lost."
    if str(error).startswith("Out of Memory Error"):
        return "DuckDB needed more memory than it may take. Raise the contract's memory_limit, as in memory_limit: 4GB."
    if isinstance(error, StagepostError):
        return str(error)
    return f"{type(error).__name__}: {error}"
