"""Arranges a step's rows as SQLite's parameters, several rows to one run of an INSERT where that pays.

Each run has a cost of its own, such as opening the table, which its rows then share.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa

from stagepost.targets.placement import Placed, Step
from stagepost.targets.sqlite_values import Slot

PARAMETERS_AT_ONCE = 96
ROWS_WORTH_REGROUPING = 1024
WIDEST_ROW_BYTES = 512
"""Copying a wider row into its place costs more than a run of the statement."""


@dataclass(frozen=True)
class Piece:
    rows: pa.RecordBatch
    """As they came: `width` parameters, and then the step's constants."""
    width: int
    at_once: int
    parameters: pa.RecordBatch
    """Each of its rows has `at_once` rows side by side."""

    @property
    def constants(self) -> list[object]:
        return [values[0].as_py() for values in self.rows.columns[self.width :]]


def pieces(step: Step, batches: Iterable[pa.RecordBatch], width: int) -> Iterator[Piece]:
    """The rows keep their order. Where foreign keys are enforced, a run of several would need a journal of its own."""
    pays = step.action == "insert" and step.placement.ours and step.row_bytes <= WIDEST_ROW_BYTES
    at_once = PARAMETERS_AT_ONCE // width if pays else 1
    for batch in batches:
        grouped = len(batch) // at_once * at_once if at_once > 1 and len(batch) >= ROWS_WORTH_REGROUPING else 0
        if grouped:
            yield Piece(batch, width, at_once, _side_by_side(batch.select(range(width))[:grouped], at_once))
        if rest := batch[grouped:]:
            yield Piece(rest, width, 1, rest.select(range(width)))


def is_scattered(step: Step, first: Piece, slots: Mapping[Placed, Slot]) -> bool:
    """Whether the first part of the key often falls from one row to the next."""
    import pyarrow.compute as pc

    leading = [slots[one] for one in step.placement.pick(step.placement.layout.key[:1]) if one in slots]
    keys = (first.rows[slot.places[0]] for slot in leading)
    return any(pc.less(values[1:], values[:-1]).true_count * 100 > len(values) for values in keys)


def _side_by_side(rows: pa.RecordBatch, at_once: int) -> pa.RecordBatch:
    dealt, runs = rows.take(_dealing_order(len(rows), at_once)), len(rows) // at_once
    columns = [values for first in range(0, len(rows), runs) for values in dealt.slice(first, runs).columns]
    return pa.record_batch(columns, names=list(map(str, range(len(columns)))))


@lru_cache(4)
def _dealing_order(count: int, at_once: int) -> pa.Array:
    return pa.concat_arrays([pa.arange(first, count, at_once) for first in range(at_once)])
