"""Errors that say what happened, where, and what to do."""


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
    if isinstance(error, StagepostError):
        return str(error)
    return f"{type(error).__name__}: {error}"
