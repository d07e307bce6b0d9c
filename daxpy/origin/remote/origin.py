"""A remote DynamoDB as the cache's origin."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import trio

from daxpy.aws.hosts import AWS_REGION
from daxpy.aws.settings import UpstreamError, UpstreamSettings
from daxpy.aws.upstream import Refused, Upstream
from daxpy.cache.settings import CacheSettings
from daxpy.cache.tables import CachedTable, Tables
from daxpy.calls import Call
from daxpy.figures.call_statistics import CallStatistics
from daxpy.figures.health import Health, HealthBoard
from daxpy.origin.remote.attribute_lists import ListKeeper
from daxpy.origin.remote.catalog import RemoteCatalog
from daxpy.origin.remote.checks import Checks
from daxpy.origin.remote.effects import effect_of, has_only_known_members
from daxpy.origin.remote.fills import Fills
from daxpy.origin.remote.fleet.settings import FleetSettings
from daxpy.origin.remote.probe import UpstreamProbe
from daxpy.origin.remote.stream.events import Event, EventFeed, ItemsWritten, TableInvalidated
from daxpy.origin.remote.stream.follower import FollowerContext, Followers
from daxpy.origin.remote.substitutions import Read, Substitutions
from daxpy.origin.remote.writes import Writes
from daxstore.protocol.model.errors import (
    DynamoError,
    InvalidSignatureException,
    UnknownOperationException,
)
from daxstore.protocol.model.values import Item
from daxstore.protocol.pending import Later, spawn
from daxstore.protocol.replies import BatchRow, Page
from daxstore.protocol.requests.attribute_lists import INTERNAL
from daxstore.protocol.requests.base import STREAMS, TABLES
from daxstore.protocol.requests.names import table_name
from daxstore.protocol.requests.pages import PageRequest

if TYPE_CHECKING:
    from daxpy.origin.remote.fleet.bus import Bus

T = TypeVar("T")

# The proxy starts whether or not the upstream and the bus answer. This is how long they are given.
_START_WAIT = 1
_OPERATION = re.compile(r"[A-Za-z0-9]+")


class RemoteOrigin:
    def __init__(
        self,
        nursery: trio.Nursery,
        upstream: Upstream,
        catalog: RemoteCatalog,
        writes: Writes,
        fills: Fills,
        checks: Checks,
        lists: ListKeeper,
        board: HealthBoard,
        polls: Counter[str],
        call_statistics: CallStatistics,
        caches: bool,
    ) -> None:
        self.catalog = catalog
        self.signer = upstream.signer
        self.probe = UpstreamProbe(upstream)
        self._nursery = nursery
        self._upstream = upstream
        self._writes = writes
        self._fills = fills
        self.checks = checks
        self._lists = lists
        self._board = board
        self._polls = polls
        self._call_statistics = call_statistics
        self._caches = caches
        self._substitutions = Substitutions(nursery, upstream.availability, board)

    def is_ready(self) -> bool:
        """Whether the upstream answers calls. A failed stream or bus only causes misses."""
        return self._upstream.availability.is_up

    def health(self) -> Health:
        checks = {table: dict(results) for table, results in self.checks.results.items()}
        return Health(self.is_ready(), self._board.components(), checks, dict(self._polls))

    def stream_lag(self) -> dict[str, float]:
        return self.catalog.stream_lag()

    def region(self, signed: str) -> str:
        region = self._upstream.addresses.region
        if signed != region and AWS_REGION.fullmatch(signed):
            raise InvalidSignatureException(
                f"Credential should be scoped to a valid region. The request is signed for"
                f" {signed}, and this proxy's upstream is in {region}"
            )
        return region

    def understands(self, call: Call) -> bool:
        return has_only_known_members(call)

    def send(self, call: Call) -> Later[bytes]:
        if call.route.service == INTERNAL:
            return spawn(self._nursery, self._lists.answer, call.body)
        if call.route.service not in (TABLES, STREAMS):
            raise UnknownOperationException("Auto scaling calls are not passed to the upstream")
        if not _OPERATION.fullmatch(call.route.operation):
            raise UnknownOperationException("X-Amz-Target does not name a DynamoDB operation")
        self.probe.refuse_loop(call)
        return spawn(self._nursery, self._send, call)

    def open_table(self, region: str, given: str) -> Later[CachedTable | None]:
        return self.catalog.open(given, to_fill=self._caches)

    def read_items(
        self, table: CachedTable, call: Call, keys: dict[bytes, Item]
    ) -> Later[list[BatchRow]]:
        read = partial(self._fills.read_items, table, call.route.operation, keys)
        return spawn(self._nursery, self._fill, table, None, call, read)

    def read_page(self, table: CachedTable, call: Call, request: PageRequest) -> Later[Page]:
        read = partial(self._fills.read_page, table, call, request)
        return spawn(self._nursery, self._fill, table, request.index, call, read)

    async def _send(self, call: Call) -> bytes:
        effect = effect_of(call)
        with suppress(DynamoError):
            call.request()  # so that it is counted under its table
        if effect is None:
            table = self.catalog.find(table_name(call.table()))
            if table is not None and table.settings.shadow and call.route.traits.cache:
                self.catalog.note_read(table)  # this is all that is seen of a hit in shadow mode
            reply = await self._upstream.send(
                call.route.service, call.route.operation, call.body, call
            )
        elif isinstance(effect, TableInvalidated):
            reply = await self._writes.send_and_invalidate(call, effect)
        else:
            reply = await self._writes.send(call, effect)
        return self._call_statistics.consume_reported("read" if effect is None else "write", reply)

    async def _fill(self, table: CachedTable, index: str | None, call: Call, read: Read[T]) -> T:
        self.catalog.note_read(table)
        try:
            return await self._substitutions.fill(table.schema.name, index, call, read)
        except Refused as error:
            if error.code == "ResourceNotFoundException":
                self.catalog.apply(TableInvalidated(table.schema.name, redefined=True))
            raise


class _LocalFeed(Followers):
    """The feed of a proxy that is in no fleet."""

    def announce(self, event: ItemsWritten | TableInvalidated) -> None:
        """There are no other proxies to inform."""


@asynccontextmanager
async def open_remote_origin(
    settings: UpstreamSettings,
    fleet: FleetSettings,
    tables: Tables,
    call_statistics: CallStatistics,
    own_url: str,
) -> AsyncIterator[RemoteOrigin]:
    """Raises `UpstreamError` if the settings cannot work."""
    board, polls = HealthBoard(), Counter[str]()
    upstream = await trio.to_thread.run_sync(Upstream, settings, own_url, board)
    bus = _fleet_bus(fleet, tables.settings, upstream.addresses.region)
    caches, probed, joined = tables.settings.enabled, trio.Event(), trio.Event()

    def start_feed(apply: Callable[[Event], None]) -> EventFeed:
        call = partial(upstream.call, STREAMS)
        context = FollowerContext(call, apply, settings, tables.clock, polls=polls)
        if bus is None:
            joined.set()
            return _LocalFeed(nursery, context)

        from daxpy.origin.remote.fleet.member import FleetMember

        member = FleetMember(bus, fleet.lease, context, board)
        nursery.start_soon(member.run, joined)
        return member

    async with upstream, trio.open_nursery() as nursery:
        catalog = RemoteCatalog(
            nursery, upstream, tables, settings, board, call_statistics, start_feed
        )
        writes = Writes(upstream, catalog, caches, in_fleet=bus is not None)
        fills = Fills(upstream, call_statistics)
        checks = Checks(nursery, catalog, fills, tables, call_statistics, settings.check_interval)
        lists = ListKeeper(settings.lists_file, bus, nursery)
        origin = RemoteOrigin(
            nursery,
            upstream,
            catalog,
            writes,
            fills,
            checks,
            lists,
            board,
            polls,
            call_statistics,
            caches,
        )
        nursery.start_soon(origin.probe.watch, probed)
        nursery.start_soon(catalog.keep_wanting)
        nursery.start_soon(upstream.signer.keep_fresh)
        with trio.move_on_after(_START_WAIT):
            await probed.wait()
            await joined.wait()
        yield origin
        nursery.cancel_scope.cancel()


def _fleet_bus(fleet: FleetSettings, cache: CacheSettings, region: str) -> "Bus | None":
    if fleet.url is None:
        return None
    if cache.sole_writer or any(table.sole_writer for table in cache.tables.values()):
        raise UpstreamError("sole_writer cannot be set in a fleet, where other proxies write too")

    from daxpy.origin.remote.fleet.bus import Bus

    return Bus(fleet.url, f"{fleet.name}:{region}")
