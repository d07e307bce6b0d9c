"""The reads that fill the cache.

They are strongly consistent. Otherwise a replica could answer with what a change has already
replaced, after that change was stamped, and nothing would void the entry. Only a global index
cannot be read consistently, which is why its scope `lags`.
"""

from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

import msgspec
import trio
from msgspec import Raw

from daxpy.aws.upstream import Upstream, decoded, unreadable
from daxpy.cache.items import item_units
from daxpy.cache.tables import CachedTable
from daxpy.calls import Call
from daxpy.figures.call_statistics import CallStatistics
from daxstore.protocol.model.capacity import Consumed
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.values import Item, check_item
from daxstore.protocol.replies import UNPROCESSED, BatchRow, Page
from daxstore.protocol.requests.base import TABLES
from daxstore.protocol.requests.keys import key_within
from daxstore.protocol.requests.pages import PageRequest
from daxstore.protocol.requests.shapes import Shape

# Parsing this much JSON takes a millisecond or two, after which other tasks may run.
_BYTES_PER_SLICE = 64 * 1024

_encode = msgspec.json.Encoder().encode


class _GetItemReply(Shape):
    item: Raw = Raw()


class _UnprocessedKeys(Shape):
    keys: list[Item]


class _BatchGetReply(Shape):
    responses: dict[str, list[Raw]] = msgspec.field(default_factory=dict)
    unprocessed_keys: dict[str, _UnprocessedKeys] = msgspec.field(default_factory=dict)


class _ReportedUnits(Shape):
    capacity_units: float = 0.0


class _ReportedCapacity(_ReportedUnits):
    local_secondary_indexes: dict[str, _ReportedUnits] = msgspec.field(default_factory=dict)
    global_secondary_indexes: dict[str, _ReportedUnits] = msgspec.field(default_factory=dict)

    def scaled(self, factor: float) -> Consumed:
        local, others = (
            {name: units.capacity_units * factor for name, units in indexes.items()}
            for indexes in (self.local_secondary_indexes, self.global_secondary_indexes)
        )
        of_indexes = sum(local.values()) + sum(others.values())
        return Consumed(self.capacity_units * factor - of_indexes, local, others)


class Fills:
    def __init__(self, upstream: Upstream, call_statistics: CallStatistics) -> None:
        self._upstream = upstream
        self._call_statistics = call_statistics
        self._parsing = trio.Lock()

    async def read_items(
        self, table: CachedTable, operation: str, keys: dict[bytes, Item], caller: Call | None
    ) -> list[BatchRow]:
        """`operation` is the caller's, so that the same permission is needed."""
        rows = await (self._get if operation == "GetItem" else self._batch)(table, keys, caller)
        units = sum(item_units(row) for row in rows if row is not UNPROCESSED)
        self._count(table, operation, units, consistent=True)
        return rows

    async def read_page(
        self, table: CachedTable, call: Call, request: PageRequest, caller: Call | None
    ) -> Page:
        operation = call.route.operation
        consistent = request.index not in table.indexes
        asked = {"ConsistentRead": consistent, "ReturnConsumedCapacity": "INDEXES"}
        reply = await self._upstream.send(TABLES, operation, with_members(call.body, asked), caller)
        members = decoded(operation, reply, dict[str, Raw])
        capacity = decoded(operation, members.pop("ConsumedCapacity", b"{}"), _ReportedCapacity)
        consumed = capacity.scaled(0.5 if consistent else 1)
        self._count(table, operation, consumed.total, consistent)
        return Page(_encode(members), consumed)

    def _turn_to_parse(self, reply: bytes) -> AbstractAsyncContextManager[None]:
        """Large replies are parsed one at a time. Otherwise their slices add up to a stall."""
        return self._parsing if len(reply) > _BYTES_PER_SLICE else nullcontext()

    def _count(self, table: CachedTable, operation: str, units: float, consistent: bool) -> None:
        """`units` are those of the read that the client asked for."""
        extra = units if consistent else 0
        self._call_statistics[table.schema.name, operation].saved -= extra
        self._call_statistics.consume(table.schema.name, "read", units + extra)

    async def _get(
        self, table: CachedTable, keys: dict[bytes, Item], caller: Call | None
    ) -> list[BatchRow]:
        (key,) = keys.values()
        body = _encode({"TableName": table.schema.name, "Key": key, "ConsistentRead": True})
        reply = await self._upstream.send(TABLES, "GetItem", body, caller)
        async with self._turn_to_parse(reply):
            got = decoded("GetItem", reply, _GetItemReply)
            return [row_of("GetItem", got.item)[0] if got.item else None]

    async def _batch(
        self, table: CachedTable, keys: dict[bytes, Item], caller: Call | None
    ) -> list[BatchRow]:
        name, operation = table.schema.name, "BatchGetItem"
        body = _encode({"RequestItems": {name: {"Keys": [*keys.values()], "ConsistentRead": True}}})
        reply = await self._upstream.send(TABLES, operation, body, caller)
        found: dict[bytes, BatchRow] = {}
        async with self._turn_to_parse(reply):
            got, parsed = decoded(operation, reply, _BatchGetReply), 0
            for part in got.unprocessed_keys.values():
                found |= dict.fromkeys(encoded_keys(table, part.keys), UNPROCESSED)
            for raw in got.responses.get(name, ()):
                if (parsed := parsed + len(raw)) > _BYTES_PER_SLICE:
                    parsed = 0
                    await trio.lowlevel.checkpoint()
                row, item = row_of(operation, raw)
                found[key_within(table.schema, item)] = row
        return [found.get(key) for key in keys]


def row_of(operation: str, raw: Raw) -> tuple[Row, Item]:
    """An item in the upstream's own spelling, and in canonical form."""
    item = decoded(operation, raw, dict[str, Any])
    try:
        return Row(bytes(raw), check_item(item)), item
    except DynamoError:
        raise unreadable(operation) from None


def encoded_keys(table: CachedTable, items: Iterable[Item]) -> Iterable[bytes]:
    """The keys of items or keys that the upstream has sent back."""
    for item in items:
        check_item(item)
        yield key_within(table.schema, item)


def with_members(body: bytes, members: dict[str, object]) -> bytes:
    """A request's body with some members replaced, and the others as they were."""
    return _encode(msgspec.json.decode(body, type=dict[str, Raw]) | members)
