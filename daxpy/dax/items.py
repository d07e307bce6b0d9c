"""Items on the wire. An item is packed as the id of a list of names, followed by the values.

A projected item is a map from the position of each path in the projection to its value.
"""

from collections.abc import Container, Mapping

import msgspec

from daxpy.dax import cbor
from daxpy.dax.keys import pack_key, unpack_key
from daxpy.dax.values import from_cbor, members_to_cbor, to_cbor
from daxstore.protocol.expressions.paths import Trie, build_trie, holds_indexes
from daxstore.protocol.expressions.tree import Path
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.schema import KeySchema
from daxstore.protocol.model.values import Item, Value
from daxstore.protocol.requests.attribute_lists import AttributeList, list_id
from daxstore.protocol.requests.shapes import BulkShape

_MAX_JSON_BYTES = 16 * 1024 * 1024  # DynamoDB's limit on a request
_MAX_INTEGER_BYTES = 9


def list_id_of(packed: bytes) -> int:
    if not b"" < packed[:1] < b"\x20":  # the heads of unsigned integers
        raise ValueError("an item does not begin with the id of an attribute list")
    return int(cbor.split(packed[:_MAX_INTEGER_BYTES])[0])


class Unpacker:
    """Reads the keys and items of one call."""

    def __init__(
        self, schemas: Mapping[str, KeySchema], lists: Mapping[int, AttributeList]
    ) -> None:
        self._schemas = schemas
        self._lists = lists
        self._room = _MAX_JSON_BYTES

    def key(self, table: str, packed: bytes) -> Item:
        return unpack_key(self._schemas[table], packed)

    def item(self, table: str, key: bytes, packed: bytes) -> Item:
        number, *values = cbor.decode(packed)
        names = self._lists[number]
        if len(names) != len(values):
            raise ValueError("an item does not have one value for each name in its attribute list")
        return dict(zip(names, map(from_cbor, values), strict=True)) | self.key(table, key)

    def sealed(self, part: object) -> msgspec.Raw:
        """One part of a large call as JSON, which takes far less memory than its objects do."""
        encoded = msgspec.json.encode(part)
        self._room -= len(encoded)
        if self._room < 0:
            raise ValidationException(BulkShape.excess)
        return msgspec.Raw(encoded)


class Packer:
    """Writes the keys and items of one reply, and notes the attribute lists that they use."""

    def __init__(self, schemas: Mapping[str, KeySchema]) -> None:
        self.lists: dict[AttributeList, int] = {}
        self._schemas = schemas

    def key(self, table: str, item: Item) -> bytes:
        return pack_key(self._schemas[table], item)

    def attributes(self, table: str, item: Item) -> bytes:
        """The item without its key, which the client adds."""
        return self._pack([item], self._schemas[table].names)[0]

    def keyed(self, table: str, items: list[Item]) -> list[tuple[bytes, bytes]]:
        """The key and the attributes of each item."""
        schema = self._schemas[table]
        keys = [pack_key(schema, item) for item in items]
        return [*zip(keys, self._pack(items, schema.names), strict=True)]

    def whole(self, item: Item) -> bytes:
        return self._pack([item], ())[0]

    def updated(self, attributes: Item) -> bytes:
        """The attributes that an update touched, each under its position in the list."""
        names = tuple(sorted(attributes))
        values = to_cbor([attributes[name] for name in names])
        return cbor.encode([self._id(names), dict(enumerate(values))])

    def _pack(self, items: list[Item], omitted: Container[str]) -> list[bytes]:
        """Neighbouring items mostly have the same names, whose list is then found only once."""
        packed, last_names = [], None
        for item in items:
            if (all_names := [*item]) != last_names:
                names = tuple(sorted([name for name in item if name not in omitted]))
                last_names, opening = all_names, cbor.encode([self._id(names)])
            packed.append(opening + cbor.encode(to_cbor(map(item.__getitem__, names))))
        return packed

    def _id(self, names: AttributeList) -> int:
        return self.lists.get(names) or self.lists.setdefault(names, list_id(names))


def by_position(paths: list[Path], items: list[Item]) -> list[dict[int, object]]:
    """Items that have been projected on `paths`, as the client wants them."""
    trie = build_trie((path, place) for place, path in enumerate(paths))
    found = (_match(trie, {"M": item}) or [] for item in items)
    return [members_to_cbor(dict(pairs)) for pairs in found]


def _match(branch: Trie | int, value: Value) -> list[tuple[int, Value]] | None:
    """The values at the leaves of `branch`, or None if projecting on it cannot give `value`.

    A projection closes the gaps in a list, so an element's index is lost. It goes to the first
    remaining index that could have given it, from which the client builds the same list.
    """
    if isinstance(branch, int):
        return [(branch, value)]
    if not holds_indexes(branch):
        members = value.get("M", {}).items()
        parts = [_match(branch[name], each) if name in branch else None for name, each in members]
    else:
        remaining = iter([branch[index] for index in sorted(branch)])
        parts = [
            next(filter(None, (_match(below, each) for below in remaining)), None)
            for each in value.get("L", ())
        ]
    return [pair for part in parts for pair in part or ()] if parts and all(parts) else None
