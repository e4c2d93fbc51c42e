"""Where the SQL files and example contracts that ship with the package are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def shipped(folder: str) -> Path:
    """`folder` is "sql" or "contracts". A wheel has it inside the package, and a checkout beside `engine`."""
    return _PACKAGE / folder if (_PACKAGE / folder).is_dir() else _PACKAGE.parents[1] / folder
