"""Keys, which DAX packs into bytes without their names or types.

    partition key alone     a string or binary as its raw bytes; a number as CBOR
    with a sort key         the partition key as CBOR; then raw bytes, or a number in ordered form

A number in ordered form is its sign and exponent, then its digits in groups of three, ten bits to
a group, then ten bits that say how many digits the last group has. A negative number has all of
these mirrored, so that the bytes sort as the numbers do.
"""

from binascii import a2b_base64
from decimal import Decimal
from typing import Any

import cbor2

from daxpy.dax import cbor
from daxpy.dax.values import from_cbor, members_to_cbor, to_cbor
from daxstore.protocol.model.schema import KeyAttribute, KeySchema
from daxstore.protocol.model.values import Item, Value

_ZERO = 0x80
_SHORT_EXPONENTS = range(-62, 62)  # These fit in the first byte.
_SHORT_BIAS = 0xC0
_LONG_SMALL, _LONG_LARGE = 0x81, 0xFE  # These first bytes precede an exponent of four bytes.
_LONG_BIAS = 2**31
_GROUP_BITS = 10
_GROUP_MASK = 2**_GROUP_BITS - 1
_GROUP_BIAS = 12  # The groups below this are ends.
_MAX_ORDERED_BYTES = 128  # The longest number, written out in full, takes under 80.


def pack_key(schema: KeySchema, item: Item) -> bytes:
    partition = item[schema.partition[0].name]
    if not schema.sort:
        return _as_cbor(partition) if "N" in partition else _raw(partition)
    sort = item[schema.sort[0].name]
    return _as_cbor(partition) + (_ordered(sort["N"]) if "N" in sort else _raw(sort))


def unpack_key(schema: KeySchema, packed: bytes) -> Item:
    first = schema.partition[0]
    if not schema.sort:
        return {first.name: _from_cbor(packed) if first.type == "N" else _from_raw(first, packed)}
    second, (partition, rest) = schema.sort[0], cbor.split(packed)
    return {
        first.name: from_cbor(partition),
        second.name: {"N": _from_ordered(rest)} if second.type == "N" else _from_raw(second, rest),
    }


def pack_index_key(key: Item) -> bytes:
    """A position in an index is a map. Go's client needs it to be of indefinite length."""
    pairs = [part for pair in members_to_cbor(key).items() for part in pair]
    return b"\xbf%b\xff" % cbor.encode(pairs)


def unpack_index_key(packed: bytes) -> Item:
    key: Item | None = _from_cbor(packed).get("M")
    if key is None:
        raise ValueError("a position in an index is not a map")
    return key


def _raw(value: Value) -> bytes:
    return str.encode(value["S"]) if "S" in value else a2b_base64(value["B"])


def _from_raw(attribute: KeyAttribute, raw: bytes) -> dict[str, Any]:
    return {"S": raw.decode()} if attribute.type == "S" else {"B": raw}


def _as_cbor(value: Value) -> bytes:
    return cbor2.dumps(value["S"] if "S" in value else to_cbor([value])[0])


def _from_cbor(packed: bytes) -> Value:
    (value,) = cbor.decode(packed)
    return from_cbor(value)


def _ordered(text: str) -> bytes:
    number = Decimal(text)
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
    if not digits:
        return bytes([_ZERO])
    exponent = number.adjusted() + 1
    if exponent in _SHORT_EXPONENTS:
        head = bytes([_SHORT_BIAS + exponent])
    else:
        head = bytes([_LONG_SMALL if exponent < 0 else _LONG_LARGE])
        head += (_LONG_BIAS + exponent).to_bytes(4)
    groups = [int(digits[at : at + 3].ljust(3, "0")) for at in range(0, len(digits), 3)]
    bits = "".join(f"{group + _GROUP_BIAS:010b}" for group in groups)
    bits += f"{(len(digits) - 1) % 3:010b}"
    padding = -len(bits) % 8
    body = int(bits, 2)
    if number < 0:
        head, body = _mirrored(head), body ^ (2 ** len(bits) - 1)
    return head + (body << padding).to_bytes((len(bits) + padding) // 8)


def _from_ordered(packed: bytes) -> str:
    if not 0 < len(packed) <= _MAX_ORDERED_BYTES:
        raise ValueError("a sort key is not a number")
    sign = "-" if packed[0] < _ZERO else ""
    if sign:
        packed = _mirrored(packed)
    if packed[0] == _ZERO:
        return "0"
    if packed[0] in (_LONG_SMALL, _LONG_LARGE):
        exponent, body = int.from_bytes(packed[1:5]) - _LONG_BIAS, packed[5:]
    else:
        exponent, body = packed[0] - _SHORT_BIAS, packed[1:]
    digits, bits = "", int.from_bytes(body)
    for shift in range(len(body) * 8 - _GROUP_BITS, -1, -_GROUP_BITS):
        group = (bits >> shift & _GROUP_MASK) - _GROUP_BIAS
        if group < 0 and digits:  # The zeros that fill the last group do not change the value.
            return f"{sign}0.{digits}E{exponent}"
        if not 0 <= group <= 999:
            break
        digits += f"{group:03}"
    raise ValueError("a sort key is not a number")


def _mirrored(data: bytes) -> bytes:
    return bytes(0xFF - byte for byte in data)
