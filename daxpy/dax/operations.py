"""The ten operations on items: each one's arguments, its JSON request, and its reply."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

import cbor2
import msgspec

from daxpy.dax import cbor, costs
from daxpy.dax.expressions import Printer, read_projection
from daxpy.dax.items import Packer, Unpacker, by_position
from daxpy.dax.keys import pack_index_key, unpack_index_key
from daxpy.dax.options import CONDITION, FILTER, PACKED, PROJECTION, START_KEY, UPDATE
from daxstore.protocol.model.values import Item

CallMembers: TypeAlias = dict[str, Any]
"""A JSON object, as it is decoded or before it is encoded."""

# The numbers of the members of a reply.
_ITEM, _CAPACITY, _ATTRIBUTES, _METRICS = range(4)
_ITEMS, _COUNT, _LAST_KEY, _SCANNED_COUNT = range(7, 11)
# The numbers of the actions of a transaction.
_ACTIONS = {2: "Put", 7: "Delete", 9: "Update", 12: "ConditionCheck"}
_ALL_OLD = 2


class DaxOperation(msgspec.Struct, array_like=True):
    """A subclass is named after its operation, and its fields are the arguments in order."""

    options: dict[int, Any]
    """These come last on the wire."""

    def tables(self) -> Iterable[str]:
        """The tables whose key schemas the call needs."""
        raise NotImplementedError

    def packed_items(self) -> Iterable[bytes | None]:
        """The items whose attribute lists the call needs."""
        return ()

    def request(self, plain: CallMembers, unpacker: Unpacker) -> CallMembers:
        """The members of the JSON request that `plain` does not have."""
        raise NotImplementedError

    def reply(self, plain: CallMembers, reply: CallMembers, packer: Packer) -> bytes:
        """The CBOR values that stand for the JSON reply."""
        raise NotImplementedError


def _expressions(options: dict[int, Any], key_condition: bytes | None = None) -> CallMembers:
    """The members for the expressions among `options`, and for their placeholders."""
    if key_condition is None and PACKED.isdisjoint(options):
        return {}
    printer, members = Printer(), {}
    for name, packed, to_text in (
        ("KeyConditionExpression", key_condition, printer.condition),
        ("ConditionExpression", options.get(CONDITION), printer.condition),
        ("FilterExpression", options.get(FILTER), printer.condition),
        ("UpdateExpression", options.get(UPDATE), printer.update),
    ):
        if packed is not None:
            members[name] = to_text(packed)
    if (projection := options.get(PROJECTION)) is not None:
        members["ProjectionExpression"] = printer.projection(read_projection(projection))
    return members | printer.placeholders()


def _one_item(packer: Packer, table: str, item: Item, projection: bytes | None) -> object:
    if projection is None:
        return packer.attributes(table, item)
    return by_position(read_projection(projection), [item])[0]


def _capacities(reply: CallMembers) -> list[CallMembers]:
    return reply.get("ConsumedCapacity") or []


class _OnOneTable(DaxOperation):
    table: bytes

    def tables(self) -> Iterable[str]:
        return (self.table.decode(),)

    def reply(self, plain: CallMembers, reply: CallMembers, packer: Packer) -> bytes:
        fields = self._fields(plain, reply, packer)
        if "ConsumedCapacity" in reply:
            fields[_CAPACITY] = costs.packed_capacity(reply["ConsumedCapacity"])
        if reply.get("ItemCollectionMetrics"):
            fields[_METRICS] = costs.packed_metrics(reply["ItemCollectionMetrics"])
        return cbor2.dumps(fields or None)

    def _fields(self, plain: CallMembers, reply: CallMembers, packer: Packer) -> dict[int, object]:
        """The members that hold items. This form is that of a write."""
        if not (attributes := reply.get("Attributes")):
            return {}
        if plain["ReturnValues"].startswith("UPDATED"):
            return {_ATTRIBUTES: packer.updated(attributes)}
        return {_ATTRIBUTES: packer.attributes(self.table.decode(), attributes)}


class _OnOneKey(_OnOneTable):
    key: bytes

    def request(self, plain: CallMembers, unpacker: Unpacker) -> CallMembers:
        table = self.table.decode()
        key = unpacker.key(table, self.key)
        return {"TableName": table, "Key": key} | _expressions(self.options)


class DaxGetItem(_OnOneKey):
    def _fields(self, plain: CallMembers, reply: CallMembers, packer: Packer) -> dict[int, object]:
        if (item := reply.get("Item")) is None:
            return {}
        return {_ITEM: _one_item(packer, self.table.decode(), item, self.options.get(PROJECTION))}


class DaxUpdateItem(_OnOneKey):
    pass


class DaxDeleteItem(_OnOneKey):
    pass


class DaxPutItem(_OnOneTable):
    key: bytes
    item: bytes

    def packed_items(self) -> Iterable[bytes | None]:
        return (self.item,)

    def request(self, plain: CallMembers, unpacker: Unpacker) -> CallMembers:
        table = self.table.decode()
        item = unpacker.item(table, self.key, self.item)
        return {"TableName": table, "Item": item} | _expressions(self.options)


class DaxScan(_OnOneTable):
    def request(self, plain: CallMembers, unpacker: Unpacker) -> CallMembers:
        table = self.table.decode()
        members = {"TableName": table} | _expressions(self.options, self._key_condition())
        if (start := self.options.get(START_KEY)) is not None:
            key = unpack_index_key(start) if "IndexName" in plain else unpacker.key(table, start)
            members["ExclusiveStartKey"] = key
        return members

    def _key_condition(self) -> bytes | None:
        return None

    def _fields(self, plain: CallMembers, reply: CallMembers, packer: Packer) -> dict[int, object]:
        table = self.table.decode()
        fields = {_COUNT: reply["Count"], _SCANNED_COUNT: reply["ScannedCount"]}
        if (items := reply.get("Items")) is not None and PROJECTION in self.options:
            fields[_ITEMS] = by_position(read_projection(self.options[PROJECTION]), items)
        elif items is not None:
            fields[_ITEMS] = packer.keyed(table, items)
        if key := reply.get("LastEvaluatedKey"):
            fields[_LAST_KEY] = (
                pack_index_key(key) if "IndexName" in plain else packer.key(table, key)
            )
        return fields


class DaxQuery(DaxScan):
    key_condition: bytes | None

    def _key_condition(self) -> bytes | None:
        return self.key_condition


class DaxBatchGetItem(DaxOperation):
    wanted: dict[str, tuple[bool, bytes | None, list[bytes]]]
    """For each table: whether to read consistently, the projection, and the keys."""

    def tables(self) -> Iterable[str]:
        return self.wanted

    def request(self, plain: CallMembers, unpacker: Unpacker) -> CallMembers:
        tables = {}
        for table, (consistent, projection, keys) in self.wanted.items():
            sealed = [unpacker.sealed(unpacker.key(table, key)) for key in keys]
            members = {"Keys": sealed, "ConsistentRead": consistent}
            tables[table] = unpacker.sealed(members | _expressions({PROJECTION: projection}))
        return {"RequestItems": tables}

    def reply(self, plain: CallMembers, reply: CallMembers, packer: Packer) -> bytes:
        responses: dict[str, object] = {}
        for table, items in reply["Responses"].items():
            if (projection := self.wanted[table][1]) is not None:
                responses[table] = by_position(read_projection(projection), items)
            else:
                responses[table] = [part for pair in packer.keyed(table, items) for part in pair]
        unprocessed = {
            table: [packer.key(table, key) for key in left["Keys"]]
            for table, left in (reply.get("UnprocessedKeys") or {}).items()
        }
        capacities = [*map(costs.packed_capacity, _capacities(reply))]
        return cbor.encode([(responses, unprocessed), capacities])


class DaxBatchWriteItem(DaxOperation):
    writes: dict[str, list[bytes | None]]
    """For each table: a key, then its item or null for a delete, and so on."""

    def tables(self) -> Iterable[str]:
        return self.writes

    def packed_items(self) -> Iterable[bytes | None]:
        return (item for parts in self.writes.values() for item in parts[1::2])

    def request(self, plain: CallMembers, unpacker: Unpacker) -> CallMembers:
        def write(table: str, key: bytes | None, item: bytes | None) -> CallMembers:
            if key is None:
                raise ValueError("a write has no key")
            if item is None:
                return {"DeleteRequest": {"Key": unpacker.key(table, key)}}
            return {"PutRequest": {"Item": unpacker.item(table, key, item)}}

        tables = {}
        for table, parts in self.writes.items():
            pairs = zip(parts[::2], parts[1::2], strict=True)
            tables[table] = [unpacker.sealed(write(table, *pair)) for pair in pairs]
        return {"RequestItems": tables}

    def reply(self, plain: CallMembers, reply: CallMembers, packer: Packer) -> bytes:
        def pair(table: str, write: CallMembers) -> tuple[bytes, bytes | None]:
            if "DeleteRequest" in write:
                return packer.key(table, write["DeleteRequest"]["Key"]), None
            item = write["PutRequest"]["Item"]  # Python's client does not add the key to it.
            return packer.key(table, item), packer.whole(item)

        unprocessed = {
            table: [part for write in writes for part in pair(table, write)]
            for table, writes in (reply.get("UnprocessedItems") or {}).items()
        }
        capacities = [*map(costs.packed_capacity, _capacities(reply))]
        return cbor.encode([unprocessed, capacities, costs.metrics_by_table(reply)])


class DaxTransactGetItems(DaxOperation):
    table_names: list[bytes]
    keys: list[bytes]
    projections: list[bytes | None] | None

    def tables(self) -> Iterable[str]:
        return map(bytes.decode, self.table_names)

    def request(self, plain: CallMembers, unpacker: Unpacker) -> CallMembers:
        gets = []
        for table, key, projection in zip(self.tables(), self.keys, self._each(), strict=True):
            get = {"TableName": table, "Key": unpacker.key(table, key)}
            gets.append(unpacker.sealed({"Get": get | _expressions({PROJECTION: projection})}))
        return {"TransactItems": gets}

    def reply(self, plain: CallMembers, reply: CallMembers, packer: Packer) -> bytes:
        found = zip(self.tables(), reply["Responses"], self._each(), strict=True)
        items = [
            _one_item(packer, table, each["Item"], projection) if "Item" in (each or ()) else None
            for table, each, projection in found
        ]
        return cbor2.dumps((items, [*map(costs.numbered_capacity, _capacities(reply))]))

    def _each(self) -> list[bytes | None]:
        return self.projections or [None] * len(self.keys)


class DaxTransactWriteItems(DaxOperation):
    actions: list[int]
    table_names: list[bytes]
    keys: list[bytes]
    items: list[bytes | None] | None
    return_values: None
    on_failure: list[int | None] | None
    conditions: list[bytes | None] | None
    updates: list[bytes | None] | None

    def tables(self) -> Iterable[str]:
        return map(bytes.decode, self.table_names)

    def packed_items(self) -> Iterable[bytes | None]:
        return self.items or ()

    def request(self, plain: CallMembers, unpacker: Unpacker) -> CallMembers:
        optional: list[Any] = [self.items, self.on_failure, self.conditions, self.updates]
        columns = [column or [None] * len(self.keys) for column in optional]
        rows = zip(self.actions, self.tables(), self.keys, *columns, strict=True)
        actions = []
        for action, table, key, item, on_failure, condition, update in rows:
            if action not in _ACTIONS:
                raise ValueError("a transaction has an unknown action")
            members = {"TableName": table} | _expressions({CONDITION: condition, UPDATE: update})
            if item is None:
                members["Key"] = unpacker.key(table, key)
            else:
                members["Item"] = unpacker.item(table, key, item)
            if on_failure == _ALL_OLD:
                members["ReturnValuesOnConditionCheckFailure"] = "ALL_OLD"
            actions.append(unpacker.sealed({_ACTIONS[action]: members}))
        return {"TransactItems": actions}

    def reply(self, plain: CallMembers, reply: CallMembers, packer: Packer) -> bytes:
        capacities = [*map(costs.numbered_capacity, _capacities(reply))]
        return cbor2.dumps(((), capacities, costs.metrics_by_table(reply)))
