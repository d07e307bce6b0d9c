"""Decides which reads the caches may serve. The rest, bad ones included, go to the origin."""

from functools import partial

from daxpy.cache.answers import Answer
from daxpy.cache.items import ItemCache, RunSliced
from daxpy.cache.pages import QueryCache
from daxpy.cache.reasons import Reason
from daxpy.cache.source import CacheSource, FillDeclined
from daxpy.cache.tables import CachedTable, Tables, TimeOfRead
from daxpy.calls import Call
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.pending import Later, Pending, gather, then
from daxstore.protocol.requests.batches import BatchGetItem
from daxstore.protocol.requests.items import GetItem
from daxstore.protocol.requests.keys import key_to_read, keys_to_read
from daxstore.protocol.requests.pages import PageRequest


class Cache:
    def __init__(
        self,
        tables: Tables,
        source: CacheSource,
        run: RunSliced,
        time_of_read: TimeOfRead | None = None,
    ) -> None:
        time_of_read = time_of_read or (lambda _: tables.clock())
        self._tables = tables
        self._source = source
        self._items = ItemCache(tables, source, run, time_of_read)
        self._pages = QueryCache(tables, source, time_of_read)

    def read(self, call: Call) -> Later[Answer | Reason]:
        """The answer to a valid, eventually consistent read, or why the origin must give it."""
        try:
            answer = self._read(call)
        except FillDeclined:
            return "fill-refused"
        if isinstance(answer, Pending):
            return answer.then(lambda found: found, _unless_declined)
        return answer

    def _read(self, call: Call) -> Later[Answer | Reason]:
        if not self._source.understands(call):
            return "not-understood"
        request, region = call.request(), call.route.region
        if isinstance(request, GetItem):
            table = self._table(region, request.get.table)
            if isinstance(table, Pending):
                return table.then(partial(self._get_item, call, request))
            return self._get_item(call, request, table)
        if isinstance(request, PageRequest):
            return then(self._table(region, request.table), partial(self._page, call, request))
        assert isinstance(request, BatchGetItem)
        tables = gather([self._table(region, given) for given in request.tables])
        return then(tables, partial(self._batch_get, call, request))

    def _table(self, region: str, given: str) -> Later[CachedTable | None]:
        return self._tables.find(region, given) or self._source.open_table(region, given)

    def _get_item(
        self, call: Call, request: GetItem, table: CachedTable | None
    ) -> Later[Answer | Reason]:
        if table is None or not table.settings.item_ttl:
            return _why_uncached(table)
        try:
            key = key_to_read(table.schema, request.get.key, request.get.projection)
        except DynamoError:
            return "not-understood"
        return self._items.get_item(table, call, key, request)

    def _batch_get(
        self, call: Call, request: BatchGetItem, tables: list[CachedTable | None]
    ) -> Later[Answer | Reason]:
        wanted = {}
        for (given, part), table in zip(request.tables.items(), tables, strict=True):
            if table is None or not table.settings.item_ttl:
                return _why_uncached(table)
            if tables.count(table) > 1:
                return "not-understood"
            try:
                keys = keys_to_read(table.schema, part.keys, part.projection)
            except DynamoError:
                return "not-understood"
            wanted[given] = table, dict(zip(keys, part.keys, strict=True))
        return self._items.batch_get(wanted, call, request)

    def _page(
        self, call: Call, request: PageRequest, table: CachedTable | None
    ) -> Later[Answer | Reason]:
        if table is None or not table.settings.query_ttl:
            return _why_uncached(table)
        return self._pages.read(table, call, request)


def _why_uncached(table: CachedTable | None) -> Reason:
    return "table-unavailable" if table is None else "disabled"


def _unless_declined(error: Exception) -> Reason:
    if not isinstance(error, FillDeclined):
        raise error
    return "fill-refused"
