"""The budget's bookkeeping, and what the segments keep."""

import random
from itertools import accumulate

import pytest
from cachetools import LRUCache

from daxpy.cache.entries import CachedReply, CacheEntry
from daxpy.cache.lru import ENTRY_OVERHEAD, Lru
from daxpy.cache.stamps import Scope, Stamps

ENTRY = ENTRY_OVERHEAD + 4


def new_ticket():
    return Scope(Stamps(lambda: 0, slots=1), b"").ticket(b"", ttl=10, max_staleness=10)


def put(lru, number, ticket, extra=0):
    lru.put(CacheEntry(key=number.to_bytes(4), ticket=ticket), extra)


def hits(lru, numbers, ticket):
    """Read through the cache, and count the hits."""
    count = 0
    for number in numbers:
        if isinstance(lru.read(number.to_bytes(4), 0), CacheEntry):
            count += 1
        else:
            put(lru, number, ticket)
    return count


def test_only_entries_that_make_room_count_as_evictions():
    lru, ticket = Lru(3 * ENTRY, lambda: 0), new_ticket()
    for number in (1, 2, 3, 1):
        put(lru, number, ticket)
    assert (lru.used, lru.evictions) == (3 * ENTRY, 0)
    put(lru, 2, ticket, ENTRY)
    assert (lru.used, lru.evictions) == (3 * ENTRY, 1)
    put(lru, 4, ticket, 3 * ENTRY)
    assert (len(lru), lru.used) == (2, 3 * ENTRY)
    reasons = [lru.read(number.to_bytes(4), 10) for number in (1, 3, 4)]
    assert reasons == ["expired", "evicted", "cold"]
    lru.reset(ENTRY)
    assert (len(lru), lru.used, lru.evictions) == (0, 0, 1)


@pytest.mark.parametrize("skew", [0.6, 0.99, 1.2])
@pytest.mark.parametrize("room", [50, 500, 2500])
def test_zipfian_reads_hit_at_least_as_often_as_in_a_plain_lru(skew, room):
    weights = [*accumulate(rank**-skew for rank in range(1, 5001))]
    numbers = random.Random(1).choices(range(5000), cum_weights=weights, k=30_000)
    plain, plain_hits = LRUCache(room), 0
    for number in numbers:
        plain_hits += number in plain
        plain[number] = None
    assert hits(Lru(room * ENTRY, lambda: 0), numbers, new_ticket()) >= plain_hits


def test_a_hot_set_that_has_become_void_gives_up_its_room():
    lru, past, present = Lru(1000 * ENTRY, lambda: 0), new_ticket(), new_ticket()
    assert hits(lru, [*range(800)] * 2, past) == 800
    past.scope.invalidate()
    assert [hits(lru, range(1000, 1700), present) for _ in range(4)][-1] == 700


def test_the_books_balance_and_no_reply_outlives_its_entry():
    lru, tickets = Lru(20 * ENTRY, lambda: 0), [new_ticket(), new_ticket()]
    tickets[1].scope.invalidate()
    chance = random.Random(2)
    for _ in range(5000):
        number, size = chance.randrange(30), chance.choice([0, 0, 0, ENTRY, 17 * ENTRY])
        key, reply_key = number.to_bytes(4), b"r%d" % chance.randrange(40)
        if chance.random() < 0.4:
            put(lru, number, chance.choice(tickets), size)
            assert lru.read(key, 10) not in ("cold", "evicted")
        elif isinstance(lru.read(key, 0), CacheEntry) and (
            holder := lru.holder_for(reply_key, key, tickets[0])
        ):
            lru.put_reply(reply_key, CachedReply(holder, b"", None, 0, None), size)
        entries = [*lru._probation.values(), *lru._protected.values()]
        assert sum(entry.charge for entry in entries) == lru.used <= lru.budget
        assert all(any(r.entry is each for each in entries) for r in lru.replies.values())
