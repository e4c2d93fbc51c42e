"""The one clock: UTC, with no zone attached."""

import re
from datetime import UTC, datetime, timedelta

from stagepost.core.errors import ContractError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def parse_age(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?([smhdw])", text.strip().lower())
    if not match:
        raise ContractError(f"'{text}' is not an age. Give a number and one of s, m, h, d or w, as in 30d.")
    return timedelta(**{_UNITS[match[2]]: float(match[1])})


def now_after(earlier: datetime | None) -> datetime:
    """The time, kept later than `earlier` even when the machine's clock has been set back."""
    return max(now(), earlier + timedelta(microseconds=1)) if earlier else now()
