"""A worker: an ordinary proxy, which leaves to the owner all that is not a DynamoDB call."""

import os
import socket
import time
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import trio

from daxpy.admin.figures import OtherProcesses
from daxpy.app import Proxy, tune_collector
from daxpy.auth.own_keys import OwnKey, OwnKeys
from daxpy.auth.resources import Resources
from daxpy.cache.stamps import SLOTS, Stamps
from daxpy.cache.tables import Tables
from daxpy.figures.call_statistics import CallStatistics
from daxpy.http.messages import Handler, Head, HttpRequest, Response
from daxpy.net.server import SocketServer
from daxpy.net.tls import maybe_tls_context
from daxpy.observing import logs
from daxpy.origin.forwarding import Channel
from daxpy.service import Service
from daxpy.settings import Settings
from daxpy.workers.accepting import FairAcceptor
from daxpy.workers.commits import CommitEvent, CommitFeed, Flushed, Intercepting
from daxpy.workers.memory import SharedMemory
from daxpy.workers.messages import (
    AnswerHttp,
    FetchOwnKey,
    Launch,
    RenewSnapshot,
    SendReport,
    ToWorker,
    UseSettings,
    WorkerReport,
)
from daxpy.workers.origins import SnapshotOrigin
from daxpy.workers.relaying import NoResources, Relay, RelayingService
from daxpy.workers.shares import reads_in_workers, worker_share
from daxpy.workers.sockets import SocketChannel
from daxstore.engine.reader import FileReader
from daxstore.following import FollowingStore, follow_store
from daxstore.protocol.pending import Later, Pending, then, wait
from daxstore.protocol.slices import Slicer


async def run_worker(launch: Launch) -> None:
    """Serve until the owner says to drain. Raises `EOFError` if the owner goes."""
    settings = worker_share(launch.settings.settings())
    logs.configure(settings.log)
    async with AsyncExitStack() as stack:
        await _Worker(launch, settings).run(stack)


class _WorkerProxy(Proxy):
    def __init__(self, owner: Channel, *arguments: Any, **options: Any) -> None:
        self._owner = owner
        super().__init__(*arguments, **options)

    def route(self, head: Head) -> Handler:
        if head.method == "POST" and head.target:
            return super().route(head)
        return partial(self._forward, head)

    def service_of(self, access_key: str) -> Service:
        if self.settings.store.isolate and isinstance(self.service, RelayingService):
            return self.service.isolated(access_key)
        return self.service

    def _resources(self) -> Resources:
        return super()._resources() if self.store else NoResources()

    def _forward(self, head: Head, request: HttpRequest) -> Pending[Response]:
        message = AnswerHttp(head, request.body, request.sent_body, request.raw_head)
        return self._owner.call(message, tuple[int, bytes, bytes]).then(_response)


def _response(rendered: tuple[int, bytes, bytes]) -> Response:
    status, opening, body = rendered
    response = Response(body, status)
    response.opening = opening
    return response


class _Worker:
    _feed: CommitFeed
    _proxy: _WorkerProxy

    def __init__(self, launch: Launch, settings: Settings) -> None:
        self._launch = launch
        self._settings = settings
        self._memory = SharedMemory(launch.memory, settings.server.workers)
        # If the owner goes, clients lose their connections at once, as they would with one process.
        self._owner = SocketChannel(
            socket.socket(fileno=launch.calls), ToWorker, self._handle, partial(os._exit, 0)
        )
        self._relay = Relay(self._owner, self._memory)
        slots = SLOTS if reads_in_workers(settings) else 1  # others use the owner's stamps
        self._tables = Tables(settings.cache, time.monotonic, Stamps(time.monotonic, slots))
        self._store: FollowingStore | None = None
        self._acceptor = FairAcceptor(
            self._memory, launch.index, lambda: self._proxy.server.statistics().connections
        )
        self._drain = trio.Event()
        self._slicer = Slicer()

    async def run(self, stack: AsyncExitStack) -> None:
        launch, settings = self._launch, self._settings
        service = await self._open_service(stack)
        tls = maybe_tls_context(settings.tls)
        nursery = await stack.enter_async_context(trio.open_nursery())
        own_keys = None
        if launch.own_keys is not None:
            own_keys = OwnKeys(launch.own_keys, self._fetch_own_key, nursery, time.time)
        accept = self._acceptor.accept_forever
        self._proxy = proxy = _WorkerProxy(
            self._owner,
            settings,
            launch.url,
            self._store,
            service,
            nursery,
            tls,
            time.time,
            own_keys,
            OtherProcesses(),
            make_server=partial(SocketServer, accept=accept, before_answering=self._feed.catch_up),
        )
        self._feed.renew()
        tune_collector()
        await nursery.start(proxy.server.serve, [socket.socket(fileno=n) for n in launch.listeners])
        nursery.start_soon(self._slicer.run)
        nursery.start_soon(self._feed.run)
        nursery.start_soon(self._serve_owner)
        await self._drain.wait()
        await proxy.server.drain()
        nursery.cancel_scope.cancel()

    async def _open_service(self, stack: AsyncExitStack) -> Service:
        launch, settings, tables = self._launch, self._settings, self._tables
        feed = partial(CommitFeed, socket.socket(fileno=launch.feed), self._memory, launch.position)
        if not reads_in_workers(settings):
            self._feed = feed(None, self._apply)
            return RelayingService(self._relay, tables, settings.caches, settings.auth.enabled)
        reader = FileReader(settings.store.data, launch.key)
        store = await stack.enter_async_context(follow_store(reader, settings.store))
        self._store, self._feed = store, feed((store, reader), self._apply)
        origin = SnapshotOrigin(store, tables, settings.caches, self._owner)
        return Service(
            origin, tables, settings.caches, CallStatistics(store.has_table), self._slicer
        )

    def _apply(self, event: CommitEvent) -> None:
        if isinstance(event, Flushed):
            self._tables.flush(event.table)
        elif isinstance(event, Intercepting):
            self._proxy.service.intercept(self._relay.interceptor() if event.is_on else None)
        elif self._store is not None:
            self._store.apply(event.notice)

    async def _fetch_own_key(self, afresh: bool) -> OwnKey | None:
        kind: Any = OwnKey | None
        return await wait(self._owner.call(FetchOwnKey(afresh), kind))

    async def _serve_owner(self) -> None:
        await self._owner.serve()
        raise EOFError

    def _handle(self, message: ToWorker) -> Later[object]:
        if isinstance(message, SendReport):
            return self._report(message)
        if isinstance(message, RenewSnapshot):
            self._feed.renew()
        elif isinstance(message, UseSettings):
            self._proxy.reload(worker_share(message.settings()))
        else:
            self._drain.set()
        return None

    def _report(self, request: SendReport) -> Later[WorkerReport]:
        self._acceptor.publish()
        self._acceptor.restore_turns()
        hot_keys, (watched_until, followed) = self._proxy.figures.hot_keys, request.hot_keys
        # A worker that has the catalog knows for itself which tables to follow.
        hot_keys.adopt((watched_until, hot_keys.followed if self._store else followed))
        reads = self._store.take_reads() if self._store else {}
        figures = self._proxy.service.run_sliced(self._proxy.figures.of_this_process())
        return then(figures, partial(WorkerReport, reads=reads))
