"""Attribute values: their validation, canonical form, size and order.

A value stays the dict that the wire carries, such as `{"S": "x"}`. Once checked it has exactly one
member, its numbers are canonical text, its binaries canonical base64 and its sets sorted, as
DynamoDB returns them. So checked values are equal exactly when `==` says so. They are shared freely
and never changed.
"""

import binascii
from collections.abc import Callable, Collection, Iterable
from typing import Any

from daxstore.protocol.model import numbers
from daxstore.protocol.model.errors import ValidationException, invalid_parameter
from daxstore.protocol.model.json_types import binary, boolean, wrong_type

Value = dict[str, Any]
Item = dict[str, Value]

# The developer guide, "Constraints in Amazon DynamoDB".
MAX_ITEM_BYTES = 400 * 1024
MAX_DEPTH = 32
MAX_NAME_BYTES = 65535

# The developer guide, "Item sizes and formats": a list or map costs 3 bytes, and 1 per element.
_CONTAINER_BYTES = 3
# An item may hold 133,000 of these.
_SMALL_NUMBER_SIZES = {text: numbers.size(text) for text in map(str, range(1000))}

ITEM_TOO_LARGE = "Item size has exceeded the maximum allowed size"
NAME_TOO_LARGE = f"Attribute name is too large, must be less than {MAX_NAME_BYTES + 1} bytes"

TYPES = frozenset({"S", "N", "B", "SS", "NS", "BS", "M", "L", "BOOL", "NULL"})
SET_TYPES = frozenset({"SS", "NS", "BS"})


def text_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def binary_size(encoded: str) -> int:
    return len(encoded) // 4 * 3 - encoded.count("=", -2)


def type_of(value: Value) -> str:
    (kind,) = value
    return kind


# Validation


def check_item(item: Item, depth: int = 1) -> int:
    """Validate an item, a key or a map, and make it canonical, in place. Returns its size in bytes.

    The size limit is the caller's to apply, since its wording depends on the operation.
    """
    if type(item) is not dict:
        raise wrong_type(item, dict[str, Any])
    size = text_size("".join(item))
    if size > MAX_NAME_BYTES or "" in item:
        check_names(item)
    return size + _check_values(item.values(), depth)


def check_value(value: Value, depth: int = 1) -> int:
    """Validate a value and make it canonical, in place. Returns its size in bytes."""
    return _check_values((value,), depth)


def _check_values(values: Iterable[Value], depth: int) -> int:
    """Every write passes through this loop, so the commonest types are handled in line."""
    size = 0
    for value in values:
        if type(value) is not dict or len(value) != 1:
            _keep_one_type(value)
        if type(text := value.get("S")) is str:
            size += len(text) if text.isascii() else len(text.encode())
        elif type(text := value.get("N")) is str:
            if text in _SMALL_NUMBER_SIZES:
                size += _SMALL_NUMBER_SIZES[text]
            else:
                value["N"] = text = numbers.canonical(text)
                size += numbers.size(text)
        elif type(members := value.get("M")) is dict:
            if depth >= MAX_DEPTH and members:
                raise too_deep()
            size += _CONTAINER_BYTES + len(members) + check_item(members, depth + 1)
        elif type(elements := value.get("L")) is list:
            if depth >= MAX_DEPTH and elements:
                raise too_deep()
            size += _CONTAINER_BYTES + len(elements) + _check_values(elements, depth + 1)
        elif type(value.get("BOOL")) is bool or value.get("NULL") is True:
            size += 1
        else:
            ((kind, content),) = value.items()
            value[kind] = content = _canonical(kind, content, depth)
            size += _SIZES[kind](content)
    return size


def _canonical(kind: str, content: object, depth: int) -> Any:
    """The content of a binary or a set, or content of the wrong JSON type for its `kind`."""
    if content is None or kind not in TYPES:
        raise _no_type()
    if kind == "M" and depth >= MAX_DEPTH and content:
        raise too_deep()
    if kind in ("M", "L"):
        raise wrong_type(content, dict[str, Any] if kind == "M" else list[Any])
    return _canonical_set(kind, content) if kind in SET_TYPES else _CANONICAL[kind](content)


def check_names(names: Collection[str]) -> None:
    if "" in names:
        raise ValidationException("Empty attribute name")
    if max(map(text_size, names), default=0) > MAX_NAME_BYTES:
        raise invalid_parameter(NAME_TOO_LARGE)


def too_deep() -> ValidationException:
    return ValidationException(
        "Nesting Levels have exceeded supported limits: Attributes in the item have nested levels "
        "beyond supported limit"
    )


def _keep_one_type(value: Value) -> None:
    """DynamoDB ignores null and unknown members, here as in every other structure."""
    if type(value) is not dict:
        raise _no_type() if value is None else wrong_type(value, Any, is_element=True)
    for kind in [kind for kind in value if kind not in TYPES or value[kind] is None]:
        del value[kind]
    if not value:
        raise _no_type()
    if len(value) > 1:
        raise several_types()


