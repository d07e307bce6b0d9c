"""The store's facade. With `daxstore.protocol` and an engine, it is all that a user needs."""

import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Generator, Iterable
from contextlib import asynccontextmanager, closing
from functools import partial
from typing import Any

import msgspec
import trio

from daxstore.capacity.meter import Usage
from daxstore.core.backlog import SMALL_BODY, Backlog
from daxstore.core.changes import Commit
from daxstore.core.database import Database
from daxstore.core.operations import RETRY_SECONDS, BackgroundTask
from daxstore.core.partitions import partitions
from daxstore.core.prefetcher import CHECK_EVERY
from daxstore.engine import Engine
from daxstore.features import FEATURES, open_database
from daxstore.files.items import Reading
from daxstore.items.batches import read_rows
from daxstore.items.pages import read_page
from daxstore.items.prefetches import after_prefetch, read_keys
from daxstore.kinesis.readers import DestinationReader, unfinished
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.policies import ResourcePolicy
from daxstore.protocol.model.schema import TableSchema
from daxstore.protocol.model.table import Table
from daxstore.protocol.model.times import Clock
from daxstore.protocol.notices import CommitNotice
from daxstore.protocol.operations import request_type
from daxstore.protocol.pending import Later, spawn, wait
from daxstore.protocol.replies import BatchRow, Page
from daxstore.protocol.requests.base import Request
from daxstore.protocol.requests.pages import PageRequest
from daxstore.protocol.requests.tables import CreateTable
from daxstore.protocol.slices import Sliced
from daxstore.reset import Snapshot, reset, take_snapshot
from daxstore.settings import StoreSettings
from daxstore.streams.subscriptions import Subscription, release_others
from daxstore.tables.policies import find_holder
from daxstore.transfers.seeds import seed_table

_log = logging.getLogger(__name__)


__all__ = [
    "DestinationReader",
    "Snapshot",
    "Store",
    "StoreSettings",
    "Subscription",
    "TableStatistics",
    "Usage",
    "open_store",
    "start_store",
]

_HANDLERS = {kind: handler for each in FEATURES for kind, handler in each.operations.items()}
_TABLES_PER_SLICE = 50  # about half a millisecond's work


class TableStatistics(msgspec.Struct, frozen=True):
    name: str
    region: str
    items: int
    bytes: int
    partitions: int
    usage: Usage


