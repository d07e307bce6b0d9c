"""Writes: the upstream first, then the cache, then the reply.

A write stamps what it names whatever its outcome. A failed condition shows that the cache may be
behind, and a write with no reply may have been applied. What was written enters the cache only if
nothing stamped it meanwhile, because replies need not come in the order of the writes:

    first writer    takes a ticket ── upstream applies v1 ────────────────────── reply: void
    second writer        takes a ticket ── upstream applies v2 ── reply: stamps
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import msgspec
import trio
from cachetools import TLRUCache
from msgspec import Raw

from daxpy.aws.upstream import Refused, Upstream, decoded
from daxpy.cache.entries import ItemEntry
from daxpy.cache.stamps import Ticket
from daxpy.cache.tables import CachedTable
from daxpy.calls import Call
from daxpy.origin.remote.catalog import RemoteCatalog, SlowToOpen
from daxpy.origin.remote.effects import WriteRequest
from daxpy.origin.remote.fills import encoded_keys, row_of, with_members
from daxpy.origin.remote.indexes import touched_partitions
from daxpy.origin.remote.stream.events import ItemChange, ItemsWritten, TableInvalidated
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.keys import partition_key
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.values import Item
from daxstore.protocol.pending import wait
from daxstore.protocol.requests.actions import Delete, Put, Write
from daxstore.protocol.requests.base import TABLES
from daxstore.protocol.requests.batches import BatchWriteItem
from daxstore.protocol.requests.items import UpdateItem
from daxstore.protocol.requests.keys import checked_key, key_within
from daxstore.protocol.requests.names import table_name
from daxstore.protocol.requests.shapes import Shape
from daxstore.protocol.requests.statements import StatementRequest
from daxstore.protocol.requests.transactions import TransactWriteItems

# For how many seconds a table's updates are sent as they are, once one with ALL_NEW has not worked.
_AFTER_DENIAL, _AFTER_FAILURE = 300, 10
_MAX_REMEMBERED = 4096


class _BatchWriteReply(Shape):
    unprocessed_items: dict[str, list[dict[str, dict[str, Item]]]] | None = None


@dataclass(slots=True)
class _Target:
    """An item that a call writes."""

    table: CachedTable
    write: Write
    change: ItemChange
    ticket: Ticket | None = None
    """Set for as long as `row` may enter the cache."""
    row: Row | None = None
    before: ItemEntry | None = None
    """The item's entry when the write was sent."""