def several_types() -> ValidationException:
    return ValidationException(
        "Supplied AttributeValue has more than one datatypes set, must contain exactly one of "
        "the supported datatypes"
    )


def _no_type() -> ValidationException:
    return ValidationException(
        "Supplied AttributeValue is empty, must contain exactly one of the supported datatypes"
    )


def _list(content: object) -> list[Any]:
    if type(content) is not list:
        raise wrong_type(content, list[Any])
    return content


def _text(content: object) -> str:
    if type(content) is not str:
        raise wrong_type(content, str)
    return content


def _null(content: object) -> bool:
    if not boolean(content):
        raise invalid_parameter("Null attribute value types must have the value of true")
    return True


_CANONICAL: dict[str, Callable[[object], Any]] = {
    "S": _text,
    "N": lambda content: numbers.canonical(_text(content)),
    "B": binary,
    "BOOL": boolean,
    "NULL": _null,
}
_EMPTY_SET = {
    "SS": "An string set  may not be empty",
    "NS": "An number set  may not be empty",
    "BS": "Binary sets should not be empty",
}


def _canonical_set(kind: str, content: Any) -> list[str]:
    if not _list(content):
        raise invalid_parameter(_EMPTY_SET[kind])
    is_canonical = kind == "SS" and set(map(type, content)) == {str}
    members = content if is_canonical else list(map(_CANONICAL[kind[0]], content))
    if len(set(members)) == len(members):
        return sorted_set(kind, members)
    raise DuplicateMembers(kind, members)


class DuplicateMembers(ValidationException):
    """A set with duplicates. DynamoDB's older validation layer gives `message`; see `wording`."""

    def __init__(self, kind: str, members: list[str]) -> None:
        if kind == "NS":
            super().__init__("Input collection contains duplicates")
            self.newer = invalid_parameter(f"{self.message}.").message
            return
        seen: set[str] = set()
        while members[len(seen)] not in seen:
            seen.add(members[len(seen)])
        quoted = [f'"{member}"' for member in sorted_set(kind, seen) + members[len(seen) :]]
        of_type, comma = ("of type BS", ",") if kind == "BS" else ("", ", ")
        older, self.newer = (
            invalid_parameter(f"Input collection [{shown}]{of_type} contains duplicates.").message
            for shown in (", ".join(members), comma.join(quoted))
        )
        super().__init__(older)


# Sizes of checked data


def item_size(item: Item) -> int:
    return text_size("".join(item)) + _values_size(item.values())


def _values_size(values: Iterable[Value]) -> int:
    size = 0
    for value in values:
        text = value.get("S")
        if text is not None:
            size += len(text) if text.isascii() else len(text.encode())
        elif (text := value.get("N")) is not None:
            size += _SMALL_NUMBER_SIZES.get(text) or numbers.size(text)
        else:
            (kind,) = value
            size += _SIZES[kind](value[kind])
    return size


def value_size(value: Value) -> int:
    (kind,) = value
    return _SIZES[kind](value[kind])


def size_change(before: Item, after: Item, names: Iterable[str]) -> int:
    """How much larger `after` is than `before`, from which it differs only in `names`."""
    change = 0
    for name in names:
        old, new = before.get(name), after.get(name)
        if old:
            change -= value_size(old) if new else value_size(old) + text_size(name)
        if new:
            change += value_size(new) if old else value_size(new) + text_size(name)
    return change


_SIZES: dict[str, Callable[[Any], int]] = {
    "S": text_size,
    "N": numbers.size,
    "B": binary_size,
    "SS": lambda members: text_size("".join(members)),
    "NS": lambda members: sum(map(numbers.size, members)),
    "BS": lambda members: sum(map(binary_size, members)),
    "M": lambda members: _CONTAINER_BYTES + len(members) + item_size(members),
    "L": lambda elements: _CONTAINER_BYTES + len(elements) + _values_size(elements),
    "BOOL": lambda _: 1,
    "NULL": lambda _: 1,
}


def depth_of(value: Value) -> int:
    """How many levels a value takes: 1 unless it is a list or map that holds something."""
    children = value["M"].values() if "M" in value else value.get("L", ())
    if not children:
        return 1
    return 1 + max([depth_of(each) for each in children if "M" in each or "L" in each] or [1])


# Order

ORDER: dict[str, Callable[[str], Any]] = {"S": str, "N": numbers.exact, "B": binascii.a2b_base64}
"""For each type that has an order, what turns its content into something that Python compares the
same way. Code points sort as their UTF-8 bytes do."""


def order_key(value: Value) -> Any:
    """What a string, number or binary sorts by among values of its own type."""
    (kind,) = value
    return ORDER[kind](value[kind])


def sorted_set(kind: str, members: Iterable[str]) -> list[str]:
    return sorted(members, key=None if kind == "SS" else ORDER[kind[0]])
