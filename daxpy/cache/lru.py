"""A segmented LRU within a budget of bytes: what is read again outlasts one-off traffic.

    put ─▶ probation ── is read ──▶ protected
               │    ◀── overflows ──┘
               ▼
            evicted

Loading or scanning a table only churns the probation segment. Moving an entry to the front would
be the slowest step of a hit, so that is done once an *epoch*: the time in which new entries fill a
small share of the budget.
"""

from array import array
from collections.abc import Callable
from math import inf
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

from daxpy.cache.entries import CachedReply, CacheEntry, interned
from daxpy.cache.reasons import Reason
from daxpy.cache.stamps import Ticket

E = TypeVar("E", bound=CacheEntry)

# What CPython spends beyond the bytes of keys and bodies: objects, the allocator's rounding, and
# about 300 bytes in hash tables, which churn keeps at three to six slots for each key.
# An entry pays for its first reply in advance, or the process would grow as cold entries turn hot.
# tests/faults/test_memory.py checks the sum.
ENTRY_OVERHEAD = 780
_FURTHER_REPLY_OVERHEAD = 320

_PROTECTED_SHARE = 0.8  # The usual choice for a segmented LRU.
_EPOCHS_PER_BUDGET = 64
_MAX_FURTHER_REPLIES = 7  # More get entries of their own, so that dropping an entry is quick.
_REMEMBERED_EVICTIONS = 1 << 17  # 1 MB


