"""Sorts rows on their way to a target.

They are sorted one range at a time, because a sort that has to spill can run out of memory where the rest of a load
does not.
"""

from collections.abc import Sequence

from stagepost.staging.sqlfiles import column_list
from stagepost.staging.workspace import Workspace

BYTES_WORTH_SORTING = 32 << 20
WIDEST_ROW_BYTES = 2048
"""Wider rows have much of a page to themselves in any order."""
SAMPLE_ROWS = 20_000


def is_worth_sorting(work: Workspace, rows: str, key: Sequence[str], count: int, row_bytes: int) -> bool:
    """Once a table has outgrown the target's cache, each row with a scattered key, such as a UUID, costs a page."""
    if not key or row_bytes > WIDEST_ROW_BYTES or count * row_bytes < BYTES_WORTH_SORTING:
        return False
    return bool(work.row(work.sql("publish/is_scattered.sql", key=key, rows=rows))[0])


def in_order(work: Workspace, rows: str, key: Sequence[str], count: int, row_bytes: int, room: int) -> list[str]:
    """SELECTs that give the rows between them, each sorting about `room` bytes."""
    parts, names = -(-count * row_bytes // room), column_list(key)
    if parts <= 1:
        return [f"FROM (\n{rows}\n) ORDER BY {names}"]
    shares, one_in = [number / parts for number in range(1, parts)], max(count // SAMPLE_ROWS, 1)
    work.set(key_cuts=f"({work.sql('publish/key_cuts.sql', key=key, rows=rows, shares=shares, one_in=one_in)})")
    lows = ["true", *(f"row({names}) >= getvariable('key_cuts')[{number}]" for number in range(1, parts))]
    return [
        f"FROM (\n{rows}\n) WHERE {low} AND ({high}) IS NOT TRUE ORDER BY {names}"
        for low, high in zip(lows, [*lows[1:], "false"], strict=True)
    ]
