"""What differs between a server of one process and a server with workers."""

import gc
import socket
import ssl
from collections.abc import Callable
from typing import TYPE_CHECKING

import trio

from daxpy.admin.figures import OtherProcesses
from daxpy.cache.tables import Tables
from daxpy.settings import Settings

if TYPE_CHECKING:
    from daxpy.app.proxy import Proxy


def tune_collector() -> None:
    """Call this once a serving process has started."""
    gc.freeze()  # the collector need not scan what start-up allocated
    gc.set_threshold(2_000)  # Python 3.13's default: a group of writes allocates more than 700


class Hosting:
    """Runs a proxy in this process alone. `daxpy.workers` has one that uses several."""

    def tables(self, settings: Settings, clock: Callable[[], float]) -> Tables:
        return Tables(settings.cache, clock)

    def other_processes(self) -> OtherProcesses:
        return OtherProcesses()

    async def renew_readers(self) -> None:
        """Have the other processes that read the disk store begin new read transactions."""
        await trio.lowlevel.checkpoint()

    async def start(
        self,
        proxy: "Proxy",
        listeners: list[socket.socket],
        tls: ssl.SSLContext | None,
        nursery: trio.Nursery,
    ) -> None:
        await nursery.start(proxy.admin.run, proxy.route_admin, tls)
        await nursery.start(proxy.server.serve, listeners)

    async def drain(self, proxy: "Proxy") -> None:
        await proxy.server.drain()