class Lru(Generic[E]):
    """Entries and their cached replies, within `budget` bytes.

    An entry whose ticket is void stays until it is replaced or evicted. It tells why a read
    missed, and `stale_if_error` may serve it.
    """

    def __init__(self, budget: int, clock: Callable[[], float]) -> None:
        self.replies: dict[bytes, CachedReply] = {}
        """To serve a reply, check its entry's ticket, and `touch` the entry once an epoch."""
        self.epoch = 1
        self.evictions = 0
        self._clock = clock
        self.reset(budget)

    def reset(self, budget: int) -> None:
        """Drop every entry, and go on with this budget."""
        self.budget = budget
        self.used = self._protected_bytes = self._bytes_in_epoch = 0
        self.replies.clear()
        # The segments share one budget, and an entry grows with its replies, so cachetools is
        # given no limit of its own.
        self._probation: LRUCache[bytes, Any] = LRUCache(inf)
        self._protected: LRUCache[bytes, Any] = LRUCache(inf)
        self._evicted = array("q")

    def clear(self) -> None:
        self.reset(self.budget)

    def __len__(self) -> int:
        return len(self._probation) + len(self._protected)

    def get(self, key: bytes, now: float) -> E | None:
        """The entry, if its ticket holds. This does not move it to the protected segment."""
        entry = self._find(key)
        return entry if entry is not None and entry.ticket.holds(now) else None

    def read(self, key: bytes, now: float) -> E | Reason:
        """The entry, which moves to the protected segment, or why there is none to serve."""
        if (entry := self._find(key)) is None:
            evicted = self._evicted and self._evicted[hash(key) % _REMEMBERED_EVICTIONS]
            return "evicted" if evicted == hash(key) else "cold"
        if not entry.ticket.holds(now):
            return entry.ticket.why_void(now)
        if entry.epoch != self.epoch:
            self.touch(entry)
        return entry

    def touch(self, entry: CacheEntry) -> None:
        """Move an entry that has been read to the front of the protected segment."""
        if not entry.epoch:
            del self._probation[entry.key]
            self._protected_bytes += entry.charge
        self._protected[entry.key] = entry
        entry.epoch = self.epoch
        self._limit_protected()

    def put(self, entry: CacheEntry, extra: int = 0) -> bool:
        """Keep an entry that holds `extra` bytes beside its body, unless the budget is too small.

        It takes the segment of the entry that it replaces, so a hot item stays so when written.
        """
        charge = len(entry.key) + len(entry.body) + extra + ENTRY_OVERHEAD
        if charge > self.budget:
            return False
        if (earlier := self._find(entry.key)) is not None:
            self._release(earlier)
            entry.epoch = earlier.epoch and self.epoch
        (self._protected if entry.epoch else self._probation)[entry.key] = entry
        self._grow(entry, charge)
        return True

    def holder_for(self, key: bytes, entry_key: bytes, ticket: Ticket) -> CacheEntry | None:
        """The entry that is to hold the reply under `key`: its source, or else a new one."""
        source = self._find(entry_key)
        if source and source.ticket is ticket and len(source.further_keys) < _MAX_FURTHER_REPLIES:
            return source
        holder = CacheEntry(key=key, ticket=ticket)
        return holder if self.put(holder) else None

    def put_reply(self, key: bytes, cached: CachedReply, size: int) -> None:
        """Keep a reply that holds `size` bytes more than its entry does, if both fit the budget."""
        entry = cached.entry
        charge = len(key) + size + (_FURTHER_REPLY_OVERHEAD if entry.reply_key else 0)
        if key == entry.reply_key or key in entry.further_keys:
            self.replies[key] = cached  # It was dropped by `drop_replies`, and is still charged.
        elif entry.charge + charge <= self.budget:
            self.replies[key] = cached
            if entry.reply_key:
                entry.further_keys += (key,)
            else:
                entry.reply_key = key
            self._grow(entry, charge)

    def drop_replies(self, prefix: bytes) -> None:
        for key in [key for key in self.replies if key.startswith(prefix)]:
            del self.replies[key]

    def _find(self, key: bytes) -> E | None:
        entry: E | None = None
        if key in self._protected:
            entry = self._protected[key]
        elif key in self._probation:
            entry = self._probation[key]
        return entry

    def _grow(self, entry: CacheEntry, charge: int) -> None:
        """Charge an entry that is at the front of its segment, and make room at others' cost."""
        entry.charge = interned(entry.charge + charge)
        self.used += charge
        if entry.epoch:
            self._protected_bytes += charge
            self._limit_protected()
        while self.used > self.budget:
            has_other = len(self._probation) > (not entry.epoch)
            self._evict((self._probation if has_other else self._protected).popitem()[1])
        self._bytes_in_epoch += charge
        if self._bytes_in_epoch * _EPOCHS_PER_BUDGET > self.budget:
            self._begin_epoch()

    def _begin_epoch(self) -> None:
        """Begin an epoch, and demote some void entries so that an old hot set frees its room."""
        self.epoch += 1
        now, floor = self._clock(), self._protected_bytes - self._bytes_in_epoch
        self._bytes_in_epoch = 0
        while self._protected and self._protected_bytes > floor:
            key, oldest = self._protected.popitem()
            if oldest.ticket.holds(now):
                self._protected[key] = oldest  # cachetools cannot show it without taking it out
                return
            self._demote(oldest)

    def _limit_protected(self) -> None:
        while self._protected_bytes > self.budget * _PROTECTED_SHARE and len(self._protected) > 1:
            self._demote(self._protected.popitem()[1])

    def _demote(self, entry: CacheEntry) -> None:
        self._protected_bytes -= entry.charge
        entry.epoch = 0
        self._probation[entry.key] = entry

    def _evict(self, entry: CacheEntry) -> None:
        """Release an entry. The hash of its key is kept, to tell why a later read misses."""
        self._release(entry)
        self.evictions += 1
        if not self._evicted:
            self._evicted = array("q", [0]) * _REMEMBERED_EVICTIONS
        self._evicted[hash(entry.key) % _REMEMBERED_EVICTIONS] = hash(entry.key)

    def _release(self, entry: CacheEntry) -> None:
        """Stop counting an entry that leaves, and drop the replies that are still its own."""
        self.used -= entry.charge
        if entry.epoch:
            self._protected_bytes -= entry.charge
        for key in (entry.reply_key, *entry.further_keys):
            if (cached := self.replies.get(key)) is not None and cached.entry is entry:
                del self.replies[key]
