"""A column's value on its way from the source to its type, and the steps of SQL that take it there."""

from collections import defaultdict
from dataclasses import dataclass

from stagepost.contract.model import ColumnSpec
from stagepost.core.names import identifier
from stagepost.core.schema import Column


@dataclass(frozen=True)
class Cell:
    column: Column
    declared: ColumnSpec
    """With its table's `date_order`, `decimal` and `null_values` filled in."""
    sent: str
    """What the source sent."""
    value: str
    has: str
    """The DuckDB type of `value`."""
    given: str | None = None
    """The condition that the cell is not empty, where `value` no longer tells."""
    spelled: bool = False
    """Whether the usual spellings of its type are read, or only the standard one."""
    stored_way: str | None = None
    """In a replay, the column that says how the cell was read before."""


class Steps:
    """Named values in layers, since DuckDB works out an expression again wherever a macro repeats it."""

    def __init__(self) -> None:
        self._layers: dict[int, dict[str, str]] = defaultdict(dict)
        self._depth: dict[str, int] = defaultdict(int)

    def add(self, cell: Cell, label: str, expression: str) -> str:
        """Gives a name to a value, which may use those named before it for the same column."""
        depth = self._depth[cell.column.name] = self._depth[cell.column.name] + 1
        name = f"_sp_{label}{depth}_{cell.column.name}"
        self._layers[depth][name] = expression
        return identifier(name)

    @property
    def layers(self) -> dict[str, dict[str, str]]:
        return {f"_sp_step_{depth}": added for depth, added in sorted(self._layers.items())}
