"""The bundled store as the origin. Its commit notices reach the cache before any reply."""

from collections import defaultdict

from daxpy.cache.tables import CachedTable, Tables
from daxpy.calls import Call
from daxpy.figures.health import Health
from daxstore.protocol.model.table import Table
from daxstore.protocol.model.values import Item
from daxstore.protocol.notices import ChangedItem, CommitNotice
from daxstore.protocol.pending import Later
from daxstore.protocol.replies import BatchRow, Page
from daxstore.protocol.requests.pages import PageRequest
from daxstore.store import Store


class BundledOrigin:
    def __init__(self, store: Store, tables: Tables, feeds_cache: bool) -> None:
        self._store = store
        self._tables = tables
        self._opened: dict[CachedTable, Table] = {}
        self._last_notice = 0
        self._feeds_cache = feeds_cache
        if feeds_cache:
            store.follow_commits(self.apply)

    def region(self, signed: str) -> str:
        return self._store.region(signed)

    def send(self, call: Call) -> Later[bytes]:
        return self._store.submit(call.request(), call.route.region, call.body)

    def is_ready(self) -> bool:
        return True

    def health(self) -> Health:
        return Health()

    def stream_lag(self) -> dict[str, float]:
        return {}

    def understands(self, call: Call) -> bool:
        return True

    def open_table(self, region: str, given: str) -> CachedTable | None:
        table = self._store.find_table(region, given)
        if table is None or table.status != "ACTIVE" or not self._feeds_cache:
            return None
        cached = self._tables.open(region, table.schema)
        cached.trust_until()
        self._opened[cached] = table
        return cached

    def read_items(
        self, table: CachedTable, call: Call, keys: dict[bytes, Item]
    ) -> Later[list[BatchRow]]:
        return self._store.read_items(table.region, table.schema.name, keys)

    def read_page(self, table: CachedTable, call: Call, request: PageRequest) -> Later[Page]:
        return self._store.read_page(table.region, request)

    def apply(self, notice: CommitNotice) -> None:
        """Void what a commit changed. If a notice was missed, or this one fails, void it all."""
        follows_on = notice.number == self._last_notice + 1
        self._last_notice = notice.number
        if not follows_on:
            self._forget_all()
        try:
            for region, name in notice.tables:
                self._forget_if_outdated(region, name)
            by_space: defaultdict[bytes, list[ChangedItem]] = defaultdict(list)
            for item in notice.items:
                by_space[item.space].append(item)
            for items in by_space.values():
                self._apply_items(items)
        except Exception:
            self._forget_all()
            raise

    def _forget_all(self) -> None:
        while self._opened:
            self._tables.forget(self._opened.popitem()[0])

    def _forget_if_outdated(self, region: str, name: str) -> None:
        cached = self._tables.find(region, name)
        if cached is None:
            return
        latest = self._store.find_table(region, name)
        if latest is None or _foundation(latest) != _foundation(self._opened[cached]):
            self._tables.forget(cached)
            del self._opened[cached]

    def _apply_items(self, items: list[ChangedItem]) -> None:
        """Stamp all that a commit changed in one table, and then cache the rows that it left."""
        first = items[0]
        cached = self._tables.find(first.region, first.table)
        if cached is None and any(item.has_row for item in items):
            cached = self.open_table(first.region, first.table)
        if cached is None or self._opened[cached].space != first.space:
            return  # Nothing is cached, or the table was deleted later in the same commit.
        latest = {item.key: item for item in items}
        cached.items_changed(latest, {item.partition for item in items})
        if cached.indexes:
            by_index: defaultdict[str, set[bytes]] = defaultdict(set)
            for item in items:
                for index, partition in item.index_partitions:
                    by_index[index].add(partition)
            for index, partitions in by_index.items():
                cached.index_changed(index, *partitions)
        if cached.settings.item_ttl:
            for key, item in latest.items():
                if item.has_row:
                    cached.keep_item(key, item.row, cached.item_ticket(key))


def _foundation(table: Table) -> object:
    """What a table's cached entries rest on. A cached reply also repeats its policy's decision."""
    indexes = [index.space for index in table.indexes.values()]
    return table.space, table.status, indexes, table.policy