class Writes:
    def __init__(
        self, upstream: Upstream, catalog: RemoteCatalog, caches: bool, in_fleet: bool
    ) -> None:
        self._upstream = upstream
        self._catalog = catalog
        self._caches = caches
        self._in_fleet = in_fleet
        self._without_images: TLRUCache[str, float] = TLRUCache(
            _MAX_REMEMBERED, lambda _, life, now: now + life, trio.current_time
        )

    async def send_and_invalidate(self, call: Call, effect: TableInvalidated) -> bytes:
        try:
            return await self._upstream.send(TABLES, call.route.operation, call.body, call)
        finally:
            self._catalog.publish(effect)

    async def send(self, call: Call, request: WriteRequest) -> bytes:
        writes_through = self._caches and _success_means_written(request)
        await self._open_tables(request, writes_through)
        targets, _ = self._targets(request)
        self._take_tickets(targets, writes_through)
        asks_for_item = False
        if isinstance(request, UpdateItem) and targets and request.return_values != "ALL_NEW":
            # Ask for the new image of a cached item: that is free, while a fill costs capacity.
            asks_for_item = (
                request.return_values == "NONE"
                and targets[0].before is not None
                and targets[0].table.schema.name not in self._without_images
            )
            if not asks_for_item:
                targets[0].ticket = None
        succeeded: list[_Target] = []
        written: list[_Target] = []
        try:
            if asks_for_item:
                reply = await self._update_with_image(call, targets[0].table.schema.name)
            else:
                reply = await self._upstream.send(TABLES, call.route.operation, call.body, call)
            succeeded = targets
            with suppress(DynamoError):  # the client may be able to read what the cache cannot
                written = _written(request, targets, reply)
        finally:
            self._stamp(request, succeeded, written)
        return _without_attributes(reply) if asks_for_item else reply

    async def _update_with_image(self, call: Call, table: str) -> bytes:
        """Only a denial proves that nothing was written, so only then is the update sent again."""
        body = with_members(call.body, {"ReturnValues": "ALL_NEW"})
        try:
            return await self._upstream.send(TABLES, "UpdateItem", body, call)
        except Refused as error:
            if error.status >= 500:
                self._without_images[table] = _AFTER_FAILURE
            if error.code != "AccessDeniedException":
                raise
        self._without_images[table] = _AFTER_DENIAL
        return await self._upstream.send(TABLES, "UpdateItem", call.body, call)

    async def _open_tables(self, request: WriteRequest, writes_through: bool) -> None:
        """Fetch the schemas needed to find the written keys, if any proxy may cache them."""
        if isinstance(request, StatementRequest):
            puts, named = set(), {each.table for each in request.statements}
        else:
            puts = {each.table for each in request.writes if writes_through and type(each) is Put}
            named = {each.table for each in request.writes}
        for given in named if self._in_fleet else puts:
            if self._catalog.find(table_name(given)) is None:
                with suppress(SlowToOpen):
                    await wait(self._catalog.open(given, to_fill=given in puts))

    def _targets(self, request: WriteRequest) -> tuple[list[_Target], list[TableInvalidated]]:
        """The items that a request writes, and invalidations for tables where they are unknown."""
        writes: Sequence[Write] | None
        if isinstance(request, StatementRequest):
            named = {each.table: table_name(each.table) for each in request.statements}
            found = {given: self._catalog.find(name) for given, name in named.items()}
            writes = request.writes({given: each.schema for given, each in found.items() if each})
            if writes is None:
                understood = len(request.statements) == len(request.members)
                return [], [*map(TableInvalidated, named.values() if understood else [None])]
        else:
            writes = request.writes
        targets, invalidations = [], set()
        for write in writes:
            name = table_name(write.table)
            if (target := _target(self._catalog.find(name), write)) is not None:
                targets.append(target)
            else:
                invalidations.add(name)
        return targets, [*map(TableInvalidated, invalidations)]

    def _take_tickets(self, targets: list[_Target], writes_through: bool) -> None:
        times_named = Counter((target.table, target.change.key) for target in targets)
        for target in targets:
            table, key, write = target.table, target.change.key, target.write
            is_named = write.table in (table.schema.name, table.schema.arn)
            if not is_named or times_named[table, key] > 1:
                continue
            target.before = table.item_entry(key)
            opened = self._catalog.opened(table.schema.name)
            may_be_read = opened is not None and opened.trust.finding != "denied"
            if writes_through and table.settings.item_ttl and may_be_read:
                self._catalog.want(table)
                target.ticket = table.item_ticket(key)

    def _stamp(
        self, request: WriteRequest, succeeded: list[_Target], written: list[_Target]
    ) -> None:
        """`succeeded` are all the targets if the call did, and `written` those of known content."""
        narrowed = {
            (target.table, target.change.key): touched_partitions(
                target.table.schema, target.write, target.before.value, target.row
            )
            for target in succeeded
            if target.table.indexes
            and target.before
            and target.before.ticket.holds(target.table.scope.stamps.clock())
        }
        kept = [
            (target, target.ticket)
            for target in written
            if target.ticket and target.ticket.holds(target.table.scope.stamps.clock())
        ]
        targets, invalidations = self._targets(request)  # tables may have opened or closed since
        changes: dict[str, list[ItemChange]] = {}
        for target in targets:
            target.change.indexes = narrowed.get((target.table, target.change.key), [])
            changes.setdefault(target.table.schema.name, []).append(target.change)
        for name, of_table in changes.items():
            self._catalog.publish(ItemsWritten(name, of_table))
        for event in invalidations:
            self._catalog.publish(event)
        for target, ticket in kept:
            ticket.renew()
            target.table.keep_item(target.change.key, target.row, ticket)


def _success_means_written(request: WriteRequest) -> bool:
    """Whether success means that the items were written now. A replayed token succeeds too."""
    if isinstance(request, TransactWriteItems):
        return request.token is None
    return not isinstance(request, StatementRequest)


def _target(table: CachedTable | None, write: Write) -> _Target | None:
    if table is None:
        return None
    schema = table.schema
    given = write.key
    try:
        key = key_within(schema, given) if isinstance(write, Put) else checked_key(schema, given)
    except DynamoError:
        return None
    return _Target(table, write, ItemChange(key, partition_key(schema.key, given)))


def _written(request: WriteRequest, targets: list[_Target], reply: bytes) -> list[_Target]:
    """The targets of a call that succeeded whose new content is known, with that as their `row`."""
    targets = [target for target in targets if target.ticket is not None]
    if isinstance(request, UpdateItem) and targets:
        new = decoded("UpdateItem", reply, dict[str, Raw]).get("Attributes")
        if new is None:
            return []
        targets[0].row = row_of("UpdateItem", new)[0]
        return targets
    if isinstance(request, BatchWriteItem):
        targets = _processed(targets, reply)
    for target in targets:
        if isinstance(target.write, Put):
            target.row = target.write.image.row
    return [target for target in targets if isinstance(target.write, Put | Delete)]


def _processed(targets: list[_Target], reply: bytes) -> list[_Target]:
    left = decoded("BatchWriteItem", reply, _BatchWriteReply)
    tables = {target.table.schema.name: target.table for target in targets}
    skipped: set[tuple[CachedTable, bytes]] = set()
    for given, entries in (left.unprocessed_items or {}).items():
        if (table := tables.get(table_name(given))) is not None:
            items = [item for entry in entries for part in entry.values() for item in part.values()]
            skipped.update((table, key) for key in encoded_keys(table, items))
    return [target for target in targets if (target.table, target.change.key) not in skipped]


def _without_attributes(reply: bytes) -> bytes:
    members = decoded("UpdateItem", reply, dict[str, Raw])
    members.pop("Attributes", None)
    return msgspec.json.encode(members)
