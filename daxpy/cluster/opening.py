"""Wires a node to the cache and to the other nodes."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path

import msgspec
import trio

from daxpy.cache.tables import Tables
from daxpy.cluster.identity import NodeIdentity
from daxpy.cluster.origin import NodeOrigin
from daxpy.cluster.peers import Contact, Peers, listen_for_peers
from daxpy.cluster.settings import PostgresSettings
from daxstore.cluster.freshness import BEAT_SECONDS, Freshness
from daxstore.cluster.local_copy import LocalCopy
from daxstore.cluster.node import Duties
from daxstore.cluster.node_store import NodeStore
from daxstore.cluster.opening import open_node, prepare
from daxstore.engine.directory import Key
from daxstore.engine.postgres.connection import PostgresUrl
from daxstore.engine.postgres.members import LEASE
from daxstore.store import StoreSettings


@asynccontextmanager
async def open_node_origin(
    settings: PostgresSettings,
    store_settings: StoreSettings,
    directory: Path,
    key: Key | None,
    tables: Tables,
    feeds_cache: bool,
    duties: Duties,
) -> AsyncIterator[NodeOrigin]:
    url = PostgresUrl(settings.url or "")
    async with AsyncExitStack() as stack:
        own_address = await prepare(url, directory)
        host, identity = settings.peer_host or own_address, NodeIdentity(directory)
        listeners = listen_for_peers(stack, host, settings.peer_port)
        contact = msgspec.json.encode(
            Contact(host, listeners[0].getsockname()[1], identity.certificate)
        )
        copy = stack.enter_context(closing(LocalCopy(directory, key)))
        store = NodeStore(store_settings, Freshness(tables.clock))
        node = await stack.enter_async_context(
            open_node(url, copy, store, contact, settings.log_retention, duties)
        )
        peers = Peers(node, identity)
        origin = NodeOrigin(node, peers, tables, feeds_cache)
        nursery = await stack.enter_async_context(trio.open_nursery())
        nursery.start_soon(peers.serve, listeners, origin.answer_peer)
        nursery.start_soon(peers.follow_leader)
        yield origin
        if store.leads and len(node.members) > 1:
            with trio.move_on_after(LEASE):
                await store.finish_calls()
            await trio.sleep(BEAT_SECONDS)  # for the last replies to reach the other nodes
        nursery.cancel_scope.cancel()
