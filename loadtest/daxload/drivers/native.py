"""daxload's own generator: one thread, one poll loop, one request in flight per connection.

A server that answers in ten microseconds leaves the generator no more than that, most of it
spent in the kernel. So there is no event-loop library here, and replies are only framed; the few
that are checked are put aside until the round is over.

In a closed loop, a connection sends its next request when it has its reply. In an open loop,
requests fall due on a fixed schedule and are timed from then, however long they had to wait for
a free connection.
"""

import contextlib
import gc
import socket
import ssl
import time
from collections import deque
from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import Self

from daxload.calls import LoadCall, is_right
from daxload.endpoint import Endpoint
from daxload.measurement import GRACE_PERIOD, SAMPLES, TICK, UNANSWERED, Measurement, OnTick, Pace
from daxload.peers.usage import CpuMeter
from daxload.replies import Framer, Reply, cache_state
from daxload.signing import RequestSigner
from daxload.workload import Workload
from daxpy.net.pollers import READABLE, WRITABLE, PortablePoller, maybe_open_poller

_RECEIVE_SIZE = 65536  # malloc maps fresh pages for each buffer of twice this size
_SPIN = 0.002  # polls sleep in whole milliseconds, so the last of a wait is spent spinning
_MAX_SAMPLE_BYTES = 32 * 2**20
_MAX_UNANSWERED = 1_000_000  # latencies recorded for an open loop's backlog; the rest are counted
_NOT_READY = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class _LoadConnection:
    __slots__ = ("background", "call", "framer", "paced", "requests", "socket", "started", "unsent")

    socket: socket.socket
    framer: Framer

    def __init__(
        self, requests: Iterator[tuple[LoadCall, bytes]], background: bool, paced: bool
    ) -> None:
        self.requests = requests
        self.background = background
        self.paced = paced
        self.call: LoadCall | None = None  # in flight
        self.started = 0.0
        self.unsent: bytes | memoryview = b""


