"""Applies scattered changes one stretch of keys at a time.

In a table that is stored in the order of its key, a version that ends and the one that follows it share a page. Ending
all of them first would read and write each page twice, once the table has outgrown the server's cache.
"""

from dataclasses import replace

from stagepost.core.names import identifier
from stagepost.staging.delta import Change, ChangeSet
from stagepost.staging.sqlfiles import column_list

STRETCH_BYTES = 16 << 20
LEAST_ROWS = 1_000
MOST_SLICES = 100
SCATTERED = 10
"""Where more than one row in this many changes, the rows cost more than their pages."""


def in_slices(changes: ChangeSet) -> ChangeSet:
    """The same changes. The rows of one key stay in one slice, and in their order."""
    work, state = changes.work, changes.state
    own = [change for change in changes.changes if change.layout == state.layout]
    if [change.action for change in own] != ["update", "insert"] or state.layout.load != "incremental":
        return changes
    count = min(changes.target_rows * state.row_bytes // STRETCH_BYTES, own[0].affects // LEAST_ROWS, MOST_SLICES)
    if count < 2 or own[1].affects * SCATTERED > changes.target_rows:
        return changes
    first, shares = identifier(state.layout.key[0]), [number / count for number in range(1, count)]
    work.set(cuts=f"(SELECT quantile_disc({first}, {shares}) FROM (\n{own[0].select}\n))")
    place = f"len(list_filter(getvariable('cuts'), lambda _sp_cut: _sp_cut <= {first})) AS _sp_slice"
    slices: list[tuple[int, Change]] = []
    for change in own:
        rows = f"sliced_{change.action}"
        work.table(rows, f"SELECT *, {place} FROM (\n{change.select}\n) ORDER BY {column_list(state.layout.key)}")
        for number, affects in work.db.execute(f"SELECT _sp_slice, count(*) FROM {rows} GROUP BY 1").fetchall():
            slices.append((number, replace(change, select=f"FROM {rows} WHERE _sp_slice = {number}", affects=affects)))
    ordered = (change for _, change in sorted(slices, key=lambda pair: pair[0]))
    return replace(changes, changes=(*ordered, *changes.changes[len(own) :]))
