"""The tables that the cache knows. This is where an origin reports changes."""

from collections.abc import Callable, Collection, Iterator
from copy import copy
from itertools import count
from math import inf
from typing import Any

import trio

from daxpy.cache.entries import ItemEntry, PageEntry
from daxpy.cache.lru import Lru
from daxpy.cache.settings import CacheSettings
from daxpy.cache.stamps import Scope, Stamps, Ticket
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.schema import TableSchema


class CachedTable:
    """One table under one schema. When either changes, it is forgotten and another is opened.

    A page of a local index depends on the table's own partition. That covers the attributes which
    it fetches back from the table, so only global indexes have scopes of their own.
    """

    def __init__(self, tables: "Tables", region: str, schema: TableSchema) -> None:
        self.region = region
        self.schema = schema
        self.settings = tables.settings.for_table(schema.name)
        self.scope = tables.new_scope()
        self.indexes = {
            name: tables.new_scope() for name, index in schema.indexes.items() if not index.local
        }
        self.fills_cost_double = False
        """Whether its fills are consistent reads. Then its scans are cached only on request."""
        self.invalidations = 0
        self._items = tables.items

    def scopes(self) -> list[Scope]:
        return [self.scope, *self.indexes.values()]

    def trust_until(self, time: float = inf) -> None:
        """Let entries that no stamp has voided be served up to `time`."""
        for scope in self.scopes():
            scope.trusted_until = time

    def may_have_entries(self, now: float) -> bool:
        earlier = now - self.settings.stale_if_error
        return any(earlier < scope.used_until for scope in self.scopes())

    def reconfigure(self, settings: CacheSettings) -> None:
        """Other settings void the entries, whose tickets have the old ones in them."""
        if settings != self.settings:
            later = settings.max_staleness - self.settings.max_staleness
            self.trust_until(self.scope.trusted_until + min(later, 0))
            self.settings = settings
            self.invalidate()

    def items_changed(self, keys: Collection[bytes], partitions: Collection[bytes]) -> None:
        self.invalidations += len(keys)
        self.scope.stamp(*keys, *partitions)

    def index_changed(self, name: str, *partitions: bytes) -> None:
        if (scope := self.indexes.get(name)) is not None:
            scope.stamp(*partitions)

    def invalidate(self) -> None:
        """Void every entry, after a change whose effect is not known exactly."""
        self.invalidations += 1
        for scope in self.scopes():
            scope.invalidate()

    def item_ticket(self, key: bytes) -> Ticket:
        return self.scope.ticket(key, self.settings.item_ttl, self.settings.max_staleness)

    def item_entry(self, key: bytes) -> ItemEntry | None:
        """The entry, if it may be served now. This does not count as a read of it."""
        return self._items.get(self.scope.prefix + key, self.scope.stamps.clock())

    def keep_item(self, key: bytes, row: Row | None, ticket: Ticket) -> None:
        """Cache an item, or with None its absence, unless the ticket is already void."""
        if ticket.holds(self.scope.stamps.clock()):
            self._items.put(ItemEntry.of(self.scope.prefix + key, ticket, row))


TimeOfRead = Callable[[CachedTable], float]
"""The time at which a table's tickets must hold for a read. Normally that is now."""


class Tables:
    def __init__(
        self, settings: CacheSettings, clock: Callable[[], float], stamps: Stamps | None = None
    ) -> None:
        self.settings = settings
        self.clock = clock
        self.stamps = stamps or Stamps(clock)
        self.items: Lru[ItemEntry] = Lru(settings.item_memory, clock)
        self.pages: Lru[PageEntry] = Lru(settings.query_memory, clock)
        self.lrus: dict[str, Lru[Any]] = {"item": self.items, "query": self.pages}
        """The two caches, by the name that `Request.cache` gives."""
        self.reconfigured = trio.Event()
        """It is set, and replaced, when the settings are."""
        self._by_name: dict[tuple[str, str], CachedTable] = {}
        self._by_arn: dict[tuple[str, str], CachedTable] = {}
        self._regions: set[str] = set()
        self._scope_numbers = count()
        self._siblings: list[Tables] = []
        self.reply_prefix = b"\x01"
        """What the keys of its cached replies begin with."""

    def sibling(self) -> "Tables":
        """The tables of another database, which share these stamps and budgets."""
        sibling = copy(self)
        sibling._by_name, sibling._by_arn, sibling._siblings = {}, {}, []
        sibling.reply_prefix = b"\x02" + len(self._siblings).to_bytes(4)
        self._siblings.append(sibling)
        return sibling

    def drop_replies(self) -> None:
        """Drop the cached replies, and keep the entries that they were made from."""
        for lru in self.lrus.values():
            lru.drop_replies(self.reply_prefix)

    def __iter__(self) -> Iterator[CachedTable]:
        return iter(list(self._by_name.values()))

    def find(self, region: str, given: str) -> CachedTable | None:
        """The table that a request means by this name or ARN."""
        return self._by_name.get((region, given)) or self._by_arn.get((region, given))

    def find_in_any_database(self, region: str, given: str) -> CachedTable | None:
        found = (each.find(region, given) for each in (self, *self._siblings))
        return next(filter(None, found), None)

    def has(self, name: str) -> bool:
        """Whether a table of this name is cached, in any region."""
        return any((region, name) in self._by_name for region in self._regions)

    def open(self, region: str, schema: TableSchema) -> CachedTable:
        return self.add(CachedTable(self, region, schema))

    def add(self, table: CachedTable) -> CachedTable:
        """Start caching a table, in place of any that had its name."""
        region, schema = table.region, table.schema
        if (earlier := self.find(region, schema.name)) is not None:
            self.forget(earlier)
        table.reconfigure(self.settings.for_table(schema.name))  # it may predate a reload
        self._regions.add(region)
        self._by_name[region, schema.name] = self._by_arn[region, schema.arn] = table
        return table

    def forget(self, table: CachedTable) -> None:
        """Drop a table with its entries and cached replies, and void the fills under way."""
        for scope in table.scopes():
            scope.retire()
        if self.find(table.region, table.schema.name) is table:
            del self._by_name[table.region, table.schema.name]
            del self._by_arn[table.region, table.schema.arn]

    def flush(self, name: str | None = None) -> None:
        """Invalidate the tables of one name, or empty the whole cache."""
        for table in self:
            if name in (None, table.schema.name):
                table.invalidate()
        for sibling in self._siblings:
            sibling.flush(name)
        if name is None:
            self.items.clear()
            self.pages.clear()

    def reconfigure(self, settings: CacheSettings) -> None:
        """Go on with other settings. What they do not concern stays cached."""
        self.settings = settings
        self.reconfigured.set()
        self.reconfigured = trio.Event()
        for lru, budget in (self.items, settings.item_memory), (self.pages, settings.query_memory):
            if lru.budget != budget:
                lru.reset(budget)
        for table in self:
            table.reconfigure(settings.for_table(table.schema.name))
        for sibling in self._siblings:
            sibling.reconfigure(settings)

    def new_scope(self) -> Scope:
        # A prefix begins with a zero byte, and the key of a cached reply never does.
        return Scope(self.stamps, next(self._scope_numbers).to_bytes(6))
