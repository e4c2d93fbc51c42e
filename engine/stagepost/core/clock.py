"""The one clock: UTC, with no zone attached."""

from datetime import UTC, datetime, timedelta


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def now_after(earlier: datetime | None) -> datetime:
    """The time, kept later than `earlier` even when the machine's clock has been set back."""
    return max(now(), earlier + timedelta(microseconds=1)) if earlier else now()
