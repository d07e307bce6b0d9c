"""What an operation reads from: one region's tables, and the stored bytes."""

from collections.abc import Callable
from typing import NamedTuple

from daxstore.capacity.meter import Meter
from daxstore.core.catalog import TOTALS, Catalog, Totals, timeline
from daxstore.core.table_hooks import TableHooks
from daxstore.core.timeline import Timeline
from daxstore.engine import View
from daxstore.protocol.model.errors import ResourceNotFoundException
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.table import Table, table_arn
from daxstore.protocol.model.times import MICROSECONDS, Clock
from daxstore.settings import StoreSettings

_NOT_FOUND = "Requested resource not found"


class StoreContext(NamedTuple):
    """What every read view and transaction of one database shares."""

    settings: StoreSettings
    clock: Clock
    meter: Meter
    table_hooks: tuple[TableHooks, ...]


class ReadView:
    """A view of the latest commit. Reads with no Trio checkpoint between them see the same one."""

    def __init__(
        self,
        view: View,
        catalog: Catalog,
        region: str,
        context: StoreContext,
        replica: Callable[[bool], View] | None = None,
    ) -> None:
        self.view = view
        self.catalog = catalog
        self.region = region
        self.settings, self._clock, self.meter, self.table_hooks = context
        self.replica = replica
        """`LaggingReplicas.pick`, or None if every read sees the latest commit."""

    def now(self) -> int:
        """Wall time in microseconds."""
        return int(self._clock() * MICROSECONDS)

    def timeline(self) -> Timeline:
        return timeline(self.view, self.now())

    def sequence_ago(self, duration: int) -> int:
        """The sequence number of `duration` microseconds ago."""
        return self.timeline().sequence_at(self.now() - duration)

    def find_table(self, given: str) -> Table | None:
        """The table with this name or ARN, in any status."""
        table = self.catalog.get((self.region, given))
        if table is None and given.startswith(prefix := table_arn(self.region, "")):
            return self.catalog.get((self.region, given.removeprefix(prefix)))
        return table

    def table(self, given: str) -> Table:
        """The table whose items a client asks for."""
        table = self.find_table(given)
        if table is None or table.status != "ACTIVE":
            raise ResourceNotFoundException(_NOT_FOUND)
        return table

    def surviving(self, table: Table) -> Table:
        """Like `latest`, for a client's read: a table that has been deleted is an error."""
        if (latest := self.latest(table)) is None:
            raise ResourceNotFoundException(_NOT_FOUND)
        return latest

    def latest(self, table: Table) -> Table | None:
        """The present version of a table that was looked up earlier, unless it has been deleted."""
        found = self.catalog.get((table.region, table.name))
        return found if found is not None and found.space == table.space else None

    def tables(self) -> list[Table]:
        """This region's tables, by name."""
        return [self.catalog[key] for key in sorted(self.catalog) if key[0] == self.region]

    def row(self, table: Table, key: bytes) -> Row | None:
        data = self.view.get(table.space + key)
        return None if data is None else Row.unpack(data)

    def totals(self, space: bytes) -> Totals:
        """How much a table or index held at the last commit."""
        return TOTALS.get(self.view, space) or Totals()
