"""Replicas that are up to `store.replica_lag` behind their table.

A lagging replica is the present with the latest changes undone. The change log has what each
change replaced. Its last `replica_lag` seconds are indexed here by stored key, for the table and
for each index, so that a read costs the same however much has been written.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from heapq import merge
from itertools import chain
from operator import itemgetter
from random import Random
from typing import TypeVar

from sortedcontainers import SortedDict

from daxstore.core import catalog, changelog
from daxstore.core.changes import Commit
from daxstore.core.item_writes import index_entry
from daxstore.core.transaction import Job, Transaction
from daxstore.engine import Chunk, View
from daxstore.engine.base import CHUNK_ENTRIES, KeyValue, take_chunk, walk
from daxstore.lag.holds import update_hold
from daxstore.protocol.model.images import maybe_image
from daxstore.protocol.model.keys import Bounds
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.table import Table
from daxstore.protocol.model.times import MICROSECONDS, Clock
from daxstore.settings import StoreSettings

T = TypeVar("T")

# A partition has three replicas, and one of them is its leader. A global index always lags.
LEADER_SHARE = 1 / 3

_first = itemgetter(0)


class Replicas:
    """The `LaggingReplicas` of a database whose committed data is `view`."""

    def __init__(self, view: View, settings: StoreSettings, clock: Clock) -> None:
        self._view = view
        self._clock = clock
        self._lag = int(settings.replica_lag * MICROSECONDS)
        self._random = Random(settings.replica_seed)
        self._replaced = SortedDict()
        """By stored key: each recent change's sequence and the value before it, oldest first."""
        self._order: deque[tuple[int, bytes]] = deque()
        self._read_to: dict[bytes, int] = {}  # by log
        _, tables = catalog.load(view, settings.regions)
        for table in tables.values():
            self._read_log(table)

    def pick(self, of_global_index: bool) -> View:
        present, now = self._view, self._now()
        self._forget_until(now - self._lag)
        if not of_global_index and self._random.random() < LEADER_SHARE:
            return present
        behind = int(self._random.random() * self._lag)
        return _Past(present, self._replaced, now - behind)

    def with_logging(self, job: Job[T]) -> Job[T]:
        def run(txn: Transaction) -> T:
            before = len(txn.altered)
            result = job(txn)
            for table in txn.altered[before:]:
                update_hold(txn, table)
            return result

        return run

    def follow(self, commit: Commit) -> None:
        self._forget_until(self._now() - self._lag)
        for table in {change.table.log: change.table for change in commit.changes}.values():
            self._read_log(table)
        for table in commit.tables:
            if catalog.TABLES.get(self._view, table.space) is None:
                self._read_to.pop(table.log, None)

    def catch_up(self) -> None:
        self._forget_until(changelog.END_OF_TIME)

    def _now(self) -> int:
        """The present, as a sequence number."""
        now = int(self._clock() * MICROSECONDS)
        return catalog.timeline(self._view, now).sequence_at(now)

    def _read_log(self, table: Table) -> None:
        after = max(self._read_to.get(table.log, 0), self._now() - self._lag)
        for entries in changelog.chunks(self._view, table.log, after):
            for entry in entries:
                after = self._read_to[table.log] = entry.sequence
                for key, row in _overwritten(table, entry):
                    self._replaced.setdefault(key, []).append((after, row and row.pack()))
                    self._order.append((after, key))

    def _forget_until(self, time: int) -> None:
        while self._order and self._order[0][0] <= time:
            _, key = self._order.popleft()
            del self._replaced[key][0]
            if not self._replaced[key]:
                del self._replaced[key]


def _overwritten(table: Table, entry: changelog.LogEntry) -> Iterator[tuple[bytes, Row | None]]:
    """The stored keys that a change wrote, each with the row that was there.

    A change whose images the log lacks cannot be undone, so every replica has it at once.
    """
    if any(row and row.is_stub for row in (entry.old, entry.new)):
        return
    yield table.space + entry.key, entry.old
    if not table.indexes:
        return
    before, after = maybe_image(entry.old), maybe_image(entry.new)
    for index in table.indexes.values():
        old_key, old = index_entry(index.schema, entry.key, before)
        new_key, new = index_entry(index.schema, entry.key, after)
        if old:
            yield index.space + old_key, old.row
        if new and new_key != old_key:
            yield index.space + new_key, None


class _Past:
    """The stored items and index entries as they were at `time`."""

    def __init__(self, present: View, replaced: SortedDict, time: int) -> None:
        self._present = present
        self._replaced = replaced
        self._time = time

    def get(self, key: bytes) -> bytes | None:
        return self._undone(key) if self._has_changed(key) else self._present.get(key)

    def range(self, bounds: Bounds, limit: int = CHUNK_ENTRIES, reverse: bool = False) -> Chunk:
        return take_chunk(self._entries(bounds, limit, reverse), limit)

    def _entries(self, bounds: Bounds, limit: int, reverse: bool) -> Iterator[KeyValue]:
        """Keys are merged before any is skipped, so neither side is read far ahead."""
        stored = chain.from_iterable(walk(self._present, bounds, limit, reverse))
        keys = self._replaced.irange(*bounds, inclusive=(True, False), reverse=reverse)
        recent: Iterator[tuple[bytes, bytes | None]] = ((key, None) for key in keys)
        for key, present in merge(stored, recent, key=_first, reverse=reverse):
            if present is None:
                if self._has_changed(key) and (past := self._undone(key)) is not None:
                    yield key, past
            elif not self._has_changed(key):
                yield key, present

    def _has_changed(self, key: bytes) -> bool:
        changes = self._replaced.get(key)
        return changes is not None and changes[-1][0] > self._time

    def _undone(self, key: bytes) -> bytes | None:
        changes: list[tuple[int, bytes | None]] = self._replaced[key]
        return changes[bisect_right(changes, self._time, key=_first)][1]
