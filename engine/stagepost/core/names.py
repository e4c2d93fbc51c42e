"""Names and values as SQL text or file names, and the column names that Stagepost adds."""

import hashlib
import re
from collections.abc import Iterable
from difflib import get_close_matches

INGESTED = "ingest_datetime"
EXPIRED = "expired_datetime"
CURRENT = "current_record"
FIRST_SEEN = "first_seen"
LAST_SEEN = "last_seen"

# Columns that travel with rows inside the staging area. None of them reaches a target.
INTERNAL = "_sp_"
ROW = "_sp_row"
FILE = "_sp_file"
LINE = "_sp_line"
REJECT = "_sp_reject"
TEXT_OF_ROW = "_sp_text"
MARK = "_sp_mark"
RAW = "_sp_raw_"
WAY = "_sp_way_"
"""Before a column's name: the date order or decimal mark in which a row's cell was read."""
REAL = "_sp_real_"
"""Before a column's name: set where a workbook's cell is a number with a fraction, and not typed text."""
READ_IN = "_sp_read_in"
"""In a replay, the batch in which the source sent a row."""


def identifier(name: str) -> str:
    """A name in the double quotes of standard SQL, as DuckDB reads them."""
    return '"' + name.replace('"', '""') + '"'


def string(text: object) -> str:
    """A text literal of standard SQL, as DuckDB reads it."""
    return "'" + str(text).replace("'", "''") + "'"


def digest(text: str, length: int = 8) -> str:
    return hashlib.sha256(text.encode("utf-8")).hexdigest()[:length]


def shorten(name: str, limit: int) -> str:
    """The name if it fits, otherwise its start and a digest of all of it: the same in every run."""
    if len(name) <= limit:
        return name
    return f"{name[: limit - 9]}_{digest(name)}"


def file_name(name: str) -> str:
    """One path component for a table's name that is valid, and its own, on every system."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    reserved_on_windows = re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", safe, re.IGNORECASE)
    if safe == name and len(name) <= 64 and not reserved_on_windows:
        return name
    return f"{safe[:55]}_{digest(name)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def nearest(wrong: str, valid: Iterable[str]) -> str | None:
    by_folded = {name.casefold(): name for name in valid}
    return next((by_folded[name] for name in get_close_matches(wrong.casefold(), by_folded, n=1)), None)


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """A sentence, with a space in front, that offers the nearest valid name; empty when none is near."""
    return f" Did you mean '{name}'?" if (name := nearest(wrong, valid)) else ""
