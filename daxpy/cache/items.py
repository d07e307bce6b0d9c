"""The item cache: whole items and known-absent keys, for GetItem and each key of BatchGetItem."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from operator import itemgetter

from daxpy.cache.answers import Answer, CacheOutcome
from daxpy.cache.flights import Flights
from daxpy.cache.reasons import Reason
from daxpy.cache.source import CacheSource
from daxpy.cache.stamps import Ticket
from daxpy.cache.tables import CachedTable, Tables, TimeOfRead
from daxpy.calls import Call
from daxstore.protocol.model.capacity import read_units
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.throttling import THROTTLING_CODES
from daxstore.protocol.model.values import Item
from daxstore.protocol.pending import Later, Pending, gather, then
from daxstore.protocol.replies import (
    UNPROCESSED,
    BatchRow,
    batch_get_reply_in_slices,
    get_item_reply,
)
from daxstore.protocol.requests.batches import BatchGetItem
from daxstore.protocol.requests.items import GetItem
from daxstore.protocol.slices import Sliced

ItemKeys = dict[bytes, Item]
"""Keys as the store encodes them, each with the form in which it was sent."""
RunSliced = Callable[[Sliced[bytes]], Later[bytes]]


class ItemCache:
    def __init__(
        self, tables: Tables, source: CacheSource, run: RunSliced, time_of_read: TimeOfRead
    ) -> None:
        self._lru = tables.items
        self._source = source
        self._run = run
        self._time_of_read = time_of_read
        self._flights: Flights[BatchRow] = Flights()

    def get_item(
        self, table: CachedTable, call: Call, key: bytes, request: GetItem
    ) -> Later[Answer | Reason]:
        now = self._time_of_read(table)
        found = self._lru.read(table.scope.prefix + key, now)
        if isinstance(found, str):
            (row,) = self._fetch(table, call, {key: request.get.key}, now)
            if isinstance(row, Pending):
                return row.then(partial(_miss, request, found))
            return _miss(request, found, row)
        is_plain = request.get.projection is None and request.capacity == "NONE"
        body = found.body if is_plain else get_item_reply(request, found.value)
        return Answer(body, "hit", _units(found.item_size), found.ticket, entry_key=found.key)

    def batch_get(
        self, wanted: dict[str, tuple[CachedTable, ItemKeys]], call: Call, request: BatchGetItem
    ) -> Later[Answer | Reason]:
        """Serve what is cached, and fetch only the rest.

        Keys whose fetch is throttled come back unprocessed. The call fails only if all do.
        The reason for a miss is that of the first key that is missing.
        """
        parts: list[Later[list[BatchRow]]] = []
        throttles: list[DynamoError] = []
        reason: Reason | None = None
        saved, read = 0.0, self._lru.read
        for table, keys in wanted.values():
            now, prefix = self._time_of_read(table), table.scope.prefix
            cached: dict[bytes, BatchRow] = {}
            missing: ItemKeys = {}
            for key, sent in keys.items():
                if isinstance(found := read(prefix + key, now), str):
                    missing[key], reason = sent, reason or found
                else:
                    cached[key] = found.value
                    saved += _units(found.item_size)
            if missing:
                fetched = iter(self._fetch_unless_throttled(table, call, missing, now, throttles))
                parts.append(gather([next(fetched) if k in missing else cached[k] for k in keys]))
            else:
                parts.append([*cached.values()])
        outcome: CacheOutcome = "hit" if reason is None else "partial" if saved else "miss"

        def answer(found: list[list[BatchRow]]) -> Later[Answer | Reason]:
            if throttles and all(row is UNPROCESSED for rows in found for row in rows):
                raise throttles[0]
            body = self._run(
                batch_get_reply_in_slices(request, dict(zip(wanted, found, strict=True)))
            )
            return then(body, lambda body: Answer(body, outcome, saved, reason=reason))

        return then(gather(parts), answer)

    def _fetch_unless_throttled(
        self,
        table: CachedTable,
        call: Call,
        keys: ItemKeys,
        now: float,
        throttles: list[DynamoError],
    ) -> Sequence[Later[BatchRow]]:
        """A throttled fetch leaves its keys unprocessed, and its error in `throttles`."""

        def unprocessed(error: Exception) -> BatchRow:
            if not isinstance(error, DynamoError) or error.code not in THROTTLING_CODES:
                raise error
            throttles.append(error)
            return UNPROCESSED

        try:
            fetches = self._fetch(table, call, keys, now)
        except DynamoError as error:
            return [unprocessed(error)] * len(keys)
        return [
            fetch.then(lambda row: row, unprocessed) if isinstance(fetch, Pending) else fetch
            for fetch in fetches
        ]

    def _fetch(
        self, table: CachedTable, call: Call, keys: ItemKeys, now: float
    ) -> Sequence[Later[BatchRow]]:
        """A row for each key. Fetches under way are joined, and the other keys share a new one."""
        if not self._flights.under_way:
            return self._start_fetch(table, call, keys)
        joined = {key: self._flights.join(table.scope.prefix + key, call, now) for key in keys}
        fresh = {key: sent for key, sent in keys.items() if joined[key] is None}
        started = iter(self._start_fetch(table, call, fresh) if fresh else ())
        return [fetch or next(started) for fetch in joined.values()]

    def _start_fetch(
        self, table: CachedTable, call: Call, keys: ItemKeys
    ) -> Sequence[Later[BatchRow]]:
        tickets = {key: table.item_ticket(key) for key in keys}
        rows = self._source.read_items(table, call, keys)
        if not isinstance(rows, Pending):
            return _keep(table, tickets, rows)
        kept = rows.then(partial(_keep, table, tickets))
        return [
            self._flights.share(table.scope.prefix + key, ticket, kept.then(itemgetter(place)))
            for place, (key, ticket) in enumerate(tickets.items())
        ]


def _keep(table: CachedTable, tickets: dict[bytes, Ticket], rows: list[BatchRow]) -> list[BatchRow]:
    for place, key in enumerate(tickets):
        if (row := rows[place]) is not UNPROCESSED:
            table.keep_item(key, row, tickets[key])
    return rows


def _miss(request: GetItem, reason: Reason, row: BatchRow) -> Answer | Reason:
    if row is UNPROCESSED:
        return "fill-refused"
    return Answer(get_item_reply(request, row), "miss", reason=reason)


def item_units(row: Row | None) -> float:
    """The capacity of an eventually consistent read of an item, or of its absence."""
    return _units(row.size if row else 0)


@lru_cache(maxsize=4096)  # which also lets cached replies share the number
def _units(size: int) -> float:
    return read_units(size, consistent=False)
