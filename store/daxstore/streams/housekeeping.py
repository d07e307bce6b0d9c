"""Deletes the streams that have expired, and updates the holds that format 1 stored."""

from contextlib import suppress
from functools import partial

import trio
from msgspec.structs import replace

from daxstore.core import changelog
from daxstore.core.damage import DamagedData
from daxstore.core.database import Database
from daxstore.core.transaction import Transaction
from daxstore.streams.catalog import KEPT, STREAMS, Stream, forget_stream

# In seconds. Operations already hide old streams, so this only decides when their space is freed.
PURGE_INTERVAL = 3600


async def purge_streams(database: Database) -> None:
    """Delete each closed stream once its log entries are gone, which a subscription can delay."""
    read_view = database.read_view()
    while True:
        closed = [stream for _, stream in STREAMS.items(read_view.view) if not stream.is_open]
        for stream in closed:
            with suppress(DamagedData):  # it is reported, and must not hold up other streams
                left, _ = changelog.read(read_view.view, stream.log, stream.start, stream.end, 1)
                if not left and stream.end < read_view.sequence_ago(KEPT):
                    await database.write(partial(forget_stream, stream=stream))
        if closed:
            await trio.sleep(PURGE_INTERVAL)
        else:
            await database.wait_for(STREAMS)


async def narrow_holds(database: Database) -> None:
    view = database.read_view().view
    for _, stream in STREAMS.items(view):
        hold = changelog.holds(view, stream.log).get(stream.arn)
        if hold is not None and hold.images != stream.view_type:
            await database.write(partial(_narrow_hold, stream=stream))
        await trio.lowlevel.checkpoint()


def _narrow_hold(txn: Transaction, stream: Stream) -> None:
    """Have the log keep only the stream's own images. In format 1 every hold kept both."""
    hold = changelog.holds(txn, stream.log).get(stream.arn)
    if hold is not None:
        changelog.set_hold(txn, stream.log, stream.arn, replace(hold, images=stream.view_type))
