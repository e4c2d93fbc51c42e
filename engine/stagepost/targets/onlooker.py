"""The publisher of a run that only looks."""

from stagepost.targets.ledger import MARKERS
from stagepost.targets.publisher import Found, Publisher


class Onlooker(Publisher):
    """It creates nothing, so it must expect a target that has no bookkeeping yet, or does not exist."""

    def look(self, name: str) -> Found:
        if self.target.is_created_by_connecting:
            return Found(None, None, False)
        with self.target.pool.lend() as database:
            if not database.describe(self.target.table(MARKERS)):
                table = database.describe(self.target.table(name))
                return Found(None, table, table is not None and self._has_rows(database, table))
        found = super().look(name)
        # A real run would have removed the sample's tables by now.
        return Found(None, None, False) if found.marker and found.marker.sample and not self.owner.sample else found
