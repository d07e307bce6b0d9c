"""Carries out one write action, for single calls, batches, transactions and PartiQL alike.

`locate` makes the checks that need only the schema, so that a call on many items can make them all
before it changes anything. `carry_out` makes those that need the item, and writes.
`metered_write` does that within the table's capacity.
"""

from collections.abc import Callable

import msgspec

from daxstore.core.changes import Cause, Change
from daxstore.core.damage import DamagedData
from daxstore.core.damaged_items import stub_of_damaged
from daxstore.core.item_writes import write_item
from daxstore.core.transaction import Transaction
from daxstore.items.costs import pay_for
from daxstore.protocol.expressions.updates import too_large
from daxstore.protocol.model.capacity import write_units
from daxstore.protocol.model.errors import (
    ConditionalCheckFailedException,
    DuplicateItemException,
    invalid_parameter,
)
from daxstore.protocol.model.images import Image
from daxstore.protocol.model.schema import TableSchema
from daxstore.protocol.model.table import Table
from daxstore.protocol.model.values import MAX_ITEM_BYTES, Item, item_size, size_change
from daxstore.protocol.requests.actions import Check, Delete, Put, Update, Write
from daxstore.protocol.requests.keys import (
    InvalidRequest,
    check_index_keys,
    check_scalar_keys,
    checked_item_key,
    checked_key,
)
from daxstore.protocol.requests.vector_indexes import check_vectors


class LocatedWrite(msgspec.Struct):
    """A write, with the table and the encoded key that it is for."""

    write: Write
    table: Table
    key: bytes


def locate(
    table: Table, write: Write, key_of_put: Callable[[TableSchema, Item], bytes] = checked_item_key
) -> LocatedWrite:
    schema = table.schema
    if isinstance(write, Put):
        outline = write.image.outline
        key = key_of_put(schema, outline)
        if schema.indexes:
            check_index_keys(schema, outline)
        if schema.vectors:
            check_vectors(schema, write.image.item)
    else:
        key = checked_key(schema, write.key)
        if isinstance(write, Update):
            _check_update(schema, write)
    return LocatedWrite(write, table, key)


def _check_update(schema: TableSchema, write: Update) -> None:
    update = write.update
    if update is None:
        return
    for attribute in schema.key.attributes:
        if attribute.name in update.targets:
            fault = invalid_parameter(
                f"Cannot update attribute {attribute.name}. This attribute is part of the key"
            )
            raise InvalidRequest(fault.message)
    check_scalar_keys(schema, update)
    if update.supplied_size() > MAX_ITEM_BYTES:
        raise too_large()
    if not schema.index_key_names.isdisjoint(update.targets):
        check_index_keys(schema, update.assigned(), update.targets)


def metered_write(txn: Transaction, target: LocatedWrite) -> Change:
    """Carry out a write and charge for it. Raises `Throttled` if the table has no capacity left."""
    txn.meter.admit_write(target.table, target.key)
    try:
        change = carry_out(txn, target)
    except (ConditionalCheckFailedException, DuplicateItemException):
        pay_for_attempt(txn, target)
        raise
    pay_for(txn, change)
    return change


def pay_for_attempt(txn: Transaction, target: LocatedWrite, factor: int = 1) -> None:
    """Charge for a write that failed, by the larger of the stored item and the item to be put."""
    write, table, key = target.write, target.table, target.key
    old = txn.row(table, key)
    size = max(old.size if old else 0, write.image.row.size if isinstance(write, Put) else 0)
    txn.meter.pay_write(table, table, key, write_units(size) * factor)


def carry_out(txn: Transaction, target: LocatedWrite) -> Change:
    """Raises `ConditionalCheckFailedException` or `ValidationException` before it writes."""
    write, table, key = target.write, target.table, target.key
    try:
        old = txn.row(table, key)
    except DamagedData as error:
        if write.condition is not None or not isinstance(write, Put | Delete):
            raise
        old = stub_of_damaged(txn, table, key, write.key, error)
    before = Image(old) if old else None
    if write.condition is not None and not write.condition.matches(before.item if before else {}):
        members = {"Item": msgspec.Raw(old.json)} if old and write.old_on_failure else {}
        raise ConditionalCheckFailedException("The conditional request failed", **members)
    if isinstance(write, Put):
        return write_item(txn, table, key, before, write.image)
    if isinstance(write, Delete):
        return write_item(txn, table, key, before, None)
    if isinstance(write, Check) or (old is None and write.update and write.update.only_removes):
        return Change(table, key, b"", old, old, [], Cause.CLIENT)
    return write_item(txn, table, key, before, _updated(table.schema, write, before))


def _updated(schema: TableSchema, write: Update, old: Image | None) -> Image:
    """The new item. Its size is worked out from the attributes that changed."""
    before, size = (old.item, old.row.size) if old else (write.key, item_size(write.key))
    if write.update is None:
        return Image.of(before, size)
    after, targets = write.update.apply(before), write.update.targets
    size += size_change(before, after, targets)
    if size > MAX_ITEM_BYTES:
        raise too_large()
    if not schema.index_key_names.isdisjoint(targets):
        check_index_keys(schema, after, targets)
    if schema.vectors:
        check_vectors(schema, after, targets)
    return Image.of(after, size)
