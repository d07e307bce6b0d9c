"""Falls back to the caller's own read where the upstream will not answer the one that fills.

A fill asks for more than the caller did: a consistent read, of a whole item. A policy may deny
that, and an isolated region may fail it, where the caller's own read would be answered. So a fill
that fails is declined, and the cache sends the caller's read instead. If the refusal lasts,
fills of that kind are suspended. They are then tried in the background, so that no caller waits to
find out whether they work again.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from math import inf
from typing import TypeVar

import trio
from cachetools import LRUCache

from daxpy.aws.availability import REJECTED_CREDENTIALS, Availability
from daxpy.aws.upstream import TimedOut, is_denial, is_throttle
from daxpy.cache.source import FillDeclined
from daxpy.calls import Call
from daxpy.figures.health import HealthBoard
from daxstore.protocol.model.errors import DynamoError, ServiceUnavailable
from daxstore.protocol.pending import spawn

T = TypeVar("T")
Read = Callable[[Call | None], Awaitable[T]]
"""A fill, made for a caller or in the background."""

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 10
_STALLED_AFTER = 2  # seconds in which fills were waiting and none was answered
_MAX_KINDS = 10_000

_ADVICE = (
    "Such misses are passed through and not cached. A fill is a strongly consistent read of whole"
    " items: allow that, or set the table's item_ttl and query_ttl to 0"
)


@dataclass(slots=True)
class _FillKind:
    """The fills of one operation on one table or index."""

    table: str
    operation: str
    failures: int = 0
    """The failures since the last success."""
    failed_at: float = -inf
    trials: int = 0
    """The fills tried in the background since the last success."""
    is_suspended: bool = False
    is_reported: bool = False
    next_trial: float = -inf
    waiting_since: float = inf
    """When the first fill since the last answer was sent."""


class Substitutions:
    def __init__(
        self, nursery: trio.Nursery, availability: Availability, board: HealthBoard
    ) -> None:
        self._availability = availability
        self._nursery = nursery
        self._board = board
        self._kinds: LRUCache[tuple[str, str, str | None], _FillKind] = LRUCache(_MAX_KINDS)

    async def fill(self, table: str, index: str | None, call: Call, read: Read[T]) -> T:
        """The result of `read(call)`. Raises `FillDeclined` if the call is to be sent as it is."""
        operation, now = call.route.operation, trio.current_time()
        kind = self._kinds.setdefault((table, operation, index), _FillKind(table, operation))
        # A retry shows that the caller has already waited too long, perhaps for a fill.
        patience = 0 if call.is_retry() else _STALLED_AFTER
        kind.is_suspended |= now > kind.waiting_since + patience
        if kind.is_suspended:
            if now >= kind.next_trial:
                kind.trials += 1
                kind.next_trial = now + _pause(kind.trials)
                spawn(self._nursery, self._read, kind, read, None)  # `kind` keeps the outcome
            raise FillDeclined
        try:
            return await self._read(kind, read, call)
        except DynamoError as error:
            if isinstance(error, TimedOut) and not self._availability.has_worked_since(now):
                raise  # the caller's own read would only double the wait
            # The cache answers a throttled batch in part. The caller's own read would get nothing.
            if _would_fail_any_read(error) or (is_throttle(error) and operation == "BatchGetItem"):
                raise
            raise FillDeclined from None

    async def _read(self, kind: _FillKind, read: Read[T], call: Call | None) -> T:
        kind.waiting_since = min(kind.waiting_since, trio.current_time())
        try:
            result = await read(call)
        except DynamoError as error:
            if _may_be_the_fills_fault(error):
                self._note_failure(kind, error)
            raise
        finally:
            kind.waiting_since = inf
        kind.failures, kind.trials, kind.is_suspended = 0, 0, False
        if kind.is_reported:
            kind.is_reported = False
            if not any(
                each.is_reported for each in self._kinds.values() if each.table == kind.table
            ):
                message = f"Misses of table {kind.table} are cached again"
                self._board.report("fills", "up", message, table=kind.table)
        return result

    def _note_failure(self, kind: _FillKind, error: DynamoError) -> None:
        """Suspend fills after a denial, which will recur, or after a second failure."""
        # An outage is reported elsewhere.
        is_outage = not self._availability.has_worked_since(kind.failed_at)
        kind.failures, kind.failed_at = kind.failures + 1, trio.current_time()
        if kind.failures > 1 or is_denial(error):
            kind.is_suspended = True
            kind.next_trial = trio.current_time() + _pause(kind.trials)
        if is_denial(error) or (kind.is_suspended and kind.trials and not is_outage):
            kind.is_reported = True
            message = (
                f"The upstream fails {kind.operation} fills of table {kind.table} ({error.code})"
            )
            self._board.report("fills", "degraded", message, _ADVICE, kind.table)


def _pause(trials: int) -> float:
    return min(_FIRST_PAUSE * 2.0 ** min(trials, 10), _LONGEST_PAUSE)


def _would_fail_any_read(error: DynamoError) -> bool:
    """Whether the caller's own read would end in just the same way."""
    return (
        isinstance(error, ServiceUnavailable)
        or error.code == "ResourceNotFoundException"
        or error.code in REJECTED_CREDENTIALS
    )


def _may_be_the_fills_fault(error: DynamoError) -> bool:
    """A caller's invalid request must not suspend the fills of other callers."""
    if error.code == "ValidationException":
        return b"consistent" in error.body().lower()
    return not _would_fail_any_read(error)
