"""How current a node's copy is, and the reads that wait for it to catch up.

Each heartbeat learns the number of the last commit. Once the copy has that commit, it holds every
write that was acknowledged before the heartbeat began. All reads that wait share the next one.
"""

from collections import deque
from collections.abc import Callable
from math import inf

import msgspec
import trio

from daxstore.engine.postgres.members import LEASE
from daxstore.protocol.model.errors import ServiceUnavailable
from daxstore.protocol.pending import Pending

BEAT_SECONDS = 0.1


def out_of_step() -> ServiceUnavailable:
    return ServiceUnavailable("This node is not in step with PostgreSQL; try again")


class FreshnessCheck(msgspec.Struct):
    """One heartbeat, and the reads that wait for the copy to reach the commit that it finds."""

    began: float
    passed: Pending[None]
    sequence: float = inf
    """The commit that the copy needs. It is unknown until PostgreSQL answers."""


class Freshness:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.as_of = -inf
        """The copy has every write that was acknowledged before this time."""
        self.listeners: list[Callable[[float], None]] = []
        """Each is given `as_of` whenever it changes."""
        self._clock = clock
        self._checks: deque[FreshnessCheck] = deque()
        self._next: Pending[None] = Pending()
        self._wanted = trio.Event()

    @property
    def lag(self) -> float:
        return self._clock() - self.as_of

    @property
    def is_in_step(self) -> bool:
        return self.lag < LEASE

    def catch_up(self) -> Pending[None]:
        """Settles once the copy has every write that has been acknowledged by now."""
        self._wanted.set()
        return self._next

    def next_check(self) -> Pending[None]:
        """Like `catch_up`, but this does not hurry the next heartbeat."""
        return self._next

    async def pause(self) -> None:
        """Wait until the next heartbeat is due, or a read needs it."""
        with trio.move_on_after(BEAT_SECONDS):
            await self._wanted.wait()

    def begin_check(self) -> FreshnessCheck:
        self._checks.append(check := FreshnessCheck(self._clock(), self._next))
        self._next, self._wanted = Pending(), trio.Event()
        return check

    def reach(self, sequence: int) -> None:
        """Note that the copy, and whatever caches it, has the commits up to `sequence`."""
        passed = []
        # A later check that passes also covers an earlier one which got no answer.
        while any(check.sequence <= sequence for check in self._checks):
            passed.append(self._checks.popleft())
        if passed:
            self._set(passed[-1].began)
        for check in passed:
            check.passed.resolve(None)

    def fail(self) -> None:
        """Refuse the reads that wait."""
        self.begin_check()
        while self._checks:
            self._checks.popleft().passed.fail(out_of_step())

    def forget(self) -> None:
        """Vouch for nothing that the copy holds, until the next check passes."""
        self._set(-inf)

    def _set(self, as_of: float) -> None:
        self.as_of = as_of
        for listener in self.listeners:
            listener(as_of)
