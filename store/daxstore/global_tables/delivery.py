"""Carries each write to the other replicas, where the last writer wins.

All regions share one clock that never repeats, so no two writes tie. The replicas' logs are merged
and delivered in the order of that clock, and the checkpoint moves in the same commit as the items.
So a write arrives once, and the only later write that it can meet is one that the receiving
replica took from a client in the meantime:

    east   put k=1 (t1) ──────────────────────── t2 arrives: k is deleted
    west               delete k (t2) ── t1 arrives: older than the tombstone, so dropped

A row carries the time of its write. A write that leaves no new row, because it deletes or changes
nothing, leaves its time in a tombstone. When that write's own turn comes, everything older has
been delivered, and the tombstone goes.
"""

from collections.abc import Iterator
from functools import partial
from heapq import merge
from operator import attrgetter

import trio
from msgspec.structs import replace

from daxstore.core import changelog
from daxstore.core.bulk import PAGE_BYTES, PAGE_ENTRIES
from daxstore.core.changelog import LogEntry
from daxstore.core.changes import Cause, Change
from daxstore.core.database import Database
from daxstore.core.item_writes import write_item
from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Transaction
from daxstore.engine import View
from daxstore.engine.base import CHUNK_ENTRIES
from daxstore.global_tables.groups import GROUPS, Feed, Group, group_of, replicas, tidy
from daxstore.items.costs import pay_for
from daxstore.protocol.model.images import maybe_image
from daxstore.protocol.model.table import Table
from daxstore.protocol.slices import Sliced

# A commit delivers this many pages, so that delivery outruns the clients who share the writer.
_PAGES = 8

_MADE_HERE = (Cause.CLIENT, Cause.EXPIRY)
"""The causes that are replicated. Writes that a replica received are logged too, but not resent."""


async def deliver_page(database: Database, key: bytes, due: int) -> int | None:
    """Deliver some of a group's writes up to the sequence `due`.

    Returns the sequence number that the next call should wait for, or None if nothing is left.
    """
    view = database.read_view().view
    group = GROUPS.get(view, key)
    if group is None:
        return None
    page: list[LogEntry] = []
    room, waiting = _PAGES * PAGE_BYTES, None
    for entry in _undelivered(view, group):
        if entry.sequence > due or room < 0 or len(page) == _PAGES * PAGE_ENTRIES:
            waiting = entry.sequence
            break
        page.append(entry)
        room -= sum([len(row.json) for row in (entry.old, entry.new) if row])
        if len(page) % CHUNK_ENTRIES == 0:
            await trio.lowlevel.checkpoint()
    if page:
        await database.write(partial(_deliver, known=group, page=page))
    return waiting


def last_write(read_view: ReadView, table: Table, key: bytes) -> int:
    """When the replica's item was last written or deleted, as far as that still matters, or 0."""
    row = read_view.row(table, key)
    return max(row.time if row else 0, _tombstone(read_view, table, key))


def is_superseded(read_view: ReadView, table: Table, key: bytes) -> bool:
    """Whether a later write of the item is on its way from another replica."""
    group = group_of(read_view, table)
    if group is None:
        return False
    known = max(group.delivered, last_write(read_view, table, key))
    return any(last_write(read_view, each, key) > known for each in replicas(read_view, group))


def _undelivered(view: View, group: Group) -> Iterator[LogEntry]:
    """The undelivered entries in order, up to the present commit even if more commits follow."""
    until = changelog.last_sequence(view)
    feeds = [_entries(view, feed, group.delivered, until) for feed in group.feeds]
    return merge(*feeds, key=attrgetter("sequence"))


def _entries(view: View, feed: Feed, after: int, until: int) -> Iterator[LogEntry]:
    for entries in changelog.chunks(view, feed.log, max(after, feed.start), min(until, feed.end)):
        yield from entries


def _deliver(txn: Transaction, known: Group, page: list[LogEntry]) -> Sliced[None]:
    """`known` is the group as it was when `page` was read. A reset may have come in between."""
    group, last = GROUPS.get(txn, known.key), page[-1].sequence
    if group is None or group.delivered != known.delivered:
        return
    if not any(changelog.read(txn, feed.log, last - 1, last)[0] for feed in group.feeds):
        return
    tables = replicas(txn, group)
    for entry in page:
        if entry.cause in _MADE_HERE:
            for table in tables:
                if change := _receive(txn, table, entry):
                    pay_for(txn, change)
            yield
    tidy(txn, replace(group, delivered=last))


def _receive(txn: Transaction, table: Table, entry: LogEntry) -> Change | None:
    """Apply a write unless the replica has it or a later one, as the replica that took it does."""
    key, new = entry.key, entry.new
    tombstone = _tombstone(txn, table, key)
    if tombstone == entry.time and table.replica is not None:
        txn.put(table.replica.tombstones + key, None)
    if tombstone >= entry.time:
        return None
    old = txn.row(table, key)
    if old is not None and old.time >= entry.time:
        return None
    origin = entry.time, entry.region
    return write_item(
        txn, table, key, maybe_image(old), maybe_image(new), Cause.REPLICATION, origin
    )


def _tombstone(read_view: ReadView, table: Table, key: bytes) -> int:
    time = table.replica and read_view.view.get(table.replica.tombstones + key)
    return int.from_bytes(time) if time else 0
