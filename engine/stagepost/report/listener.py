"""How a run tells a display what it is doing. This one, the default, shows nothing."""

from stagepost.report.results import TableResult


class Listener:
    """Any thread may call it."""

    def stage(self, table: str, name: str, total: int | None = None) -> None:
        """A table has entered a stage that handles `total` rows."""

    def expect(self, table: str, total: int | None, detail: str) -> None:
        """The stage's size has become known, or there is more to say about where it stands."""

    def advance(self, table: str, rows: int) -> None:
        """The stage has handled that many more rows."""

    def finished(self, table: str, result: TableResult) -> None:
        """A table is done, one way or another."""
