"""What a contract and a source's description together say about one table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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
    """The columns that the source fills now, and did not last time."""
    sent_as: Mapping[str, str] = field(default_factory=dict)
    """The DuckDB type in which `clean_sql` is to see each source column, if it lands as raw text or with no values."""
    is_replay: bool = False
    respelled: tuple[str, ...] = ()
    """The tables with a column that turns into text from a type that each database spells in its own way."""

    @property
    def layout(self) -> Layout:
        return self.layouts[0]

    @property
    def inputs(self) -> dict[str, str]:
        return dict(self.origin.inputs)

    @property
    def unfilled(self) -> tuple[str, ...]:
        """The columns that neither the source nor an expression fills."""
        filled = {*self.inputs, *(name for name, declared in self.declared.items() if declared.clean_sql)}
        return tuple(name for name in self.layout.names if name not in filled)
