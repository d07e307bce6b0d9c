"""Long work, run a slice at a time so that other requests are served in between."""

from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from time import perf_counter
from typing import Any, TypeVar

import trio

from daxstore.protocol.model.errors import ThrottlingException
from daxstore.protocol.pending import Later, Pending
from daxstore.protocol.units import MEGABYTE

T = TypeVar("T")

Sliced = Generator[Any, None, T]
"""Work that yields wherever it may be paused. Commits can happen during a pause.

It may yield the bytes of memory that it has taken since its last pause, and keeps until its end.
"""

SLICE_SECONDS = 0.0005
"""How long the store's work should hold the event loop: a cache hit may wait this long."""
SLICE_BYTES = 256 * 1024
"""How much JSON can be copied in that time. Decoding so much takes a few milliseconds."""

# While unfinished work holds more than this, only the oldest advances, and so frees its memory.
_SHARED_BYTES = 16 * MEGABYTE
# While it holds more than this, new work waits unstarted.
MAX_HELD_BYTES = 48 * MEGABYTE
# This is several times the connections that a server takes, each of which has one request.
MAX_WAITING = 65_536
_LEAST_BYTES = 4096  # a generator's frames, and its request


def finish(work: Sliced[T]) -> T:
    """Run all the slices now."""
    try:
        while True:
            next(work)
    except StopIteration as finished:
        result: T = finished.value
        return result


class SliceTimer:
    """For long work that has a task of its own, which calls `pause_if_due` between its steps."""

    def __init__(self) -> None:
        self._due = perf_counter() + SLICE_SECONDS

    async def pause_if_due(self) -> None:
        if perf_counter() > self._due:
            await trio.lowlevel.checkpoint()
            self._due = perf_counter() + SLICE_SECONDS


@dataclass(slots=True, eq=False)
class _Running:
    work: Sliced[Any]
    outcome: Pending[Any]
    held: int = 0


class Slicer:
    """One task that gives unfinished work a slice each in turn, within a limit on its memory."""

    def __init__(self) -> None:
        self.held = 0
        """The bytes that started work holds."""
        self._by_age: dict[_Running, None] = {}
        self._turns: deque[_Running] = deque()
        self._waiting: deque[_Running] = deque()
        self._idle = trio.lowlevel.ParkingLot()

    def start(self, work: Sliced[T]) -> Later[T]:
        """Run the first slice now, if there is room. Most work finishes within it."""
        if self.held > MAX_HELD_BYTES or self._waiting:
            if len(self._waiting) >= MAX_WAITING:
                raise ThrottlingException("Too many long reads are waiting")
            running = _Running(work, Pending())
            self._waiting.append(running)
            return running.outcome
        try:
            taken = next(work)
        except StopIteration as finished:
            result: T = finished.value
            return result
        running = _Running(work, Pending())
        self._enter(running, taken or 0)
        self._idle.unpark()
        return running.outcome

    async def run(self) -> None:
        while True:
            if self._turns or self._waiting:
                await trio.lowlevel.checkpoint()
            else:
                await self._idle.park()
            self._advance(self._choose())

    def _enter(self, running: _Running, taken: int) -> None:
        self._by_age[running] = None
        self._turns.append(running)
        self._count(running, _LEAST_BYTES + taken)

    def _count(self, running: _Running, taken: int) -> None:
        running.held += taken
        self.held += taken

    def _choose(self) -> _Running:
        if self._waiting and self.held <= MAX_HELD_BYTES:
            self._enter(self._waiting.popleft(), 0)
        elif self.held > _SHARED_BYTES:
            return next(iter(self._by_age))
        else:
            self._turns.rotate(-1)
        return self._turns[-1]

    def _advance(self, running: _Running) -> None:
        try:
            self._count(running, next(running.work) or 0)
        except StopIteration as finished:
            self._leave(running)
            running.outcome.resolve(finished.value)
        except Exception as error:
            self._leave(running)
            running.outcome.fail(error)

    def _leave(self, running: _Running) -> None:
        del self._by_age[running]
        self._turns.remove(running)
        self.held -= running.held
