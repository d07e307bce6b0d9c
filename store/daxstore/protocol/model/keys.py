"""Key order: how keys become bytes that sort as DynamoDB sorts them.

    stored key  = space, item key
    item key    = partition, sort parts
    index key   = partition, sort parts, the item key of the table's item
    partition   = hash, the partition parts
    hash        = CRC-32 of the partition parts * 0x9E3779B1 mod 2^32, big-endian

A space is the four-byte id of a table, index or other collection, and is never reused. The hash
spreads partitions evenly, so a scan segment or a physical partition is a range of hashes. Each
part ends itself, so parts can be joined and still compare one by one:

    string, binary   its bytes with 00 written as 00 FF, then 00 01
    zero             02
    positive number  03, exponent + 129, its significant digits, 00   (0.digits * 10^exponent)
    negative number  01, then the same three with every bit flipped

Every function here takes canonical values. This is part of the stored format.
"""

from binascii import a2b_base64, b2a_base64
from typing import Literal
from zlib import crc32

import msgspec

from daxstore.protocol.model import numbers
from daxstore.protocol.model.schema import KeyAttribute, KeySchema
from daxstore.protocol.model.values import Item, Value, value_size

SPACE_BYTES = 4
HASH_BYTES = 4
HASH_COUNT = 1 << 32

# The developer guide, "Constraints in Amazon DynamoDB".
MAX_PARTITION_BYTES = 2048
MAX_SORT_BYTES = 1024
SURELY_SHORT = MAX_SORT_BYTES // 4
"""Text of at most this many characters fits either limit in UTF-8, so it need not be measured."""

_GOLDEN_RATIO = 0x9E3779B1  # CRC-32 is linear, so alone it would bunch up consecutive keys
_END = b"\x00\x01"
_ZERO = 0x02
_EXPONENT_BIAS = 129  # DynamoDB's exponents, 1E-130 to 9.9E+125, then fill one byte exactly
_FLIP = bytes(range(255, -1, -1))

Bounds = tuple[bytes, bytes]
"""Stored keys from the first, inclusive, to the second, exclusive."""

ALL_KEYS: Bounds = (b"", b"\xff" * 4096)
"""Every item key: a partition key of 2,048 bytes ends long before so many FFs could."""


class KeyRange(msgspec.Struct, frozen=True):
    """The keys that a query selects within one partition."""

    partition: tuple[Value, ...]
    equal: tuple[Value, ...] = ()
    """The leading sort attributes that are compared with `=`."""
    operator: Literal["<", "<=", ">", ">=", "between", "begins_with"] | None = None
    """The comparison on the sort attribute after those."""
    operands: tuple[Value, ...] = ()


def encode_part(value: Value) -> bytes:
    text: str | None = value.get("S")
    if text is not None:
        return text.encode().replace(b"\x00", b"\x00\xff") + _END
    if "N" in value:
        return _encode_number(value["N"])
    return a2b_base64(value["B"]).replace(b"\x00", b"\x00\xff") + _END


def _encode_number(text: str) -> bytes:
    if text == "0":
        return b"\x02"
    whole, _, fraction = text.removeprefix("-").partition(".")
    digits = (whole + fraction).lstrip("0")
    exponent = len(digits) - len(fraction)
    magnitude = b"%c%b\x00" % (exponent + _EXPONENT_BIAS, digits.rstrip("0").encode())
    return b"\x01" + magnitude.translate(_FLIP) if text[0] == "-" else b"\x03" + magnitude


def _with_hash(parts: bytes) -> bytes:
    return (crc32(parts) * _GOLDEN_RATIO % HASH_COUNT).to_bytes(HASH_BYTES) + parts


def partition_key(schema: KeySchema, item: Item) -> bytes:
    """The prefix that the item's key shares with the rest of its partition."""
    parts = b""
    for attribute in schema.partition:
        parts += encode_part(item[attribute.name])
    return _with_hash(parts)


def item_key(schema: KeySchema, item: Item) -> bytes:
    """The key of an item that has all of `schema`'s attributes."""
    key = partition_key(schema, item)
    for attribute in schema.sort:
        key += encode_part(item[attribute.name])
    return key


