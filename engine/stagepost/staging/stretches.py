"""Compares a table that is too large for one join in memory, where its rows come roughly in the order of their key."""

from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace

SHARE_OF_MEMORY = 12


def compare_in_stretches(work: Workspace, state: State, comparison: str, read: int) -> bool:
    """Fills `compared`, unless one join is the quicker way. Returns whether it did."""
    rows = max(1, work.store.memory // SHARE_OF_MEMORY // max(state.row_bytes, 1))
    if not state.layout.key or read < 3 * rows:
        return False
    key = state.layout.key[0]
    count = work.table("stretches", work.sql("merge/stretches.sql", key=key, rows=rows))
    # Where the ranges overlap, each stretch would read most of the versions again.
    overlaps = "FROM stretches a JOIN stretches b ON a.least_key <= b.greatest_key AND b.least_key <= a.greatest_key"
    if not count or work.count(overlaps) > 3 * count:
        return False
    select = work.sql("merge/compare_stretch.sql", key=key, comparison=comparison)
    for number, (stretch,) in enumerate(work.db.execute("SELECT stretch FROM stretches").fetchall()):
        work.set(stretch=f"(SELECT stretches FROM stretches WHERE stretch = {stretch})")
        (work.insert if number else work.table)("compared", select)
    return True
