"""Opens the store or the upstream that the settings name, and starts a proxy in front of it.

What a mode does not use is not imported.
"""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

import trio

from daxpy.app.hosting import Hosting
from daxpy.app.proxy import Proxy
from daxpy.auth.own_keys import own_keys_of
from daxpy.cache.tables import Tables
from daxpy.figures.call_statistics import CallStatistics
from daxpy.net.listening import listen, url_of
from daxpy.net.tls import maybe_tls_context
from daxpy.origin.bundled import BundledOrigin
from daxpy.origin.unknown_tables import warn_of_unknown_tables
from daxpy.sandbox.databases import Databases
from daxpy.service import Service
from daxpy.settings import Settings
from daxpy.triggers.delivery import run_triggers
from daxstore.engine import Engine
from daxstore.protocol.pending import wait
from daxstore.protocol.slices import Slicer
from daxstore.store import Store, open_store

if TYPE_CHECKING:
    from daxpy.aws.signer import Signer


@asynccontextmanager
async def open_proxy(
    settings: Settings,
    clock: Callable[[], float] = time.monotonic,
    wall_clock: Callable[[], float] = time.time,
    hosting: Hosting | None = None,
) -> AsyncIterator[Proxy]:
    """Serve until the block ends, and then drain.

    `clock` times the cache's entries, and `wall_clock` signatures, tokens and sessions.
    """
    hosting = hosting or Hosting()
    tls = maybe_tls_context(settings.tls)
    async with AsyncExitStack() as stack:
        listeners = listen(stack, settings.server.host, settings.server.port)
        url = url_of(listeners[0], has_tls=tls is not None)
        tables, store, signer = hosting.tables(settings, clock), None, None
        slicer = Slicer()
        if settings.postgres.url is not None:
            store, service = await _open_node(stack, settings, tables, slicer)
        else:
            if settings.upstream.url is None:
                store = await _open_store(stack, settings, hosting)
            service, signer = await _open_service(stack, settings, url, store, tables, slicer)
        nursery = await stack.enter_async_context(trio.open_nursery())
        nursery.start_soon(slicer.run)
        databases = await _open_databases(settings, store, service, nursery) if store else None
        needs_no_own_keys = settings.server.allow_anonymous or settings.auth.enabled
        own_keys = (
            None
            if signer is None or needs_no_own_keys
            else own_keys_of(signer, nursery, wall_clock)
        )
        others = hosting.other_processes()
        proxy = Proxy(
            settings, url, store, service, nursery, tls, wall_clock, own_keys, others, databases
        )
        await hosting.start(proxy, listeners, tls, nursery)
        nursery.start_soon(warn_of_unknown_tables, tables, service.origin, proxy.regions)
        yield proxy
        proxy.admin.is_draining = True
        await hosting.drain(proxy)
        nursery.cancel_scope.cancel()


async def _open_service(
    stack: AsyncExitStack,
    settings: Settings,
    url: str,
    store: Store | None,
    tables: Tables,
    slicer: Slicer,
) -> tuple[Service, "Signer | None"]:
    call_statistics = CallStatistics(store.has_table if store else tables.has)
    if store is not None:
        origin = BundledOrigin(store, tables, feeds_cache=settings.caches)
        return Service(origin, tables, settings.caches, call_statistics, slicer), None

    from daxpy.origin.remote.origin import open_remote_origin

    remote = await stack.enter_async_context(
        open_remote_origin(settings.upstream, settings.fleet, tables, call_statistics, url)
    )
    service = Service(remote, tables, settings.caches, call_statistics, slicer)
    service.observers.of_hits.append(remote.checks.note_hit)
    return service, remote.signer


async def _open_databases(
    settings: Settings, store: Store, service: Service, nursery: trio.Nursery
) -> Databases:
    seed = await wait(store.snapshot()) if settings.store.memory else None
    limit = settings.store.max_databases if settings.store.isolate else 0
    return Databases(store, service, seed, limit, nursery)


async def _open_store(stack: AsyncExitStack, settings: Settings, hosting: Hosting) -> Store:
    store = await stack.enter_async_context(open_store(_engine(settings, hosting), settings.store))
    nursery = await stack.enter_async_context(trio.open_nursery())
    stack.callback(nursery.cancel_scope.cancel)
    await _start_duties(store, nursery, settings)
    return store


async def _open_node(
    stack: AsyncExitStack, settings: Settings, tables: Tables, slicer: Slicer
) -> tuple[Store, Service]:
    from daxpy.cluster.opening import open_node_origin

    own, duties = settings.store, partial(_start_duties, settings=settings)
    origin = await stack.enter_async_context(
        open_node_origin(
            settings.postgres, own, own.data, own.read_key(), tables, settings.caches, duties
        )
    )
    statistics = CallStatistics(origin.store.has_table)
    return origin.store, Service(origin, tables, settings.caches, statistics, slicer)


async def _start_duties(store: Store, nursery: trio.Nursery, settings: Settings) -> None:
    """Start the triggers and load the seed. On PostgreSQL, each term of a leader does this."""
    await nursery.start(run_triggers, store, settings.triggers)
    if settings.store.seed is not None:
        from daxpy.transfer.definitions.reader import DefinitionReader
        from daxpy.transfer.seed import seed

        reader = DefinitionReader(settings.store.seed_parameters, settings.store.regions[0])
        await seed(store, settings.store.seed, reader, settings.store.seed_types)


def _engine(settings: Settings, hosting: Hosting) -> Engine:
    if settings.store.memory:
        from daxstore.engine.memory import MemoryEngine

        return MemoryEngine()
    from daxstore.engine.disk import DiskEngine

    return DiskEngine(
        settings.store.data, settings.store.read_key(), renew_readers=hosting.renew_readers
    )
