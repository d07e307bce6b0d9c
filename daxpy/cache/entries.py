"""What the caches hold. An entry keeps its data in the form of a reply, which its hits share."""

from functools import lru_cache
from typing import Any

import msgspec

from daxpy.cache.stamps import Ticket
from daxstore.protocol.model.capacity import Consumed
from daxstore.protocol.model.rows import Row
from daxstore.protocol.replies import NO_ITEM, Page, item_in_reply, item_reply


@lru_cache(maxsize=4096)
def interned(size: int) -> int:
    """An equal number that other entries share. One of its own would cost an entry 32 bytes."""
    return size


class CacheEntry(msgspec.Struct, gc=False, kw_only=True):
    """The base of both caches' entries. A plain one has no data, and only holds a cached reply."""

    key: bytes
    ticket: Ticket
    body: bytes = b""
    """The body of the reply to a read that asks for nothing but the data."""
    charge: int = 0
    """The bytes of the budget that the entry and its replies take."""
    epoch: int = 0
    """When it last went to the front of the protected segment, or 0 while it is on probation."""
    reply_key: bytes = b""
    """The key of its first cached reply. Most entries have no other, and so need no tuple."""
    further_keys: tuple[bytes, ...] = ()


class ItemEntry(CacheEntry, gc=False, kw_only=True):
    """A whole item, or its absence."""

    item_size: int = 0

    @classmethod
    def of(cls, key: bytes, ticket: Ticket, row: Row | None) -> "ItemEntry":
        if row is None:
            return cls(key=key, ticket=ticket, body=NO_ITEM)
        return cls(key=key, ticket=ticket, body=item_reply(row.json), item_size=interned(row.size))

    @property
    def value(self) -> Row | None:
        """The row's JSON is a view of the body, so that a batch of hits copies no item."""
        if self.body is NO_ITEM:
            return None
        return Row(item_in_reply(self.body), self.item_size)  # type: ignore[arg-type]


class PageEntry(CacheEntry, gc=False, kw_only=True):
    consumed: Consumed

    @property
    def value(self) -> Page:
        return Page(self.body, self.consumed)


class CachedReply(msgspec.Struct, gc=False):
    """A rendered reply, kept under the raw bytes of its request. It goes when its entry does."""

    entry: CacheEntry
    reply: Any
    counts: Any
    """The `CallCounts` of its table and operation."""
    saved: float
    """The read capacity units that each replay spares the origin."""
    call_body: bytes | None
    """The JSON of its call, unless that is the request itself."""