class Generator:
    """Holds the connections of some workloads, and runs one round after another on them."""

    def __init__(
        self, endpoint: Endpoint, workloads: Sequence[Workload], rate: float | None = None
    ) -> None:
        self._endpoint = endpoint
        self._workloads = workloads
        self._rate = rate
        self._poller = maybe_open_poller() or PortablePoller()
        self._connections: dict[int, _LoadConnection] = {}
        self._free: deque[_LoadConnection] = deque()  # paced, and waiting for a request to fall due
        self._begin(0)

    def __enter__(self) -> Self:
        signer = RequestSigner(self._endpoint)
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            for workload in self._workloads:
                requests = signer.requests(workload)
                paced = self._rate is not None and not workload.background
                for _ in range(workload.connections):
                    self._open(_LoadConnection(requests, workload.background, paced))
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        for connection in list(self._connections.values()):
            self._close(connection)
        self._poller.close()

    def run(self, seconds: float, on_tick: OnTick = lambda elapsed, rate: None) -> Measurement:
        """Send for `seconds`, then wait for the outstanding replies."""
        with _frozen_gc():
            self._begin(seconds)
            cpu = time.thread_time()
            for connection in list(self._connections.values()):
                self._next(connection, self._start)
            while (now := perf_counter()) < self._end:
                self._work_until(min(now + TICK, self._end))
                self._measurement.tick(perf_counter() - self._start, on_tick)
            self._measurement.busy = max(0, time.thread_time() - cpu - self._spun) / seconds
            while self._awaits_replies() and (now := perf_counter()) < self._end + GRACE_PERIOD:
                self._work_until(now + _SPIN)
        self._measurement.overtime = perf_counter() - self._end
        self._give_up()
        self._check_samples()
        self._measurement.count_hits()
        return self._measurement

    def _begin(self, seconds: float) -> None:
        self._measurement = Measurement("daxload", seconds)
        self._samples: list[tuple[LoadCall, bytes]] = []
        self._sample_bytes = 0
        self._free.clear()
        self._scheduled = 0  # requests that the open loop has sent
        self._spun = 0.0
        self._start = self._next_sample = perf_counter()
        self._end = self._start + seconds

    # The loop

    def _work_until(self, deadline: float) -> None:
        poll, connections, receive = self._poller.poll, self._connections, self._receive
        while (now := perf_counter()) < deadline:
            wait = deadline - now
            if self._rate is not None:
                wait = min(wait, self._send_due(now))
                now = perf_counter()
            events = poll(wait, len(connections))
            # All replies are timed before anything is sent, so that none waits behind a send.
            answered = []
            for descriptor, _ in events:
                connection = connections[descriptor]
                if connection.unsent:
                    self._send_rest(connection)
                elif receive(connection):
                    answered.append(connection)
            for connection in answered:
                self._next(connection, now)
            if not wait and not events:
                self._spun += perf_counter() - now

    def _send_due(self, now: float) -> float:
        """Send what is due and can be sent. Returns how long it is safe to sleep."""
        while self._free and (due := self._due(self._scheduled)) < self._end:
            if due > now:
                return max(0, due - now - _SPIN)
            self._scheduled += 1
            self._send(self._free.popleft(), due)
        return TICK

    def _due(self, position: int) -> float:
        return self._start + position / self._rate if self._rate else self._end

    def _next(self, connection: _LoadConnection, now: float) -> None:
        connection.call = None
        if connection.paced:
            self._free.append(connection)
        elif now < self._end:
            self._send(connection, None)

    def _send(self, connection: _LoadConnection, due: float | None) -> None:
        connection.call, request = next(connection.requests)
        connection.started = due or perf_counter()
        try:
            sent = connection.socket.send(request)
        except OSError:  # a full buffer or a broken connection; the poll will tell which
            sent = 0
        if sent < len(request):
            connection.unsent = memoryview(request)[sent:]
            self._poller.modify(connection.socket.fileno(), WRITABLE)

    def _send_rest(self, connection: _LoadConnection) -> None:
        try:
            connection.unsent = connection.unsent[connection.socket.send(connection.unsent) :]
        except _NOT_READY:
            return
        except OSError:
            self._on_closed(connection)
            return
        if not connection.unsent:
            self._poller.modify(connection.socket.fileno(), READABLE)

    def _receive(self, connection: _LoadConnection) -> bool:
        """Returns whether the reply is now complete."""
        framer, call, measurement = connection.framer, connection.call, self._measurement
        try:
            reply = framer.feed(connection.socket.recv(_RECEIVE_SIZE))
        except _NOT_READY:
            return False
        except OSError:
            self._on_closed(connection)
            return False
        if reply is None or call is None:
            return False
        now = perf_counter()
        if framer.status == 200:
            series = (call.operation.label, cache_state(reply), connection.background)
            measurement.latencies[series].append(int((now - connection.started) * 1e6))
            if now < self._end and not connection.background:
                measurement.completed += 1
            if now > self._next_sample:
                self._keep_sample(call, reply, now)
        else:
            measurement.errors[Reply(reply).refusal(call.action).kind] += 1
        if not framer.keep_alive:
            self._reopen(connection)
        return True

    # Connections

    def _open(self, connection: _LoadConnection) -> None:
        connection.socket = self._endpoint.connect()
        connection.socket.setblocking(False)
        connection.framer = Framer()
        connection.unsent = b""
        self._connections[connection.socket.fileno()] = connection
        self._poller.register(connection.socket.fileno(), READABLE)

    def _close(self, connection: _LoadConnection) -> None:
        self._poller.unregister(connection.socket.fileno())
        del self._connections[connection.socket.fileno()]
        connection.socket.close()

    def _reopen(self, connection: _LoadConnection) -> None:
        self._close(connection)
        self._open(connection)

    def _on_closed(self, connection: _LoadConnection) -> None:
        """Reconnect after the server closed the connection. A request in flight is an error."""
        self._reopen(connection)
        if connection.call is not None:
            self._measurement.errors["connection lost"] += 1
            self._next(connection, perf_counter())

    # The end of a round

    def _awaits_replies(self) -> bool:
        in_flight = any(connection.call for connection in self._connections.values())
        return in_flight or self._due(self._scheduled) < self._end

    def _give_up(self) -> None:
        """Count the unanswered requests, each with the time that it has waited as its latency."""
        now = perf_counter()
        stuck = [connection for connection in self._connections.values() if connection.call]
        for connection in stuck:
            self._record_unanswered(now - connection.started, connection.background)
            connection.call = None
            self._reopen(connection)
        backlog = range(self._scheduled, int(self._measurement.seconds * (self._rate or 0)))
        for position in backlog[:: len(backlog) // _MAX_UNANSWERED + 1]:
            self._record_unanswered(now - self._due(position), background=False)
        if stuck or backlog:
            self._measurement.errors[UNANSWERED] = len(stuck) + len(backlog)

    def _record_unanswered(self, waited: float, background: bool) -> None:
        self._measurement.latencies[UNANSWERED, "", background].append(int(waited * 1e6))

    def _keep_sample(self, call: LoadCall, reply: bytes, now: float) -> None:
        self._next_sample = now + self._measurement.seconds / SAMPLES
        if self._sample_bytes < _MAX_SAMPLE_BYTES:
            self._sample_bytes += len(reply)
            self._samples.append((call, reply))

    def _check_samples(self) -> None:
        table = self._workloads[0].table
        for call, raw in self._samples:
            reply = Reply(raw)
            self._measurement.record_check(reply.is_intact() and is_right(table, call, reply.body))


def measure(
    endpoint: Endpoint, workloads: Sequence[Workload], pace: Pace, on_tick: OnTick, meter: CpuMeter
) -> Measurement:
    with Generator(endpoint, workloads, pace.rate) as generator:
        if pace.warmup:
            generator.run(pace.warmup)
        with meter:
            return generator.run(pace.duration, on_tick)


def prime(endpoint: Endpoint, workload: Workload) -> None:
    """Send the workload's whole pool at least once, so that a cache holds what it can of it."""
    unsent = len(workload.pool)
    with Generator(endpoint, [workload]) as generator:
        while unsent > 0:
            done = generator.run(TICK / 2)
            unsent -= sum(map(len, done.latencies.values())) + done.errors.total()
            if done.errors[UNANSWERED]:
                return


@contextlib.contextmanager
def _frozen_gc() -> Iterator[None]:
    """Exempt the request pools from garbage collection, whose pauses would count as latency."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
