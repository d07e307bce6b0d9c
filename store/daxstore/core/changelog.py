"""Each table's log of changes, kept for as long as some consumer holds it.

Streams, triggers, restores, backups and replication all read this one log. An entry's sequence
number is unique in the whole database and stands for its commit time (see `timeline`), so a
position in a log is also a point in time. A table whose log has no hold logs nothing.
"""

from collections.abc import Iterator
from functools import partial

import msgspec
from msgspec.structs import replace

from daxstore.core.catalog import HEADER
from daxstore.core.changes import Cause
from daxstore.core.read_view import ReadView
from daxstore.core.records import Records
from daxstore.core.timeline import END_OF_TIME as END_OF_TIME
from daxstore.core.transaction import LARGE_BYTES, Transaction
from daxstore.engine import View, walk
from daxstore.engine.base import CHUNK_ENTRIES
from daxstore.protocol.model.keys import Bounds
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.table import ViewType


class LogEntry(msgspec.Struct, frozen=True, gc=False, array_like=True):
    sequence: int
    key: bytes
    old: Row | None
    new: Row | None
    """An image that no hold asked for is a stub."""
    cause: Cause
    time: int
    """When the write was first made, which for a replicated one is before `sequence`."""
    region: int
    """Where the write was first made, as an index into `Header.regions`."""


class Hold(msgspec.Struct, frozen=True):
    """A consumer's claim on the entries above `after`."""

    after: int
    window: int | None = None
    """If set, entries older than this many microseconds are not needed."""
    closed: int | None = None
    """When the consumer stopped needing new entries. The hold lapses a window later."""
    images: ViewType = "NEW_AND_OLD_IMAGES"
    """The images that the consumer needs in new entries."""

    def needs_after(self, read_view: ReadView) -> int:
        if self.window is None:
            return self.after
        return max(self.after, read_view.sequence_ago(self.window))

    def has_lapsed(self, read_view: ReadView) -> bool:
        return self.closed is not None and self.needs_after(read_view) >= self.closed


HOLDS = Records("holds", dict[str, Hold])  # by log, then by consumer

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(LogEntry).decode


def append(txn: Transaction, log: bytes, entry: LogEntry) -> None:
    key, old, new = log + entry.sequence.to_bytes(8), entry.old, entry.new
    size = (len(old.json) if old else 0) + (len(new.json) if new else 0)
    if size > LARGE_BYTES:
        txn.put_lazily(key, partial(_encode, entry), size)
    else:
        txn.put(key, _encode(entry))


def read(
    view: View,
    log: bytes,
    after: int,
    until: int = END_OF_TIME,
    limit: int = CHUNK_ENTRIES,
    reverse: bool = False,
) -> tuple[list[LogEntry], bool]:
    """A chunk of the entries with `after < sequence <= until`, and whether more may follow."""
    entries, more = view.range(_bounds(log, after, until), limit, reverse)
    return [_decode(data) for _, data in entries], more


def chunks(
    view: View, log: bytes, after: int, until: int = END_OF_TIME
) -> Iterator[list[LogEntry]]:
    """All the entries with `after < sequence <= until`. Commits may happen between chunks."""
    for entries in walk(view, _bounds(log, after, until)):
        yield [_decode(data) for _, data in entries]


def last_sequence(view: View) -> int:
    """A sequence number at or above every committed log entry, and below every later one."""
    header = HEADER.get(view)
    return header.time if header else 0


def holds(view: View, log: bytes) -> dict[str, Hold]:
    return HOLDS.get(view, log) or {}


def set_hold(txn: Transaction, log: bytes, consumer: str, hold: Hold | None) -> None:
    """Take, move or close a hold, or release it with None.

    This may replace the log's table in the catalog, so look the table up again afterwards.
    """
    held = holds(txn, log)
    if hold is None:
        held.pop(consumer, None)
    else:
        held[consumer] = hold
    HOLDS.put(txn, log, held)
    txn.signals.add(HOLDS)
    wanted = {hold.images for hold in held.values() if hold.closed is None}
    logged, images = bool(wanted), _union(wanted)
    for table in txn.catalog.values():
        if table.log == log and (table.logged, table.logged_images) != (logged, images):
            txn.put_table(replace(table, logged=logged, logged_images=images))


def trim(txn: Transaction, log: bytes) -> bool:
    """Delete a chunk of the entries that no hold needs. Returns whether more may be left."""
    held = holds(txn, log)
    live = {consumer: hold for consumer, hold in held.items() if not hold.has_lapsed(txn)}
    needed = min((hold.needs_after(txn) for hold in live.values()), default=END_OF_TIME)
    last, more = txn.delete_chunk(_bounds(log, 0, needed))
    if last:  # Each hold notes what is gone, since a clock regression moves its window back.
        gone = int.from_bytes(last[len(log) :])
        live = {name: replace(hold, after=max(hold.after, gone)) for name, hold in live.items()}
    if not live and not more:
        HOLDS.delete(txn, log)
    elif live != held:
        HOLDS.put(txn, log, live)
    return more


def _union(wanted: set[ViewType]) -> ViewType:
    images: set[ViewType] = wanted - {"KEYS_ONLY"}
    return "NEW_AND_OLD_IMAGES" if len(images) > 1 else next(iter(images), "KEYS_ONLY")


def _bounds(log: bytes, after: int, until: int) -> Bounds:
    return log + (after + 1).to_bytes(8), log + (until + 1).to_bytes(8)