def decode_key(schema: KeySchema, key: bytes) -> Item:
    """The inverse of `item_key`."""
    rest = key[HASH_BYTES:]
    values: Item = {}
    for attribute in schema.attributes:
        if attribute.type == "N":
            text, rest = _take_number(rest)
        else:
            escaped, _, rest = rest.partition(_END)
            data = escaped.replace(b"\x00\xff", b"\x00")
            text = (data if attribute.type == "S" else b2a_base64(data, newline=False)).decode()
        values[attribute.name] = {attribute.type: text}
    return values


def _take_number(encoded: bytes) -> tuple[str, bytes]:
    """The number that `encoded` begins with, and the bytes after it."""
    if encoded[0] == _ZERO:
        return "0", encoded[1:]
    is_negative = encoded[0] < _ZERO
    plain = encoded.translate(_FLIP) if is_negative else encoded
    end = plain.index(0, 2)
    text = f"{'-' * is_negative}0.{plain[2:end].decode()}e{plain[1] - _EXPONENT_BIAS}"
    return numbers.canonical(text), encoded[end + 1 :]


def partition_of(schema: KeySchema, key: bytes) -> bytes:
    """The partition that an item key or index key begins with."""
    end = HASH_BYTES
    for attribute in schema.partition:
        if attribute.type != "N":
            end = key.index(_END, end) + len(_END)
        elif key[end] == _ZERO:
            end += 1
        else:  # the search skips the sign and the exponent, which may be any byte
            end = key.index(0x00 if key[end] > _ZERO else 0xFF, end + 2) + 1
    return key[:end]


def has_key(schema: KeySchema, item: Item) -> bool:
    """Whether an index holds the item. An item older than the index may have invalid key values."""
    characters = 0
    for attribute in schema.attributes:
        value = item.get(attribute.name)
        if value is None or not (text := value.get(attribute.type)):
            return False
        characters += len(text)
    return characters <= SURELY_SHORT or (
        key_size(schema.partition, item) <= MAX_PARTITION_BYTES
        and key_size(schema.sort, item) <= MAX_SORT_BYTES
    )


def key_size(attributes: tuple[KeyAttribute, ...], item: Item) -> int:
    return sum(value_size(item[each.name]) for each in attributes if each.name in item)


def index_key(schema: KeySchema, item: Item, table_key: bytes) -> bytes:
    return item_key(schema, item) + table_key


def key_hash(key: bytes) -> int:
    """The hash that an item key or index key begins with."""
    return int.from_bytes(key[:HASH_BYTES])


def range_partition(selected: KeyRange) -> bytes:
    return _with_hash(b"".join(map(encode_part, selected.partition)))


def range_bounds(space: bytes, selected: KeyRange) -> Bounds:
    prefix = space + range_partition(selected) + b"".join(map(encode_part, selected.equal))
    if selected.operator is None:
        return prefix_bounds(prefix)
    first = prefix + encode_part(selected.operands[0])
    match selected.operator:
        case "<":
            return prefix, first
        case "<=":
            return prefix, _past(first)
        case ">":
            return _past(first), _past(prefix)
        case ">=":
            return first, _past(prefix)
        case "between":
            return first, _past(prefix + encode_part(selected.operands[1]))
        case "begins_with":
            return prefix_bounds(first.removesuffix(_END))


def segment_bounds(space: bytes, segment: int, total: int) -> Bounds:
    """One of `total` equal hash ranges."""
    start = int.from_bytes(space) * HASH_COUNT
    low, high = (start + HASH_COUNT * edge // total for edge in (segment, segment + 1))
    return low.to_bytes(SPACE_BYTES + HASH_BYTES), high.to_bytes(SPACE_BYTES + HASH_BYTES)


def prefix_bounds(prefix: bytes) -> Bounds:
    return prefix, _past(prefix)


def resume(bounds: Bounds, last: bytes, reverse: bool = False) -> Bounds:
    """What is left of `bounds` once the stored key `last` has been read."""
    low, high = bounds
    return (low, min(high, last)) if reverse else (max(low, last + b"\x00"), high)


def _past(prefix: bytes) -> bytes:
    """The least byte string above all that begin with `prefix`."""
    kept = prefix.rstrip(b"\xff")
    return b"%b%c" % (kept[:-1], kept[-1] + 1)