class Store:
    """An open store. Where a method takes a region, one that is not configured means the first."""

    def __init__(self, database: Database) -> None:
        self.database = database
        """The core, for the store's own packages and their tests."""
        self.settings = database.settings
        self._followers: list[Callable[[CommitNotice], None]] = []
        self._backlog = Backlog()

    def submit(self, request: Request, region: str = "", body: bytes = b"") -> Later[bytes]:
        """Start a request. Gives the body of the reply, or a `DynamoError`.

        `body` is what the request was parsed from, by which waiting writes are limited in bytes.
        """
        handle = _HANDLERS[type(request)]
        if self.database.prefetcher.is_wanted(CHECK_EVERY if request.cache == "query" else 1):
            handle = partial(after_prefetch, handle)
        if len(body) <= SMALL_BODY or request.changes == "nothing":
            return handle(self.database, region, request)
        return self._backlog.admit(request, body, lambda: handle(self.database, region, request))

    async def call(self, operation: str, region: str = "", /, **members: object) -> Any:
        """Make a request from its wire members, and decode the reply."""
        request = request_type(operation).parse(msgspec.json.encode(members))
        return msgspec.json.decode(await wait(self.submit(request, region)) or b"{}")

    def read_items(self, region: str, table: str, keys: Collection[bytes]) -> Later[list[BatchRow]]:
        """An eventually consistent read of the whole items under these encoded keys."""
        read_view, prefetcher = self.database.read_view(region), self.database.prefetcher
        stored = read_view.table(table)
        if not prefetcher.is_wanted(len(keys)):
            return read_rows(read_view, stored, keys)
        prefetch = prefetcher.start(partial(read_keys, [stored.space + key for key in keys]))
        return prefetch.then(lambda _: read_rows(read_view, read_view.surviving(stored), keys))

    def read_page(self, region: str, request: PageRequest) -> Later[Page]:
        if self.database.prefetcher.is_wanted(CHECK_EVERY):
            return after_prefetch(_start_page, self.database, region, request)
        return _start_page(self.database, region, request)

    def expect_hits(self) -> None:
        """Say that this event loop is serving cache hits, which the disk must not hold up.

        For the next few seconds, requests then wait for the disk in threads.
        """
        self.database.prefetcher.expect_hits()

    def follow_commits(self, listener: Callable[[CommitNotice], None]) -> None:
        """Call `listener` as each commit becomes visible, before its writes are answered."""
        if not self._followers:
            self.database.listen(self._tell_followers)
        self._followers.append(listener)

    def _tell_followers(self, commit: Commit) -> None:
        notice = commit.notice()
        for listener in self._followers:
            listener(notice)

    def region(self, wanted: str) -> str:
        """The region that serves requests for `wanted`."""
        return self.database.read_view(wanted).region

    def find_table(self, region: str, given: str) -> Table | None:
        """The table with this name or ARN, in any status."""
        return self.database.read_view(region).find_table(given)

    def has_table(self, name: str) -> bool:
        """Whether any region has a table of this name."""
        catalog = self.database.read_view().catalog
        return any((region, name) in catalog for region in self.settings.regions)

    def tables(self) -> Iterable[Table]:
        """The tables of every region."""
        return self.database.read_view().catalog.values()

    def resource_policy(self, arn: str) -> ResourcePolicy | None:
        """The policy that governs a table, an index or a stream."""
        holder = find_holder(self.database.read_view(arn.split(":")[3]), arn)
        return holder.policy if holder else None

    def statistics(self) -> Sliced[list[TableStatistics]]:
        read_view = self.database.read_view()
        # The usages are taken in one go, so that a table deleted meanwhile is counted just once.
        usages = [(table, read_view.meter.usage(table)) for table in self.tables()]
        found = []
        for table, usage in usages:
            totals, count = read_view.totals(table.space), len(partitions(read_view, table))
            found.append(
                TableStatistics(table.name, table.region, totals.items, totals.size, count, usage)
            )
            if not len(found) % _TABLES_PER_SLICE:
                yield
        return found

    def damage_count(self) -> int:
        """How many reads and writes have met damaged data since the store was opened."""
        return self.database.damage.count

    def follow_deletions(self, listener: Callable[[str, Usage], None]) -> None:
        """Give `listener` the name and final usage of each table that leaves `statistics`."""
        self.database.follow_deletions(listener)

    def subscription(self, name: str, region: str, table: str) -> Subscription:
        """The durable place of the reader called `name` in a table's streams."""
        return Subscription(self.database, name, region, table)

    async def release_subscriptions(self, keep: Collection[str]) -> list[str]:
        """Stop holding records for the readers that are not in `keep`, and return their names."""
        return await release_others(self.database, keep)

    def destinations(self) -> AsyncGenerator[dict[bytes, DestinationReader], None]:
        """The Kinesis destinations that have records to come: now, and whenever they change."""
        return unfinished(self.database)

    async def seed_table(
        self,
        request: CreateTable,
        read: Callable[[TableSchema], Generator[Reading, None, None]],
        follow_ups: Iterable[tuple[str, dict[str, Any]]] = (),
    ) -> int | None:
        """Make a table with its first items. Returns their number, or None if it exists.

        `follow_ups` are calls that complete a new table's settings, as operation and members.
        """
        count = await seed_table(self.database, request, read)
        for operation, members in () if count is None else follow_ups:
            await self.call(operation, **members)
        return count

    def snapshot(self) -> Later[Snapshot]:
        """All that a store in memory holds, once no backup, import or the like is under way."""
        return spawn(self.database.nursery, take_snapshot, self.database)

    def reset(self, keep_tables: bool = False, to: Snapshot | None = None) -> Later[None]:
        """Empty a store that is in memory, or take it back to a snapshot."""
        return spawn(self.database.nursery, reset, self.database, keep_tables, to)


@asynccontextmanager
async def open_store(
    engine: Engine, settings: StoreSettings | None = None, clock: Clock = time.time
) -> AsyncIterator[Store]:
    """Serve from `engine`, and close it at the end. Unfinished work resumes at the next opening."""
    with closing(engine):
        try:
            async with trio.open_nursery() as nursery:
                yield start_store(nursery, engine, settings or StoreSettings(), clock)
                nursery.cancel_scope.cancel()
        except BaseExceptionGroup as group:
            if len(group.exceptions) > 1:
                raise
            raise group.exceptions[0] from group.exceptions[0].__cause__  # the nursery is ours


def start_store(
    nursery: trio.Nursery, engine: Engine, settings: StoreSettings, clock: Clock = time.time
) -> Store:
    """A store that serves until `nursery` is cancelled. The caller closes `engine`."""
    database = open_database(nursery, engine, settings, clock)
    for task in (task for feature in FEATURES for task in feature.tasks):
        nursery.start_soon(_keep_running, task, database, name=task)
    return Store(database)


def _start_page(database: Database, region: str, request: PageRequest) -> Later[Page]:
    return database.slicer.start(read_page(database.read_view(region), request))


async def _keep_running(task: BackgroundTask, database: Database) -> None:
    while True:
        try:
            return await task(database)
        except DynamoError as error:
            _log.warning("%s will start over: %s", task.__name__, error.code)
        except Exception:
            _log.exception("%s will start over", task.__name__)
        await trio.sleep(RETRY_SECONDS)
