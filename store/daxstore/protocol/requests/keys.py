"""The checks on keys that need a table's schema. The store and the cache make the same ones."""

from collections.abc import Collection, Hashable, Sequence

from daxstore.protocol.expressions import CompiledUpdate, Condition, Projection
from daxstore.protocol.expressions.key_conditions import empty_key
from daxstore.protocol.model.errors import ValidationException, invalid_parameter
from daxstore.protocol.model.keys import (
    MAX_PARTITION_BYTES,
    MAX_SORT_BYTES,
    SURELY_SHORT,
    item_key,
    key_size,
)
from daxstore.protocol.model.schema import IndexSchema, KeyAttribute, KeySchema, TableSchema
from daxstore.protocol.model.values import Item, type_of

KEY_MISMATCH = "The provided key element does not match the schema"


class InvalidRequest(ValidationException):
    """An error that rejects a whole transaction. Other errors cancel it with a reason."""


def checked_key(schema: TableSchema, key: Item) -> bytes:
    """The encoded form of a key, which must hold the table's key attributes and no others."""
    if len(key) != len(schema.key.attributes):
        raise ValidationException(KEY_MISMATCH)
    return key_within(schema, key)


def key_within(schema: TableSchema, item: Item) -> bytes:
    """The encoded key of an item, with the errors that a bad key on its own would give."""
    key = schema.key
    suspect = False
    for attribute in key.attributes:
        value = item.get(attribute.name)
        if value is None or (text := value.get(attribute.type)) is None:
            raise ValidationException(KEY_MISMATCH)
        if not text or len(text) > SURELY_SHORT:
            suspect = True
    if suspect:
        check_key_values(key, item)
    return item_key(key, item)


def checked_item_key(schema: TableSchema, item: Item) -> bytes:
    """The encoded key of an item that is to be put."""
    try:
        return key_within(schema, item)
    except ValidationException:
        _check_key_types(schema.key, item)
        raise


def _check_key_types(key: KeySchema, item: Item) -> None:
    for attribute in key.attributes:
        value = item.get(attribute.name)
        if value is None:
            raise invalid_parameter(f"Missing the key {attribute.name} in the item")
        if attribute.type not in value:
            raise invalid_parameter(
                f"Type mismatch for key {attribute.name} expected: {attribute.type} "
                f"actual: {type_of(value)}"
            )


def key_to_read(schema: TableSchema, key: Item, projection: Projection | None) -> bytes:
    """The encoded key of a read of one item, after every check that the read needs."""
    encoded = checked_key(schema, key)
    check_scalar_keys(schema, projection)
    return encoded


def keys_to_read(
    schema: TableSchema, keys: Sequence[Item], projection: Projection | None
) -> list[bytes]:
    """The encoded keys of one table in a batch."""
    encoded = [checked_key(schema, key) for key in keys]
    check_scalar_keys(schema, projection)
    return encoded


def check_distinct(keys: Sequence[Hashable]) -> None:
    if len(set(keys)) != len(keys):
        raise ValidationException("Provided list of item keys contains duplicates")


def check_scalar_keys(
    schema: TableSchema, part: Condition | Projection | CompiledUpdate | None
) -> None:
    """Refuse a path that goes into a key attribute of the table or of any index."""
    if part is None or not part.containers:
        return
    keys = [("Key", schema.key), *(("IndexKey", each.key) for each in schema.indexes.values())]
    for role, key in keys:
        if entered := key.names & part.containers:
            raise ValidationException(
                "Key attributes must be scalars; list random access '[]' and map lookup '.' are "
                f"not allowed: {role}: {min(entered)}"
            )


def check_key_values(key: KeySchema, item: Item) -> None:
    """Refuse empty and oversized values among those of `key`'s attributes that `item` has."""
    for attribute in key.attributes:
        if item.get(attribute.name) == {attribute.type: ""}:
            raise InvalidRequest(empty_key(attribute, after=f" Key: {attribute.name}"))
    if key_size(key.partition, item) > MAX_PARTITION_BYTES:
        raise invalid_parameter(
            f"Size of hashkey has exceeded the maximum size limit of{MAX_PARTITION_BYTES} bytes"
        )
    if key_size(key.sort, item) > MAX_SORT_BYTES:
        raise invalid_parameter(
            "Aggregated size of all range keys has exceeded the size limit of "
            f"{MAX_SORT_BYTES} bytes"
        )


def check_index_keys(
    schema: TableSchema, item: Item, updated: Collection[str] | None = None
) -> None:
    """Refuse an item that an index could not hold.

    After an update only the `updated` attributes count: the others may be older than the index.
    """
    for index in schema.sorted_indexes:
        suspect = False
        for attribute in index.key.attributes:
            value = item.get(attribute.name)
            if value is None or (updated is not None and attribute.name not in updated):
                continue
            text = value.get(attribute.type)
            if text is None:
                raise invalid_parameter(
                    f"Type mismatch for Index Key {attribute.name} Expected: {attribute.type} "
                    f"Actual: {type_of(value)} IndexName: {index.name}"
                )
            if not text:
                raise _empty_index_key(index, attribute, by_update=updated is not None)
            suspect = suspect or len(text) > SURELY_SHORT // len(index.key.attributes)
        if suspect:
            _check_index_key_size(index, item)


def _check_index_key_size(index: IndexSchema, item: Item) -> None:
    for attributes, limit in (
        (index.key.partition, MAX_PARTITION_BYTES),
        (index.key.sort, MAX_SORT_BYTES),
    ):
        if (size := key_size(attributes, item)) > limit:
            names = ", ".join(attribute.name for attribute in attributes)
            raise invalid_parameter(
                f"Size limit exceeded for Index Key {names} Actual Size: {size} "
                f"Max Size: {limit} IndexName: {index.name}"
            )


def _empty_index_key(
    index: IndexSchema, attribute: KeyAttribute, by_update: bool
) -> InvalidRequest:
    if by_update:
        before = (
            "The update expression attempted to update a secondary index key to a value that is "
            "not supported. "
        )
        return InvalidRequest(empty_key(attribute, before))
    before = "A value specified for a secondary index key is not supported. "
    after = f" IndexName: {index.name}, IndexKey: {attribute.name}"
    return InvalidRequest(empty_key(attribute, before, after))
