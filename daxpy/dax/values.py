"""Attribute values, between DynamoDB's JSON and DAX's CBOR."""

from binascii import a2b_base64
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, TypeVar

from cbor2 import CBORTag

from daxpy.dax.cbor import Tagged
from daxstore.protocol.model.numbers import MAX_DIGITS
from daxstore.protocol.model.values import Value

K = TypeVar("K")

_POSITIVE_BIGNUM, _NEGATIVE_BIGNUM, _DECIMAL = 2, 3, 4
_STRING_SET, _NUMBER_SET, _BINARY_SET = 3321, 3322, 3323
# JavaScript prints a longer integer with an exponent, which its document client cannot read back.
_PLAIN_DIGITS = 21


def from_cbor(value: Any) -> Value:
    """Binary values stay bytes, which msgspec writes as base64."""
    kind = type(value)
    if kind is str:
        return {"S": value}
    if kind is int:
        return {"N": str(value)}
    if kind is bytes:
        return {"B": value}
    if kind is bool:
        return {"BOOL": value}
    if kind is dict:
        return {"M": dict(zip(map(_text, value), map(from_cbor, value.values()), strict=True))}
    if kind is list:
        return {"L": [*map(from_cbor, value)]}
    if value is None:
        return {"NULL": True}
    if kind is Tagged and value.tag in _SETS and type(value.value) is list:
        name, member = _SETS[value.tag]
        return {name: [*map(member, value.value)]}
    return {"N": _number_text(value)}


def to_cbor(values: Iterable[Value]) -> list[object]:
    """Every value of every reply passes through this loop, so the commonest are handled in line."""
    converted = []
    for value in values:
        if "S" in value:
            converted.append(value["S"])
        elif "N" in value:
            converted.append(_number(value["N"]))
        else:
            (kind,) = value
            converted.append(_TO_CBOR[kind](value[kind]))
    return converted


def members_to_cbor(members: Mapping[K, Value]) -> dict[K, object]:
    return dict(zip(members, to_cbor(members.values())))  # noqa: B905 (`strict` is slow)


def _number_text(value: object) -> str:
    """JavaScript sends a float only where its shortest spelling is what the caller wrote."""
    if type(value) is float:
        return repr(value)
    match value:
        case Tagged(tag, [exponent, digits]) if tag == _DECIMAL:
            return f"{_integer(digits)}E{_integer(exponent)}"
    return str(_integer(value))


def _integer(value: object) -> int:
    if type(value) is int:
        return value
    match value:
        case Tagged(tag, bytes(digits)) if tag == _POSITIVE_BIGNUM:
            return int.from_bytes(digits)
        case Tagged(tag, bytes(digits)) if tag == _NEGATIVE_BIGNUM:
            return -1 - int.from_bytes(digits)
    raise ValueError("a value has no type that DynamoDB knows")


def _number(text: str) -> int | Decimal:
    """Python's client refuses a decimal of over 38 digits, even if most of them are zeros."""
    digits = text.removeprefix("-")
    if digits.isdigit() and not _PLAIN_DIGITS < len(digits) <= MAX_DIGITS:
        return int(text)
    return Decimal(text)


def _text(value: object) -> str:
    if type(value) is not str:
        raise ValueError("a name or a member of a string set is not a string")
    return value


def _binary(value: object) -> bytes:
    if type(value) is not bytes:
        raise ValueError("a member of a binary set is not binary")
    return value


_SETS: dict[int, tuple[str, Callable[[object], object]]] = {
    _STRING_SET: ("SS", _text),
    _NUMBER_SET: ("NS", _number_text),
    _BINARY_SET: ("BS", _binary),
}
_TO_CBOR: dict[str, Callable[[Any], object]] = {
    "B": a2b_base64,
    "BOOL": bool,
    "NULL": lambda _: None,
    "M": members_to_cbor,
    "L": to_cbor,
    "SS": lambda members: CBORTag(_STRING_SET, members),
    "NS": lambda members: CBORTag(_NUMBER_SET, [*map(_number, members)]),
    "BS": lambda members: CBORTag(_BINARY_SET, [*map(a2b_base64, members)]),
}
