"""The query cache: pages of Query and Scan."""

from __future__ import annotations

from daxpy.cache.answers import Answer
from daxpy.cache.entries import PageEntry
from daxpy.cache.flights import Flights
from daxpy.cache.reasons import Reason
from daxpy.cache.source import CacheSource
from daxpy.cache.stamps import Scope
from daxpy.cache.tables import CachedTable, Tables, TimeOfRead
from daxpy.calls import Call
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.keys import range_partition
from daxstore.protocol.pending import Later, Pending, then
from daxstore.protocol.replies import Page, page_reply
from daxstore.protocol.requests.pages import PageRequest

_CONSUMED_BYTES = 320  # what CPython spends on a `Consumed`


class QueryCache:
    def __init__(self, tables: Tables, source: CacheSource, time_of_read: TimeOfRead) -> None:
        self._time_of_read = time_of_read
        self._lru = tables.pages
        self._clock = tables.clock
        self._source = source
        self._flights: Flights[Page] = Flights()

    def read(self, table: CachedTable, call: Call, request: PageRequest) -> Later[Answer | Reason]:
        now = self._time_of_read(table)
        key = table.scope.prefix + request.identity()
        found = self._lru.read(key, now)
        if not isinstance(found, str):
            body = page_reply(request, found.value)
            return Answer(body, "hit", found.consumed.total, found.ticket, entry_key=key)
        fetch = self._flights.join(key, call, now) or self._fetch(table, key, call, request)
        if isinstance(fetch, str):
            return fetch
        return then(fetch, lambda page: Answer(page_reply(request, page), "miss", reason=found))

    def _fetch(
        self, table: CachedTable, key: bytes, call: Call, request: PageRequest
    ) -> Later[Page] | Reason:
        found = dependency_of(table, request)
        if isinstance(found, str):
            return found
        scope, dependency = found
        ticket = scope.ticket(dependency, table.settings.query_ttl, table.settings.max_staleness)

        def keep(page: Page) -> Page:
            if ticket.holds(self._clock()):
                entry = PageEntry(key=key, ticket=ticket, body=page.body, consumed=page.consumed)
                self._lru.put(entry, _CONSUMED_BYTES)
            return page

        fetch = then(self._source.read_page(table, call, request), keep)
        return self._flights.share(key, ticket, fetch) if isinstance(fetch, Pending) else fetch


def dependency_of(table: CachedTable, request: PageRequest) -> tuple[Scope, bytes] | Reason:
    """What a page depends on: the partition that a query reads, or all that a scan does."""
    scope, schema = table.scope, table.schema.key
    if request.index is not None:
        index = table.schema.indexes.get(request.index)
        if index is None:
            return "not-understood"
        scope, schema = table.indexes.get(index.name, scope), index.key
    if request.key_condition is None:
        return "scan" if table.fills_cost_double and not table.settings.scans else (scope, b"")
    try:
        return scope, range_partition(request.key_condition.resolve(schema))
    except DynamoError:
        return "not-understood"  # the origin will refuse the request, with its own message
