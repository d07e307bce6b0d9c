"""Durable readers of a table's streams, for consumers inside the process.

Sequence numbers are unique in the database and rise with time. So one number is a reader's position
in every stream that a table name has had, and in all their shards. Reading in that order keeps each
shard's order and puts parents before children. The change log is not trimmed past that position, so
a reader loses nothing, however long it is stopped.
"""

from collections.abc import Collection
from contextlib import AbstractContextManager
from functools import partial

import msgspec

from daxstore.core import changelog
from daxstore.core.database import Database
from daxstore.core.records import Records
from daxstore.core.transaction import Transaction
from daxstore.core.watch import TableWatch, watching
from daxstore.engine import View
from daxstore.protocol.model.stream_records import RecordPage
from daxstore.streams.catalog import RETENTION, STREAMS, Stream, streams_of
from daxstore.streams.pages import read_all_shards


class Checkpoint(msgspec.Struct, frozen=True):
    after: int
    logs: frozenset[bytes] = frozenset()
    """The change logs that are kept from being trimmed past `after`."""


CHECKPOINTS = Records("checkpoints", Checkpoint)  # by the subscription's name


class Subscription:
    """The position of the reader called `name` in a table's streams. The table need not exist."""

    def __init__(self, database: Database, name: str, region: str, table: str) -> None:
        self._database = database
        self._read_view = database.read_view(region)
        self._name = name
        self._table = table

    def watching(self) -> AbstractContextManager[TableWatch]:
        """A watch that wakes its task whenever the table may have new records."""
        followed = self._read_view.region, self._table
        return watching(self._database, lambda table: (table.region, table.name) == followed)

    async def open(self, latest: bool) -> None:
        """A new reader starts now if `latest`, or else at the oldest record. An old one resumes."""
        if CHECKPOINTS.get(self._read_view.view, self._name.encode()) is None:
            await self._database.write(
                lambda txn: self._save(txn, txn.tick() if latest else txn.sequence_ago(RETENTION))
            )

    async def read(self, limit: int) -> tuple[Stream, RecordPage] | None:
        """The next records, or None if there is no stream. Only `advance` moves past them."""
        view = self._read_view.view
        position = await self.hold()
        unread = self._unread(view, position)
        if not unread:
            return None
        stream = unread[0]

        def end() -> int:
            return (STREAMS.get(view, stream.arn.encode()) or stream).end

        after = max(position, stream.start)
        return stream, await read_all_shards(self._database, stream, end, after, limit)

    async def hold(self) -> int:
        """Keep the logs of any new streams from being trimmed, and return the reader's position.

        A reader that cannot advance calls this now and then, as its table may have been recreated.
        """
        view = self._read_view.view
        checkpoint = CHECKPOINTS.get(view, self._name.encode())
        assert checkpoint is not None, "open comes first"
        if checkpoint.logs != {stream.log for stream in self._unread(view, checkpoint.after)}:
            await self.advance(checkpoint.after)
        return checkpoint.after

    async def advance(self, after: int) -> None:
        """Record durably that everything up to the sequence `after` has been dealt with."""
        await self._database.write(partial(self._save, after=after))

    def _unread(self, view: View, after: int) -> list[Stream]:
        streams = streams_of(view, self._read_view.region, self._table)
        return sorted((each for each in streams if each.end > after), key=lambda each: each.start)

    def _save(self, txn: Transaction, after: int) -> None:
        logs = frozenset(stream.log for stream in self._unread(txn, after))
        _set_checkpoint(txn, self._name, Checkpoint(after, logs))


async def release_others(database: Database, names: Collection[str]) -> list[str]:
    """Stop keeping records for readers that are not among `names`, and return their names.

    Their positions stay, so a reader that returns within the retention period misses nothing.
    """
    released = []
    for key, checkpoint in CHECKPOINTS.items(database.read_view().view):
        name = key.decode()
        if checkpoint.logs and name not in names:
            unheld = Checkpoint(checkpoint.after)
            await database.write(partial(_set_checkpoint, name=name, checkpoint=unheld))
            released.append(name)
    return released


def _set_checkpoint(txn: Transaction, name: str, checkpoint: Checkpoint) -> None:
    before = CHECKPOINTS.get(txn, name.encode()) or checkpoint
    hold = changelog.Hold(checkpoint.after, images="KEYS_ONLY")  # each stream holds its own images
    for log in before.logs | checkpoint.logs:
        changelog.set_hold(
            txn, log, f"subscription:{name}", hold if log in checkpoint.logs else None
        )
    CHECKPOINTS.put(txn, name.encode(), checkpoint)
