"""The stored streams and shards, and the functions that open, split and close them."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from daxstore.core import changelog
from daxstore.core.partitions import Partition, partitions
from daxstore.core.read_view import ReadView
from daxstore.core.records import Records
from daxstore.core.transaction import Transaction
from daxstore.engine import View
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.policies import ResourcePolicy
from daxstore.protocol.model.schema import KeySchema
from daxstore.protocol.model.table import Table, ViewType, table_arn
from daxstore.protocol.model.times import DAY, MINUTE, iso_time

# How long DynamoDB keeps a stream record, and how long a shard iterator is valid.
RETENTION = DAY
ITERATOR_LIFE = 15 * MINUTE

GRACE = MINUTE
"""How long a record stays readable after the retention period. Without this, a busy stream's oldest
record would expire between GetShardIterator and GetRecords."""

KEPT = RETENTION + 2 * GRACE + ITERATOR_LIFE
"""How long the log keeps a record. It is long enough that a valid iterator never skips a deleted
record: a reader that falls behind finds one that is too old, and gets an error."""


class Stream(msgspec.Struct, frozen=True, kw_only=True):
    """The entries of `log` with `start < sequence <= end`. It outlives its table."""

    arn: str
    region: str
    table: str
    key: KeySchema
    view_type: ViewType
    log: bytes
    start: int
    end: int = changelog.END_OF_TIME
    policy: ResourcePolicy | None = None

    @property
    def label(self) -> str:
        return self.arn.rpartition("/")[2]

    @property
    def is_open(self) -> bool:
        return self.end == changelog.END_OF_TIME


class Shard(msgspec.Struct, frozen=True, kw_only=True):
    """A stream's entries in `partition` with `start < sequence <= end`."""

    partition: Partition
    start: int
    """No two shards have the same start, so it is also the shard's id."""
    end: int = changelog.END_OF_TIME
    parent: int | None = None

    @property
    def is_open(self) -> bool:
        return self.end == changelog.END_OF_TIME


STREAMS = Records("streams", Stream)  # by ARN
SHARDS = Records("shards", Shard)  # by the stream's start, then the shard's


def streams_of(view: View, region: str, table: str | None, after: str = "") -> Iterator[Stream]:
    """The region's streams with ARNs above `after`."""
    prefix = table_arn(region, "" if table is None else f"{table}/")
    return (stream for _, stream in STREAMS.items(view, prefix.encode(), after.encode()))


def latest_stream(read_view: ReadView, table: Table) -> Stream | None:
    earlier = _arn(table, table.created // 1000 - 1)  # skips deleted tables of the same name
    named = streams_of(read_view.view, table.region, table.name, earlier)
    own = [stream for stream in named if stream.log == table.log]
    return max(own, key=lambda stream: stream.start, default=None)


def enabled_stream(read_view: ReadView, table: Table) -> Stream | None:
    stream = latest_stream(read_view, table)
    return stream if stream and stream.is_open else None


def shards_of(view: View, stream: Stream, after: int = 0) -> Iterator[Shard]:
    """The shards that started after `after`, oldest first, and so parents before children."""
    found = SHARDS.items(view, stream.start.to_bytes(8), shard_key(stream, after))
    return (shard for _, shard in found)


def shard_key(stream: Stream, start: int) -> bytes:
    return stream.start.to_bytes(8) + start.to_bytes(8)


def describe_stream_of(read_view: ReadView, table: Table) -> dict[str, object]:
    """The members of a table's description that are about its stream."""
    stream = latest_stream(read_view, table)
    if stream is None:
        return {}
    members: dict[str, object] = {"LatestStreamArn": stream.arn, "LatestStreamLabel": stream.label}
    if stream.is_open:
        members["StreamSpecification"] = {"StreamEnabled": True, "StreamViewType": stream.view_type}
    return members


def enable_stream(txn: Transaction, table: Table, view_type: ViewType) -> Table:
    """Start a new stream for a table that is in the catalog. Returns the updated table."""
    if enabled_stream(txn, table):
        raise ValidationException(f"Table already has an enabled stream: TableName: {table.name}")
    start = txn.tick()
    stream = Stream(
        arn=_unused_arn(txn, table, max(txn.timeline().date_of(start), table.created) // 1000),
        region=table.region,
        table=table.name,
        key=table.schema.key,
        view_type=view_type,
        log=table.log,
        start=start,
    )
    for partition in partitions(txn, table):
        _put_shard(txn, stream, Shard(partition=partition, start=txn.tick()))
    return _save(txn, table, stream)


def disable_stream(txn: Transaction, table: Table) -> Table:
    """End the table's stream, which stays readable. Returns the updated table."""
    stream = enabled_stream(txn, table)
    if stream is None:
        raise ValidationException(f"Table has no stream to disable: TableName: {table.name}")
    end = txn.tick()
    for shard in list(shards_of(txn, stream)):
        if shard.is_open:
            _put_shard(txn, stream, replace(shard, end=end))
    return _save(txn, table, replace(stream, end=end))


def end_stream(txn: Transaction, table: Table) -> None:
    """End the stream, if there is one, of a table that is about to leave the catalog."""
    if enabled_stream(txn, table):
        disable_stream(txn, table)


def forget_stream(txn: Transaction, stream: Stream) -> None:
    for shard in list(shards_of(txn, stream)):
        SHARDS.delete(txn, shard_key(stream, shard.start))
    STREAMS.delete(txn, stream.arn.encode())


def split_shards(txn: Transaction, table: Table, parents: set[Partition]) -> None:
    """Close the shards of partitions that have just split, and open one for each half."""
    stream = enabled_stream(txn, table)
    if stream is None:
        return
    for shard in list(shards_of(txn, stream)):
        if shard.is_open and shard.partition in parents:
            _put_shard(txn, stream, replace(shard, end=txn.tick()))
            for half in shard.partition.halves():
                _put_shard(txn, stream, Shard(partition=half, start=txn.tick(), parent=shard.start))


def _arn(table: Table, milliseconds: int) -> str:
    return f"{table.arn}/stream/{iso_time(milliseconds * 1000)}"


def _unused_arn(txn: Transaction, table: Table, milliseconds: int) -> str:
    while STREAMS.get(txn, (arn := _arn(table, milliseconds)).encode()) is not None:
        milliseconds += 1
    return arn


def _put_shard(txn: Transaction, stream: Stream, shard: Shard) -> None:
    SHARDS.put(txn, shard_key(stream, shard.start), shard)


def _save(txn: Transaction, table: Table, stream: Stream) -> Table:
    STREAMS.put(txn, stream.arn.encode(), stream)
    hold = changelog.holds(txn, stream.log).get(stream.arn) or changelog.Hold(stream.start, KEPT)
    hold = replace(hold, images=stream.view_type)
    if not stream.is_open:
        hold = replace(hold, closed=stream.end)
        txn.signals.add(STREAMS)
    changelog.set_hold(txn, stream.log, stream.arn, hold)
    table = txn.catalog[table.region, table.name]
    txn.altered.append(table)
    return table
