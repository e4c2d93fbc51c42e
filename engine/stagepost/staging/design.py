"""What a contract and a source's description together say about one table."""

from collections.abc import Mapping
from dataclasses import dataclass

from stagepost.contract.model import ColumnSpec, TableSpec
from stagepost.core.schema import Column, Layout
from stagepost.staging.state import Origin


@dataclass(frozen=True)
class Design:
    layouts: tuple[Layout, ...]
    """The table, then its child tables."""
    origin: Origin
    spec: TableSpec
    declared: Mapping[str, ColumnSpec]
    """The contract's entry for each column that has one, under the layout's name for it."""
    cursor: Column | None = None
    """The source column that reading may take as a shortcut."""
    notes: tuple[str, ...] = ()
    schema_changes: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    """The columns that held rows lack."""
    returned: tuple[str, ...] = ()
    """The columns that had gone and are back."""
    respelled: tuple[str, ...] = ()
    """The tables with a column that turns into text from a type that each database spells in its own way."""

    @property
    def layout(self) -> Layout:
        return self.layouts[0]

    @property
    def inputs(self) -> dict[str, str]:
        return dict(self.origin.inputs)
