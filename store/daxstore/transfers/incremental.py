"""The net change to each item over a period, for an incremental export.

The period's log entries are merged by key in a scratch space, which is then read in pages. So
memory is one page, and time follows the number of changes and not the table's size.
"""

from collections.abc import AsyncIterator
from functools import partial

import msgspec
import trio
from msgspec.structs import replace

from daxstore.backups.point_in_time import PointInTime
from daxstore.core import changelog
from daxstore.core.bulk import PAGE_BYTES, PAGE_ENTRIES, commit_page
from daxstore.core.damage import DamagedData
from daxstore.core.database import Database
from daxstore.core.transaction import Transaction
from daxstore.long_tasks.pages import stored_values
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.schema import KeySchema
from daxstore.protocol.model.values import Item


class NetChange(msgspec.Struct, frozen=True, array_like=True):
    """An item before its first change in the period, and after its last."""

    old: Row | None
    new: Row | None
    first: int
    """The sequence number of the first change."""
    time: int
    """The time of the last change."""

    @property
    def size(self) -> int:
        return sum(row.size for row in (self.old, self.new) if row)

    def record(self, key: KeySchema, with_old: bool) -> dict[str, Item]:
        """The members of the item's record in an export."""
        rows = {"OldImage": self.old, "NewImage": self.new}
        images = {name: row.item() for name, row in rows.items() if row}
        keys = {each.name: next(iter(images.values()))[each.name] for each in key.attributes}
        if not with_old:
            images.pop("OldImage", None)
        return {"Metadata": {"WriteTimestampMicros": {"N": str(self.time)}}, "Keys": keys} | images


_decode = msgspec.msgpack.Decoder(NetChange).decode


async def net_changes(
    database: Database, start: PointInTime, until: int, exported: int
) -> AsyncIterator[list[NetChange]]:
    """Pages of the changes after `start`, up to and including the time `until`.

    An item that came and went is left out, unless it came by the time `exported`. An earlier
    export may then have it, so its deletion must be told.
    """
    timeline = database.read_view().timeline()
    await _merge_log(database, start, timeline.sequence_at(until), timeline.sequence_at(exported))
    async for page in stored_values(database.read_view().view, start.corrections):
        yield [each for each in map(_decode, page) if each.old or each.new]


async def _merge_log(database: Database, start: PointInTime, until: int, exported: int) -> None:
    """A run that follows an interrupted one ends with the same records."""
    merge = partial(_merge, space=start.corrections, exported=exported)
    page: list[changelog.LogEntry] = []
    size = 0
    for entries in changelog.chunks(database.read_view().view, start.log, start.time, until):
        page += entries
        size += sum(row.size for each in entries for row in (each.old, each.new) if row)
        if len(page) >= PAGE_ENTRIES or size >= PAGE_BYTES:
            await commit_page(database, merge, page)
            page, size = [], 0
        await trio.lowlevel.checkpoint()
    await commit_page(database, merge, page)


def _merge(
    txn: Transaction, entries: list[changelog.LogEntry], space: bytes, exported: int
) -> None:
    for entry in entries:
        if entry.old and entry.old.is_stub:
            raise DamagedData("an item that was overwritten in the period")
        time = txn.timeline().date_of(entry.sequence)
        change = NetChange(entry.old, entry.new, entry.sequence, time)
        if (stored := txn.get(space + entry.key)) is not None:
            earlier = _decode(stored)
            was_exported = not (earlier.old or entry.new) and earlier.first <= exported
            change = replace(
                change, old=entry.old if was_exported else earlier.old, first=earlier.first
            )
        txn.put(space + entry.key, msgspec.msgpack.encode(change))
