"""Sorts many rows whose keys are scattered, as UUIDs are, on their way to a target.

Once a table has outgrown the target's cache, such rows would each cost a page read and written. They are sorted one
range of keys at a time, because a sort that has to spill can run out of memory where the rest of a load does not.
"""

from collections.abc import Sequence

from stagepost.staging.sqlfiles import column_list
from stagepost.staging.workspace import Workspace

BYTES_WORTH_SORTING = 32 << 20
WIDEST_ROW_BYTES = 2048
"""Wider rows have much of a page to themselves in any order."""
SAMPLE_ROWS = 20_000


def in_key_order(work: Workspace, rows: str, key: Sequence[str], count: int, row_bytes: int, room: int) -> list[str]:
    """SELECTs that give the rows between them, each sorting about `room` bytes; just `rows`, where that won't pay."""
    if not (key and room) or row_bytes > WIDEST_ROW_BYTES or count * row_bytes < BYTES_WORTH_SORTING:
        return [rows]
    if not work.row(work.sql("publish/is_scattered.sql", key=key, rows=rows))[0]:
        return [rows]
    parts, names = -(-count * row_bytes // room), column_list(key)
    if parts == 1:
        return [f"FROM (\n{rows}\n) ORDER BY {names}"]
    shares, one_in = [number / parts for number in range(1, parts)], max(count // SAMPLE_ROWS, 1)
    work.set(key_cuts=f"({work.sql('publish/key_cuts.sql', key=key, rows=rows, shares=shares, one_in=one_in)})")
    lows = ["true", *(f"row({names}) >= getvariable('key_cuts')[{number}]" for number in range(1, parts))]
    return [
        f"FROM (\n{rows}\n) WHERE {low} AND ({high}) IS NOT TRUE ORDER BY {names}"
        for low, high in zip(lows, [*lows[1:], "false"], strict=True)
    ]
