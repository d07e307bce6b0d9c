"""Reads a page of stream records from the change log."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Raw

from daxstore.core import changelog
from daxstore.core.changes import Cause
from daxstore.core.database import Database
from daxstore.core.partitions import WHOLE
from daxstore.core.read_view import ReadView
from daxstore.protocol.model.keys import key_hash
from daxstore.protocol.model.stream_positions import sequence_number
from daxstore.protocol.model.stream_records import RecordPage, StreamRecord
from daxstore.protocol.model.times import MICROSECONDS
from daxstore.protocol.model.values import item_size
from daxstore.protocol.pending import wait
from daxstore.protocol.slices import Sliced
from daxstore.streams.catalog import Shard, Stream

PAGE_BYTES = 1024 * 1024  # DynamoDB's limit; the largest record (two 400 KB images) fits

EXPIRY_IDENTITY = {"PrincipalId": "dynamodb.amazonaws.com", "Type": "Service"}

_split_members = msgspec.json.Decoder(dict[str, Raw]).decode
_decode = msgspec.json.Decoder().decode


def read_page(
    read_view: ReadView, stream: Stream, current_shard: Callable[[], Shard], after: int, limit: int
) -> Sliced[RecordPage]:
    """Up to `limit` of a shard's records above the sequence `after`.

    All shards share one log, so this skips the entries of other shards. A shard may close between
    slices, and later entries belong to its children, so `current_shard` is called for each slice.
    """
    records: list[StreamRecord] = []
    room = PAGE_BYTES
    while True:
        shard = current_shard()
        low, high = shard.partition.low, shard.partition.high
        timeline = read_view.timeline()
        entries, more = changelog.read(read_view.view, stream.log, after, shard.end)
        room_before = room
        for entry in entries:
            if low <= key_hash(entry.key) < high:
                members = _record(stream, entry, timeline.date_of(entry.sequence))
                room -= members["dynamodb"]["SizeBytes"]
                if room < 0 or len(records) == limit:
                    return RecordPage(records, after, is_full=True)
                records.append(StreamRecord(entry.sequence, members))
            after = entry.sequence
        if not more:
            return RecordPage(records, after, is_full=False, is_last=not shard.is_open)
        del entries  # The records have all of it that they need.
        yield room_before - room


async def read_all_shards(
    database: Database, stream: Stream, current_end: Callable[[], int], after: int, limit: int
) -> RecordPage:
    """`read_page` for the stream as one shard. Its last page leads to the stream's end."""

    def whole_stream() -> Shard:
        return Shard(partition=WHOLE, start=stream.start, end=current_end())

    reading = read_page(database.read_view(), stream, whole_stream, after, limit)
    page = await wait(database.slicer.start(reading))
    return page._replace(after=current_end()) if page.is_last else page


def _record(stream: Stream, entry: changelog.LogEntry, time: int) -> dict[str, Any]:
    old, new, view_type = entry.old, entry.new, stream.view_type
    row = new or old
    assert row is not None
    attributes = _split_members(row.json)
    keys = {part.name: _decode(attributes[part.name]) for part in stream.key.attributes}
    change = {"ApproximateCreationDateTime": time // MICROSECONDS, "Keys": keys}
    size = item_size(keys)
    if new and view_type in ("NEW_IMAGE", "NEW_AND_OLD_IMAGES"):
        change["NewImage"] = Raw(new.json)
        size += new.size
    if old and not old.is_stub and view_type in ("OLD_IMAGE", "NEW_AND_OLD_IMAGES"):
        change["OldImage"] = Raw(old.json)
        size += old.size
    change["SequenceNumber"] = sequence_number(entry.sequence)
    change["SizeBytes"] = size
    change["StreamViewType"] = view_type
    members: dict[str, Any] = {
        "eventID": f"{stream.start:016x}{entry.sequence:016x}",
        "eventName": "REMOVE" if new is None else "INSERT" if old is None else "MODIFY",
        "eventVersion": "1.1",
        "eventSource": "aws:dynamodb",
        "awsRegion": stream.region,
        "dynamodb": change,
    }
    if entry.cause is Cause.EXPIRY:
        members["userIdentity"] = EXPIRY_IDENTITY
    return members
