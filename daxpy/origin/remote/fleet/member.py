"""Lets many proxies share one reader of each stream, and learn of each other's writes.

Nothing here has to work for the cache to be right. Only stream reports let entries outlive
`max_staleness`, and reports are numbered and carry their own time. So a lost reader, bus or
message, or two readers at once, can only cause misses.

A report's time crosses the bus on the bus's own clock. Each member bounds that clock by a round
trip, and converts with whichever bound makes the time earlier. The members' clocks need not agree.
"""

import logging
import secrets
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import NoReturn

import msgspec
import trio

from daxpy.figures.health import HealthBoard
from daxpy.origin.remote.fleet.bus import Bus, BusError, BusRefusal, BusReplaced
from daxpy.origin.remote.stream.events import (
    Event,
    FollowedStream,
    ItemsWritten,
    StreamReport,
    TableInvalidated,
)
from daxpy.origin.remote.stream.follower import FollowerContext, Followers

_MAX_UNSENT = 10_000
_MAX_PER_MESSAGE = 100
_SEND_PAUSE = 0.005  # lets writes share a message, and so one call to the bus
_RETRY_INTERVAL = 0.5
_RELEASE_TIMEOUT = 0.5

_CHECK_BUS = (
    "Entries live for cache.max_staleness meanwhile. Check that fleet.url leads to a primary that"
    " has room, and whose user may call EVAL and the stream commands"
)

_log = logging.getLogger(__name__)


class Wanted(msgspec.Struct, tag="Wanted", array_like=True):
    """Asks the fleet's reader to follow these streams."""

    streams: list[FollowedStream]


class _BusMessage(msgspec.Struct, array_like=True):
    sender: str
    contents: list[Event | Wanted]


_decode = msgspec.msgpack.Decoder(_BusMessage).decode


class FleetMember:
    """The `EventFeed` of a proxy in a fleet. The member that holds the lease reads the streams."""

    def __init__(
        self, bus: Bus, lease: float, context: FollowerContext, board: HealthBoard
    ) -> None:
        self._board = board
        self._bus = bus
        self._lease = lease
        self._context = replace(context, emit=self._emit)
        self._clock = context.clock
        self._apply = context.emit
        self._id = secrets.token_hex(8)
        self._unsent: deque[Event | Wanted] = deque(maxlen=_MAX_UNSENT)
        self._has_unsent = trio.Event()
        self._followers: Followers | None = None
        self._term = trio.CancelScope()
        self._least_offset, self._greatest_offset = -inf, inf
        """Bounds on the bus's clock minus this proxy's."""
        self._errors: dict[str, BusError] = {}
        """The last error of each use of the bus that has not succeeded since."""

    @property
    def is_reader(self) -> bool:
        return self._followers is not None

    def want(self, streams: list[FollowedStream]) -> None:
        if self._followers is not None:
            self._followers.want(streams)
        else:
            self._post(Wanted(streams))

    def announce(self, event: ItemsWritten | TableInvalidated) -> None:
        self._post(event)

    async def run(self, joined: trio.Event) -> None:
        """`joined` is set after the first try for the lease, whatever came of it."""
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._keep_trying, "send", self._send)
                nursery.start_soon(self._keep_trying, "receive", self._receive)
                while True:
                    await self._contend(nursery)
                    joined.set()
                    await trio.sleep(self._lease / 3)
        finally:
            with trio.move_on_after(_RELEASE_TIMEOUT, shield=True), suppress(BusError):
                await self._bus.release_lease(self._id)
            self._bus.close()

    # The lease

    async def _contend(self, nursery: trio.Nursery) -> None:
        try:
            before = self._clock()
            theirs = await self._bus.time()
            self._least_offset, self._greatest_offset = theirs - self._clock(), theirs - before
            deadline = trio.current_time() + self._lease
            is_ours = await self._bus.hold_lease(self._id, self._lease)
        except BusError as error:
            self._note("lease", error)
            return
        self._note("lease", None)
        if is_ours and not self.is_reader:
            await nursery.start(self._read_streams)
        self._term.deadline = deadline if is_ours else -inf

    async def _read_streams(
        self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
    ) -> None:
        _log.info("This proxy now reads the streams for its fleet")
        try:
            async with trio.open_nursery() as nursery:
                self._term = nursery.cancel_scope
                self._followers = Followers(nursery, self._context)
                task_status.started()
                try:
                    await trio.sleep_forever()
                finally:
                    self._followers = None
        finally:
            _log.info("This proxy no longer reads the streams for its fleet")

    # Messages

    def _emit(self, event: Event) -> None:
        self._apply(event)
        self._post(_shifted(event, self._least_offset))

    def _post(self, content: Event | Wanted) -> None:
        self._unsent.append(content)
        self._has_unsent.set()

    def _note(self, use: str, error: BusError | None) -> None:
        if isinstance(error, BusReplaced):
            return
        if error is not None:
            self._errors[use] = error
            what = "refuses a call" if isinstance(error, BusRefusal) else "is lost"
            self._board.report("bus", "degraded", f"The fleet's bus {what}: {error}", _CHECK_BUS)
            return
        self._errors.pop(use, None)
        if not self._errors:
            self._board.report("bus", "up", "The fleet's bus works")

    async def _keep_trying(self, use: str, task: Callable[[], Awaitable[None]]) -> NoReturn:
        while True:
            try:
                await task()
            except BusError as error:
                self._note(use, error)
            await trio.sleep(_RETRY_INTERVAL)

    async def _send(self) -> NoReturn:
        if "send" in self._errors:
            self._post(Wanted([]))  # an idle proxy too must find out whether it can send again
        while True:
            await self._has_unsent.wait()
            self._has_unsent = trio.Event()
            while unsent := self._unsent:
                contents = [unsent.popleft() for _ in range(min(len(unsent), _MAX_PER_MESSAGE))]
                await self._bus.publish(msgspec.msgpack.encode(_BusMessage(self._id, contents)))
                self._note("send", None)
            await trio.sleep(_SEND_PAUSE)

    async def _receive(self) -> NoReturn:
        position = await self._bus.end()
        while True:
            messages = await self._bus.read(position)
            self._note("receive", None)
            for at, data in messages:
                position = at
                with suppress(msgspec.DecodeError):  # a message that cannot be read counts as lost
                    self._apply_message(_decode(data))
                await trio.lowlevel.checkpoint()

    def _apply_message(self, message: _BusMessage) -> None:
        if message.sender == self._id:
            return
        for content in message.contents:
            if not isinstance(content, Wanted):
                self._apply(_shifted(content, -self._greatest_offset, self._clock()))
            elif self._followers is not None:
                self._followers.want(content.streams)


def _shifted(event: Event, offset: float, latest: float = inf) -> Event:
    """The same event, with its time on another clock."""
    if not isinstance(event, StreamReport):
        return event
    return msgspec.structs.replace(event, read_up_to=min(event.read_up_to + offset, latest))
