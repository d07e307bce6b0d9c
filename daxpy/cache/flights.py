"""Single flight: concurrent misses share one fetch.

A reader joins only a fetch whose ticket still holds. Otherwise it could get data from before a
write that was answered before the reader arrived:

    first reader    takes a ticket ── origin reads v1 ───────────────────────── gets v1
    writer                            commits v2 ── stamps ── is answered
    second reader                                                  must not join: fetches v2

Nor does a reader join a fetch that may have stalled: an old one, or any if the reader is retrying.
It starts another, whose result also goes to those who still wait for the first.
"""

from typing import Generic, TypeVar

from daxpy.cache.stamps import Ticket
from daxpy.calls import Call
from daxstore.protocol.pending import Pending

T = TypeVar("T")

# DynamoDB answers a read in milliseconds. Applications that tune their SDK retry after about 0.5 s.
_JOINABLE_FOR = 0.4


class Flights(Generic[T]):
    """The flights: fetches under way. The origin runs them, so no reader can cancel one."""

    def __init__(self) -> None:
        self.under_way: dict[bytes, tuple[Ticket, Pending[T], float]] = {}

    def join(self, key: bytes, call: Call, now: float) -> Pending[T] | None:
        if (flight := self.under_way.get(key)) is None:
            return None
        ticket, fetch, started = flight
        may_have_stalled = now >= started + _JOINABLE_FOR or call.is_retry()
        return fetch if ticket.holds(now) and not may_have_stalled else None

    def share(self, key: bytes, ticket: Ticket, fetch: Pending[T]) -> Pending[T]:
        """Let others join `fetch` until it ends."""
        now = ticket.scope.stamps.clock()
        if (stalled := self.under_way.get(key)) is not None and stalled[0].holds(now):
            fetch.subscribe(stalled[1].resolve, stalled[1].fail)
        flight = self.under_way[key] = (ticket, fetch, now)

        def remove(_: object) -> None:
            if self.under_way.get(key) is flight:
                del self.under_way[key]

        fetch.subscribe(remove, remove)
        return fetch
