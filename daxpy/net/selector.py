"""The driver for plain TCP: one Trio task that polls every socket and answers in that task.

Waking a Trio task costs more than all the rest of a hit. Here Trio watches a single descriptor,
the poller's, and a hit is a read, a call and a write. A socket stays registered for reading, so a
request that waits for its answer costs no further system call either.

The sockets that are ready are all read, then all answered, then all written. Going in and out of
the kernel for each in turn leaves the processor's caches cold, and costs a quarter more.
"""

from __future__ import annotations

import contextlib
import os
import socket
from time import perf_counter

import trio

from daxpy.net.connection import INPUT, LINGER, READ_SIZE, Need, SharedState
from daxpy.net.errors import log_fault
from daxpy.net.pollers import READABLE, WRITABLE, Poller
from daxpy.net.protocols import ConnectionFactory
from daxstore.protocol.model.errors import DynamoError

# This many sockets are served before the clock is read again: about half a millisecond of hits.
_BATCH = 64
# A larger reply is written at once, so that a batch holds little memory outside the budget.
_HELD_BYTES = 8 * 1024
# How long other Trio tasks may be kept waiting while no request depends on them. Giving them a
# turn costs as much as three hits.
_TURN = 1e-3
# A client in a tight loop sends its next request sooner than Trio can park this task and wake it,
# so the poller is asked again for this long before parking.
_SPIN = 60e-6
# There is no spinning after a park longer than this, because such clients are too slow to gain.
_SHORT_PARK = 250e-6
# When this many sockets are ready at once, more will soon be. The task then waits in the poller
# for up to a turn, which costs a sixth less than spinning and parking between batches.
_CROWD = 4


class SelectorDriver:
    """Serves the sockets that it adopts, and closes them all when `run` is cancelled."""

    def __init__(self, shared: SharedState, connect: ConnectionFactory, poller: Poller) -> None:
        self._shared = shared
        self._connect = connect
        self._poller = poller
        self._transports: dict[int, _SocketTransport] = {}
        self._saw_crowd = False

    def adopt(self, sock: socket.socket, refusal: DynamoError | None) -> None:
        transport = _SocketTransport(sock, self._connect, self._poller, self._transports)
        transport.send(transport.connection.refuse(refusal) if refusal else b"")

    async def run(self) -> None:
        try:
            while True:
                parked = perf_counter()
                await trio.lowlevel.wait_readable(self._poller.fileno())
                spin = _SPIN if perf_counter() - parked < _SHORT_PARK else 0
                self._saw_crowd = False
                while self._work(spin):
                    await trio.lowlevel.checkpoint()
        finally:
            for transport in list(self._transports.values()):
                transport.abort()
            self._poller.close()

    def _work(self, spin: float) -> bool:
        """Serve until other tasks are due a turn. Tell whether sockets are probably still ready."""
        poll, transports, shared = self._poller.poll, self._transports, self._shared
        began = last_busy = perf_counter()
        timeout, self._saw_crowd = _TURN if self._saw_crowd else 0, False
        while True:
            events = poll(timeout, _BATCH)
            if len(events) >= _CROWD:
                timeout, self._saw_crowd = _TURN, True
            batch = [transports[descriptor] for descriptor, _ in events if descriptor in transports]
            for phase in _PHASES:
                if shared.after_reading and phase is _SocketTransport.step:
                    shared.after_reading()
                for transport in batch:
                    try:
                        phase(transport)
                    except Exception as error:
                        log_fault(error)
                        transport.abort()
            if shared.waiting:
                return False  # A request waits for another task, which runs once this one parks.
            now = perf_counter()
            if events:
                last_busy = now
                if now - began > _TURN:
                    return True
            elif now - last_busy >= spin:
                return False


class _SocketTransport:
    """One socket, as the Transport of its connection."""

    __slots__ = (
        "_descriptor",
        "_input",
        "_interest",
        "_output",
        "_poller",
        "_socket",
        "_transports",
        "_unsent",
        "connection",
    )

    def __init__(
        self,
        sock: socket.socket,
        connect: ConnectionFactory,
        poller: Poller,
        transports: dict[int, _SocketTransport],
    ) -> None:
        self._socket = sock
        self._descriptor = sock.fileno()
        self._poller = poller
        self._transports = transports
        self._interest = 0
        # Input and output are held only between the phases of one batch.
        self._input: bytes | None = None
        self._output: bytes | memoryview | None = None
        self._unsent: bytes | memoryview = b""
        self.connection = connect(self)
        transports[self._descriptor] = self

    def read(self) -> None:
        need = self.connection.need
        if self._unsent:
            self.send(self._unsent)
        elif need is INPUT or need is LINGER:
            try:
                self._input = os.read(self._descriptor, READ_SIZE) or None
            except BlockingIOError:
                return
            except OSError:
                pass
            if self._input is None:
                self.abort()
        elif need is Need.TURN:
            self._input = b""
        else:
            self._watch(0)  # More input, or a hang-up, is dealt with after the pending answer.

    def step(self) -> None:
        if (data := self._input) is not None:
            self._input = None
            self._output = self.connection.receive(data)
            if len(self._output) > _HELD_BYTES:
                self.write()

    def send(self, data: bytes | memoryview) -> None:
        # There is earlier output if a pending answer came before the batch's write phase.
        self._output = b"".join((self._output, data)) if self._output else data
        self.write()

    def write(self) -> None:
        if (data := self._output) is None:
            return
        self._output = None
        try:
            sent = os.write(self._descriptor, data) if data else 0
        except BlockingIOError:
            sent = 0
        except OSError:
            self.abort()
            return
        if sent < len(data) or self._unsent:
            self._unsent = memoryview(data)[sent:] or b""
            self.connection.sending(len(self._unsent))
        elif self.connection.need is INPUT and self._interest == READABLE:
            return
        self._follow_need()

    def abort(self) -> None:
        if self._transports.get(self._descriptor) is self:
            del self._transports[self._descriptor]
            self._watch(0)
            self._socket.close()
            self._unsent = b""
            self._input = self._output = None
            self.connection.closed()

    def local_address(self) -> tuple[str, int]:
        host, port, *_ = self._socket.getsockname()
        return host, port

    def _follow_need(self) -> None:
        need = self.connection.need
        if self._unsent or need is Need.TURN:
            # A socket with buffer space is writable at once, so this also queues for a turn.
            self._watch(WRITABLE)
        elif need is Need.CLOSE:
            self.abort()
        else:
            self._watch(READABLE)
            if need is LINGER:
                with contextlib.suppress(OSError):
                    self._socket.shutdown(socket.SHUT_WR)

    def _watch(self, interest: int) -> None:
        if interest == self._interest:
            return
        if not interest:
            self._poller.unregister(self._descriptor)
        elif self._interest:
            self._poller.modify(self._descriptor, interest)
        else:
            self._poller.register(self._descriptor, interest)
        self._interest = interest


_PHASES = (_SocketTransport.read, _SocketTransport.step, _SocketTransport.write)
