"""The tasks that deliver writes and fill new replicas: one for each global table."""

import logging
from functools import partial
from math import inf

import trio

from daxstore.core import changelog
from daxstore.core.bulk import PAGE_ENTRIES
from daxstore.core.database import Database
from daxstore.core.operations import RETRY_SECONDS
from daxstore.core.read_view import ReadView
from daxstore.engine.base import CHUNK_ENTRIES
from daxstore.global_tables.backfill import fill_chunk
from daxstore.global_tables.delivery import deliver_page
from daxstore.global_tables.groups import GROUPS, Group
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.times import MICROSECONDS
from daxstore.protocol.pending import gather, wait

# Under `store.global_table_lag`, writes that fall due within this many seconds share a commit.
SHORTEST_SLEEP = 0.01

_log = logging.getLogger(__name__)


async def replicate(database: Database) -> None:
    view = database.read_view().view
    served: set[bytes] = set()

    async def serve(key: bytes) -> None:
        while group := GROUPS.get(view, key):
            try:
                await _take_turn(database, group)
            except DynamoError as error:  # a full disk, or a full queue
                _log.warning("Replication of %s will try again: %s", group.name, error.code)
                await trio.sleep(RETRY_SECONDS)
        served.remove(key)  # a reset may bring the group back

    async with trio.open_nursery() as nursery:
        while True:
            for key in sorted({key for key, _ in GROUPS.items(view)} - served):
                served.add(key)
                nursery.start_soon(serve, key)
            await database.wait_for(GROUPS)


async def _take_turn(database: Database, group: Group) -> None:
    read_view = database.read_view()
    if group.backfills:
        job = partial(fill_chunk, key=group.key)
        await wait(gather([database.submit(job) for _ in range(PAGE_ENTRIES // CHUNK_ENTRIES)]))
    waiting = await deliver_page(database, group.key, _due(read_view))
    early = inf if waiting is None else (waiting - _due(read_view)) / MICROSECONDS
    if early <= 0:
        return
    with trio.move_on_after(max(early, SHORTEST_SLEEP)):
        if waiting is not None and not group.backfills:
            await trio.sleep(SHORTEST_SLEEP)
        await database.wait_for(group.key)


def _due(read_view: ReadView) -> int:
    """The sequence number up to which writes have waited out the lag."""
    lag = read_view.settings.global_table_lag
    if not lag:
        return changelog.END_OF_TIME
    now = read_view.sequence_ago(0)
    return int(max(0, now - lag * MICROSECONDS))
