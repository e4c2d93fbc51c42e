"""What one scan of an endpoint leaves for the next: where to resume, and how far its cursor got."""

from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from stagepost.sources.openapi.pages import Bookmark
from stagepost.sources.openapi.paging import Paging
from stagepost.sources.unpack.document import Keys
from stagepost.sources.unpack.parser import Parser

RESUME_SECONDS = 24 * 3_600


@dataclass(frozen=True)
class Unfinished:
    request: str
    """A digest of the settings that decide which items come in which order."""
    began: float
    items: int
    bookmark: Bookmark

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any] | None, request: str, now: float) -> "Unfinished | None":
        """The scan to go on with, if the same request broke off not long ago."""
        if not data or data["request"] != request or not 0 <= now - data["began"] <= RESUME_SECONDS:
            return None
        mark, paging = data["bookmark"], data["bookmark"]["paging"]
        paging = Paging(**paging | {"next": _keys(paging["next"]), "total": _keys(paging["total"])})
        return cls(
            request, data["began"], data["items"], Bookmark(**mark | {"paging": paging, "items": _keys(mark["items"])})
        )


def _keys(keys: list[str] | None) -> Keys | None:
    return None if keys is None else tuple(keys)


def latest(parser: Parser, values: pa.Array, began: float) -> str | None:
    """The greatest of a cursor's values, as the server wrote it.

    A time after the scan began does not count: an item that changed during the scan may have been passed already,
    and one stamped in a far year would hide every later change.
    """
    texts = values.cast(pa.string())
    time = "epoch(TRY_CAST(j AS TIMESTAMPTZ))"
    rank = parser.apply(f"coalesce(TRY_CAST(j AS DOUBLE), CASE WHEN {time} <= {began!r} THEN {time} END)", texts)
    if rank.null_count == len(rank):
        return None
    return str(texts[pc.index(rank, pc.max(rank)).as_py()].as_py())
