"""The server: accepts connections, gives them to a driver, applies time-outs, and drains."""

import socket
import ssl
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import trio

from daxpy.net.connection import SharedState
from daxpy.net.limits import Limits
from daxpy.net.listeners import accept_forever, allow_descriptors, open_listeners
from daxpy.net.pollers import Poller, maybe_open_poller
from daxpy.net.protocols import UndecidedConnection, WireProtocol
from daxpy.net.selector import SelectorDriver
from daxpy.net.streams import StreamDriver
from daxstore.protocol.model.errors import ServiceUnavailable

__all__ = ["Limits", "SocketServer", "Statistics", "open_listeners"]

# These descriptors are kept for the store's files, the upstream pool and the listeners.
_RESERVED_DESCRIPTORS = 256
# One in this many reserved descriptors may be used to send a refusal to an excess client.
_TURNED_AWAY_SHARE = 8
# This many connections are checked for time-outs before other tasks get a turn: about 0.2 ms.
_SWEEP_BATCH = 500
_DRAIN_POLL = 0.01

Acceptor = Callable[[socket.socket, Callable[[socket.socket], None]], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Statistics:
    """The first three are present values, and the rest are totals."""

    connections: int
    requests_waiting: int
    buffered_bytes: int
    connections_accepted: int
    replies: int  # Those in HTTP.
    dax_replies: int
    refusals: int  # Requests that were malformed, stalled or past a limit.
    timeouts: int


class SocketServer:
    """Serves `protocols` on the same ports. A connection's first bytes choose among them.

    Plain TCP goes to the selector driver if `open_poller` gives a poller, and all else to the
    stream driver. `accept` serves one listener, and `before_answering` is called between reading
    requests and answering them. A server cannot be restarted.
    """

    def __init__(
        self,
        protocols: Sequence[WireProtocol],
        limits: Limits,
        tls: ssl.SSLContext | None = None,
        *,
        open_poller: Callable[[], Poller | None] = maybe_open_poller,
        accept: Acceptor = accept_forever,
        before_answering: Callable[[], None] | None = None,
    ) -> None:
        self._accept_forever = accept
        self._shared = SharedState(limits, after_reading=before_answering)
        self._connect = partial(UndecidedConnection, protocols, self._shared)
        self._tls = tls
        self._open_poller = open_poller
        self._accepted = 0
        self._accepting = trio.CancelScope()
        self._serving = trio.CancelScope()
        self._stopped: trio.Event | None = None

    async def serve(
        self,
        listeners: Sequence[socket.socket],
        task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    ) -> None:
        """Serve until drained or cancelled. Closes the listeners and every connection."""
        self._stopped = trio.Event()
        try:
            with self._serving:
                async with trio.open_nursery() as nursery:
                    adopt = partial(self._adopt, self._start_driver(nursery), *self._capacity())
                    nursery.start_soon(self._apply_timeouts)
                    task_status.started()
                    await self._accept(listeners, adopt)
        finally:
            self._stopped.set()

    async def drain(self) -> None:
        """Stop accepting, close idle connections, and give the rest `drain_timeout` to finish."""
        shared = self._shared
        shared.draining = True
        self._accepting.cancel()
        try:
            with trio.move_on_after(shared.limits.drain_timeout):
                # The pause lets the drivers take up requests that have already arrived.
                while shared.connections:
                    await trio.sleep(_DRAIN_POLL)
                    for connection in list(shared.connections):
                        connection.close_if_idle()
        finally:
            self._serving.cancel()
        if self._stopped is not None:
            await self._stopped.wait()

    def statistics(self) -> Statistics:
        shared = self._shared
        return Statistics(
            connections=len(shared.connections),
            requests_waiting=shared.waiting + len(shared.budget.waiters),
            buffered_bytes=shared.budget.used,
            connections_accepted=self._accepted,
            replies=shared.replies,
            dax_replies=shared.dax_replies,
            refusals=shared.refusals,
            timeouts=shared.timeouts,
        )

    def _start_driver(self, nursery: trio.Nursery) -> SelectorDriver | StreamDriver:
        poller = self._open_poller() if self._tls is None else None
        if poller is None:
            return StreamDriver(self._shared, self._connect, self._tls, nursery)
        driver = SelectorDriver(self._shared, self._connect, poller)
        nursery.start_soon(driver.run)
        return driver

    def _capacity(self) -> tuple[int, int]:
        """How many connections may be served, and how many more may be open for a refusal."""
        wanted = self._shared.limits.connections
        allowed = allow_descriptors(wanted + _RESERVED_DESCRIPTORS)
        served = min(wanted, max(allowed - _RESERVED_DESCRIPTORS, allowed // 2))
        return served, (allowed - served) // _TURNED_AWAY_SHARE

    async def _accept(
        self, listeners: Sequence[socket.socket], adopt: Callable[[socket.socket], None]
    ) -> None:
        with ExitStack() as closing, self._accepting:
            async with trio.open_nursery() as nursery:
                for listener in listeners:
                    nursery.start_soon(self._accept_forever, closing.enter_context(listener), adopt)

    def _adopt(
        self,
        driver: SelectorDriver | StreamDriver,
        served: int,
        turned_away: int,
        sock: socket.socket,
    ) -> None:
        self._accepted += 1
        excess = len(self._shared.connections) - served
        if excess < 0:
            driver.adopt(sock, None)
        elif excess < turned_away:
            driver.adopt(sock, ServiceUnavailable("The server has too many connections; try again"))
        else:
            self._shared.refusals += 1
            sock.close()

    async def _apply_timeouts(self) -> None:
        shared = self._shared
        while True:
            await trio.sleep(1)
            shared.seconds += 1
            for count, connection in enumerate(list(shared.connections), 1):
                if connection in shared.connections:
                    connection.check_time()
                if count % _SWEEP_BATCH == 0:
                    await trio.lowlevel.checkpoint()
