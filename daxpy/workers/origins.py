"""A worker's origin, in its two forms: the worker's own view of the store, or the owner."""

from typing import NoReturn

import msgspec
from cachetools import LRUCache

from daxpy.cache.tables import CachedTable, Tables
from daxpy.calls import Call
from daxpy.figures.call_statistics import MAX_TABLES
from daxpy.figures.health import Health
from daxpy.origin.bundled import BundledOrigin
from daxpy.origin.forwarding import Channel
from daxpy.workers.memory import SharedMemory
from daxpy.workers.messages import OpenCachedTable, Send, Submit
from daxpy.workers.tickets import LentSchema
from daxstore.protocol.pending import Later
from daxstore.protocol.requests.batches import BatchWriteItem
from daxstore.protocol.requests.items import PutItem
from daxstore.protocol.requests.shapes import LARGE_BODY
from daxstore.store import Store

_encode = msgspec.msgpack.Encoder().encode


class SnapshotOrigin(BundledOrigin):
    """Reads items and pages from the worker's snapshot, and sends valid calls of other kinds on."""

    def __init__(self, store: Store, tables: Tables, feeds_cache: bool, owner: Channel) -> None:
        super().__init__(store, tables, feeds_cache)
        self._owner = owner

    def send(self, call: Call) -> Later[bytes]:
        if call.route.traits.cache:
            return super().send(call)
        # The owner decodes checked items several times as fast as it would check them again.
        # Expressions gain nothing, since it memoises their parsing. A large body needs slices.
        request = call.request()
        is_plain_put = type(request) is PutItem and request.write.condition is None
        if (is_plain_put or type(request) is BatchWriteItem) and len(call.body) <= LARGE_BODY:
            message = Submit(call.route.region, call.route.operation, _encode(request))
            return self._owner.call(message, bytes)
        return self._owner.call(Send("", call.route, call.body), bytes)


class OwnerOrigin:
    """The owner's origin for one database. It fills no cache, since the owner has the entries."""

    def __init__(self, owner: Channel, memory: SharedMemory, tables: Tables, database: str) -> None:
        self._owner = owner
        self._memory = memory
        self._tables = tables
        self._database = database
        self._opened: LRUCache[tuple[str, str], tuple[LentSchema, CachedTable]]
        self._opened = LRUCache(MAX_TABLES)

    def region(self, signed: str) -> str:
        """The owner resolves it, with each message."""
        return signed

    def send(self, call: Call) -> Later[bytes]:
        return self._owner.call(Send(self._database, call.route, call.body), bytes)

    def open_table(self, region: str, given: str) -> Later[CachedTable | None]:
        """A table that only carries its schema, which DAX's protocol needs."""
        known = self._opened.get((region, given))
        if known is not None and known[0].holds(self._memory):
            return known[1]

        def keep(found: list[LentSchema]) -> CachedTable | None:
            if not found:
                return None
            table = CachedTable(self._tables, region, found[0].schema)
            self._opened[region, given] = found[0], table
            return table

        message = OpenCachedTable(self._database, region, given)
        return self._owner.call(message, list[LentSchema]).then(keep)

    def understands(self, call: Call) -> bool:
        """Never, which keeps the worker's cache from asking for items and pages."""
        return False

    def read_items(self, *_: object) -> NoReturn:
        raise NotImplementedError

    read_page = read_items

    def is_ready(self) -> bool:
        return not self._owner.is_closed

    def health(self) -> Health:
        return Health(self.is_ready())

    def stream_lag(self) -> dict[str, float]:
        return {}
