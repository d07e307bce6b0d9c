"""Checks a sample of the cache's hits against the upstream, in the background.

A stream does not say when it is stalled, and nothing tells the proxy of a withdrawn permission.
Only reading again shows either. A difference may be a write whose record is on its way, so it
counts only if the entry is still being served, and still differs, once that record is overdue.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import trio

from daxpy.aws.upstream import decoded, is_denial
from daxpy.cache.items import item_units
from daxpy.cache.pages import dependency_of
from daxpy.cache.stamps import Ticket
from daxpy.cache.tables import Tables
from daxpy.calls import Call
from daxpy.figures.call_statistics import CallStatistics
from daxpy.net.errors import log_fault
from daxpy.origin.remote.catalog import OpenTable, RemoteCatalog
from daxpy.origin.remote.fills import Fills
from daxpy.origin.remote.stream.events import digest
from daxpy.origin.remote.turns import CheckTurns
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.values import Item
from daxstore.protocol.replies import UNPROCESSED, Page
from daxstore.protocol.requests.batches import BatchGetItem
from daxstore.protocol.requests.items import GetItem
from daxstore.protocol.requests.keys import checked_key
from daxstore.protocol.requests.names import table_name
from daxstore.protocol.requests.pages import PageRequest

_STREAM_DELAY = 1  # seconds allowed for a record to appear in its stream
_UNITS_PER_SECOND = 4  # a large item or page is checked less often, to keep within this


@dataclass(frozen=True, slots=True)
class _Sample:
    """A cached entry."""

    ticket: Ticket
    units: float
    """The capacity of an eventually consistent read of it."""
    is_right: Callable[[], Awaitable[bool | None]]
    """Reads it from the upstream. None if that leaves it unprocessed."""


class Checks:
    def __init__(
        self,
        nursery: trio.Nursery,
        catalog: RemoteCatalog,
        fills: Fills,
        tables: Tables,
        call_statistics: CallStatistics,
        interval: float,
    ) -> None:
        self.results: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._nursery = nursery
        self._catalog = catalog
        self._fills = fills
        self._tables = tables
        self._call_statistics = call_statistics
        self._interval = interval

    def note_hit(self, call: Call) -> None:
        """Take a call that the cache has just answered as a sign of life, and perhaps check it."""
        now, operation = self._tables.clock(), call.route.operation
        request = call.request()
        for given in request.tables if isinstance(request, BatchGetItem) else [request.subject()]:
            if (opened := self._catalog.opened(table_name(given))) is None:
                continue
            self._catalog.note_read(opened.table)
            if self._needs_checks(opened, now):
                turns = opened.check_turns.setdefault(operation, CheckTurns(now + self._interval))
                turns.note(call)
                if now >= turns.due:
                    turns.due = now + self._start(opened, turns.take(call))

    def _needs_checks(self, opened: OpenTable, now: float) -> bool:
        """An entry that ends before the next check is fetched again, which is check enough."""
        table, interval = opened.table, self._interval
        lasts = now < table.scope.trusted_until or table.settings.max_staleness > interval
        return interval > 0 and (lasts or opened.trust.finding == "denied")

    def _start(self, opened: OpenTable, call: Call) -> float:
        """Gives the seconds until the next check."""
        request, operation = call.request(), call.route.operation
        if isinstance(request, PageRequest):
            sample = self._page_sample(opened, call, request)
        elif isinstance(request, BatchGetItem):
            parts = {table_name(given): part for given, part in request.tables.items()}
            key = random.choice(parts[opened.table.schema.name].keys)
            sample = self._item_sample(opened, operation, key)
        else:
            assert isinstance(request, GetItem)
            sample = self._item_sample(opened, operation, request.get.key)
        if sample is None:
            return self._interval
        self._nursery.start_soon(self._check, opened, operation, sample)
        return max(self._interval, 2 * sample.units / _UNITS_PER_SECOND)

    # A cached reply may outlive the entry that it was made from. There is then nothing to compare,
    # so it is voided, and the next read fetches it.

    def _item_sample(self, opened: OpenTable, operation: str, sent: Item) -> _Sample | None:
        table = opened.table
        key = checked_key(table.schema, sent)
        if (entry := table.item_entry(key)) is None:
            table.items_changed([key], [])
            return None
        cached = entry.value

        async def is_right() -> bool | None:
            (row,) = await self._fills.read_items(table, operation, {key: sent}, None)
            if row is UNPROCESSED:
                return None
            if row is None or cached is None:
                return row is cached
            return row.json == cached.json or digest(row.item()) == digest(cached.item())

        return _Sample(entry.ticket, item_units(cached), is_right)

    def _page_sample(self, opened: OpenTable, call: Call, request: PageRequest) -> _Sample | None:
        table = opened.table
        entry = self._tables.pages.get(
            table.scope.prefix + request.identity(), self._tables.clock()
        )
        if entry is None:
            if not isinstance(found := dependency_of(table, request), str):
                found[0].stamp(found[1])
            return None
        cached: Page = entry.value

        async def is_right() -> bool:
            page = await self._fills.read_page(table, call, request, None)
            return page.body == cached.body or _content(page) == _content(cached)

        return _Sample(entry.ticket, cached.consumed.total, is_right)

    async def _check(self, opened: OpenTable, operation: str, sample: _Sample) -> None:
        name, clock = opened.table.schema.name, self._tables.clock

        async def is_right() -> bool | None:
            verdict = await sample.is_right()
            self._call_statistics[name, operation].saved -= sample.units  # the rest is in `Fills`
            return verdict

        result = "failed"
        try:
            verdict = await is_right()
            if verdict is False:
                await trio.sleep(opened.table.settings.max_staleness + _STREAM_DELAY)
                # The ticket is asked again after the read, which may have seen a new write.
                verdict = not sample.ticket.holds(clock()) or await is_right()
                verdict = not sample.ticket.holds(clock()) or verdict
            if verdict is not None:
                result = "agreed" if verdict else "stale"
        except DynamoError as error:
            result = "denied" if is_denial(error) else "failed"
        except Exception as error:  # no reply, however garbled, may end the server
            log_fault(error)
        self.results[name][result] += 1
        if self._catalog.opened(name) is not opened:
            return
        if result == "agreed":
            opened.trust.note_agreement()
        elif result != "failed":
            opened.trust.distrust("stale" if result == "stale" else "denied")


def _content(page: Page) -> object:
    """Equal for equal pages, in whatever order their members and sets were sent."""
    members = decoded("Query", page.body, dict[str, Any])
    return members | {"Items": [digest(item) for item in members.get("Items", ())]}
