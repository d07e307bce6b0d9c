"""What can be done to one item. Single calls, batches, transactions and PartiQL all share these.

`table` is a name or an ARN, as the client gave it. Keys and items are canonical. Puts and
deletes are tagged, so that a checked batch can be sent to another process.
"""

from collections.abc import Sequence
from typing import ClassVar

import msgspec

from daxstore.protocol.expressions import CompiledUpdate, Condition, Projection
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.images import Image
from daxstore.protocol.model.values import ITEM_TOO_LARGE, MAX_ITEM_BYTES, Item, check_item
from daxstore.protocol.requests.base import Access


class Get(msgspec.Struct):
    table: str
    key: Item
    projection: Projection | None = None


class Put(msgspec.Struct, tag=True):
    action: ClassVar[str] = "PutItem"

    table: str
    image: Image
    condition: Condition | None = None
    old_on_failure: bool = False

    @property
    def key(self) -> Item:
        """The item's outline, which includes the key. Only the schema says which part that is."""
        return self.image.outline


class Update(msgspec.Struct):
    action: ClassVar[str] = "UpdateItem"

    table: str
    key: Item
    update: CompiledUpdate | None
    """None creates the item if it is missing, and changes nothing else."""
    condition: Condition | None = None
    old_on_failure: bool = False


class Delete(msgspec.Struct, tag=True):
    action: ClassVar[str] = "DeleteItem"

    table: str
    key: Item
    condition: Condition | None = None
    old_on_failure: bool = False


class Check(msgspec.Struct):
    action: ClassVar[str] = "ConditionCheckItem"

    table: str
    key: Item
    condition: Condition | None
    old_on_failure: bool = False


Write = Put | Update | Delete | Check


def checked_size(item: Item) -> int:
    """Validate an item that is to be put and make it canonical, in place. Returns its size."""
    size = check_item(item)
    if size > MAX_ITEM_BYTES:
        raise ValidationException(ITEM_TOO_LARGE)
    return size


def checked_image(item: Item) -> Image:
    return Image.outlined(item, checked_size(item))


def read_access(
    action: str,
    table: str,
    keys: Sequence[Item],
    projection: Projection | None,
    enclosing_operation: str | None = None,
) -> Access:
    named = frozenset[str]().union(*keys, () if projection is None else projection.attributes)
    return Access(
        action,
        table,
        keys=tuple(keys),
        attributes=named,
        select="ALL_ATTRIBUTES" if projection is None else "SPECIFIC_ATTRIBUTES",
        enclosing_operation=enclosing_operation,
    )


def write_access(
    write: Write,
    action: str | None = None,
    return_values: str = "NONE",
    enclosing_operation: str | None = None,
) -> Access:
    named = frozenset(write.key)
    if write.condition is not None:
        named |= write.condition.attributes
    if isinstance(write, Update) and write.update is not None:
        named |= write.update.attributes
    return Access(
        action or write.action,
        write.table,
        keys=(write.key,),
        attributes=named,
        return_values=return_values,
        enclosing_operation=enclosing_operation,
        old_on_failure=write.old_on_failure,
    )
