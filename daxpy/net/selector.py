"""The driver for plain TCP: one Trio task that polls every socket and answers in that task.

Waking a Trio task costs more than all the rest of a hit. Here Trio watches a single descriptor,
the poller's, and a hit is a read, a call and a write. A socket stays registered for reading, so a
request that waits for its answer costs no further system call either.

The sockets that are ready are all read, then all answered, then all written. Going in and out of
the kernel for each in turn leaves the processor's caches cold, and costs a quarter more.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import socket
from io import FileIO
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
# Most clients are too slow to gain, so spinning is paid for with credit. A spin that finds nothing
# costs as much as two that find a request have earned, or sixteen parks.
_FAILED_SPIN, _GOOD_SPIN, _PARK, _MOST_CREDIT = 16, 8, 1, 64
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
        self._credit = 0
        # Every socket is read into this. Reading into new bytes would leave a hole in the heap
        # beside each entry that a miss caches. A slice of an mmap is bytes.
        self._buffer = mmap.mmap(-1, READ_SIZE)

    def adopt(self, sock: socket.socket, refusal: DynamoError | None) -> None:
        transport = _SocketTransport(
            sock, self._connect, self._poller, self._transports, self._buffer
        )
        transport.send(transport.connection.refuse(refusal) if refusal else b"")

    async def run(self) -> None:
        try:
            while True:
                await trio.lowlevel.wait_readable(self._poller.fileno())
                self._credit = min(self._credit + _PARK, _MOST_CREDIT)
                self._saw_crowd = False
                while self._work():
                    await trio.lowlevel.checkpoint()
        finally:
            for transport in list(self._transports.values()):
                transport.abort()
            self._poller.close()
            self._buffer.close()

    def _work(self) -> bool:
        """Serve until other tasks are due a turn. Tell whether sockets are probably still ready."""
        poll, shared = self._poller.poll, self._shared
        began = last_busy = perf_counter()
        timeout, self._saw_crowd = _TURN if self._saw_crowd else 0, False
        is_spinning = False
        while True:
            if events := poll(timeout, _BATCH):
                self._serve(events)
            if len(events) >= _CROWD:
                timeout, self._saw_crowd = _TURN, True
            if shared.waiting:
                return False  # A request waits for another task, which runs once this one parks.
            now = perf_counter()
            if events:
                if is_spinning:
                    self._credit = min(self._credit + _GOOD_SPIN, _MOST_CREDIT)
                last_busy, is_spinning = now, False
                if now - began > _TURN:
                    return True
            elif timeout or self._credit < _FAILED_SPIN:
                return False
            elif now - last_busy < _SPIN:
                is_spinning = True
            else:
                self._credit -= _FAILED_SPIN
                return False

    def _serve(self, events: list[tuple[int, int]]) -> None:
        transports, after_reading = self._transports, self._shared.after_reading
        batch = [transports[descriptor] for descriptor, _ in events if descriptor in transports]
        for phase in _PHASES:
            if after_reading and phase is _SocketTransport.step:
                after_reading()
            for transport in batch:
                try:
                    phase(transport)
                except Exception as error:
                    log_fault(error)
                    transport.abort()


class _SocketTransport:
    """One socket, as the Transport of its connection."""

    __slots__ = (
        "_buffer",
        "_descriptor",
        "_input",
        "_interest",
        "_output",
        "_poller",
        "_read_into",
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
        buffer: mmap.mmap,
    ) -> None:
        self._socket = sock
        self._descriptor = sock.fileno()
        self._read_into = FileIO(self._descriptor, closefd=False).readinto
        self._buffer = buffer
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
                size = self._read_into(self._buffer)  # None if there is nothing to read yet
            except OSError:
                size = 0
            if size:
                self._input = self._buffer[:size]
            elif size is not None:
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
