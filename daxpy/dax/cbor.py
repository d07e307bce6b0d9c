"""CBOR as DAX uses it: runs of values with no container around them, and few tags.

Input that is not what the protocol allows raises `ValueError`, here and in the modules above.
"""

from collections.abc import Callable, Sequence
from typing import Any

import cbor2
import msgspec

from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.values import ITEM_TOO_LARGE, MAX_ITEM_BYTES

# A condition of 300 operators, DynamoDB's most, nests as many levels.
_MAX_DEPTH = 400
_BYTES, _TEXT, _ARRAY, _MAP, _TAG = range(2, 7)
_INDEFINITE = 31
_BREAK = 0xFF
_SHORT_TEXT = _TEXT << 5  # The head of an empty string. Up to 23 is added, or 24 if a byte follows.


class Tagged(msgspec.Struct, eq=False):
    tag: int
    value: Any


class _TagsAsData(dict[int, Callable[[Any, bool], Tagged]]):
    """Stands in for all of cbor2's own decoders, which would compile patterns and parse mail."""

    def __missing__(self, tag: int) -> Callable[[Any, bool], Tagged]:
        return lambda value, _: Tagged(tag, value)


_TAGS = _TagsAsData()


class Scanner:
    """Finds where `count` values end, without decoding them. It looks at each byte at most once."""

    __slots__ = ("_open", "_room", "end", "last")

    def __init__(self, start: int, count: int, max_values: int) -> None:
        self.end = start
        """Where the values end at the earliest. This may lie beyond the data that has arrived."""
        self.last = start
        """Where the last of the values begins."""
        self._open = [count]  # How many values each open container lacks. Negative: until a break.
        self._room = max_values

    def advance(self, data: bytes | bytearray) -> bool:
        """Whether `data`, which may have grown since the last call, holds all the values."""
        lacking, at, size = self._open, self.end, len(data)
        while lacking:
            if not lacking[-1]:
                lacking.pop()
                continue
            if at >= size:
                break
            head, end = data[at], at + 1
            major, argument = head >> 5, head & 31
            if argument < 24:
                pass
            elif argument < 28:
                end += 1 << (argument - 24)
                if end > size:
                    break
                argument = data[at + 1] if argument == 24 else int.from_bytes(data[at + 1 : end])
            elif argument == _INDEFINITE and _BYTES <= major <= _MAP:
                major, argument = _ARRAY, -1
            elif head == _BREAK and lacking[-1] < 0:
                at, lacking[-1] = end, 0
                continue
            else:
                raise ValueError("it is not CBOR")
            if len(lacking) == 1:
                self.last = at
            lacking[-1] -= 1
            self._room -= 1
            if self._room < 0:
                raise ValidationException(ITEM_TOO_LARGE)
            at = end + argument if _BYTES <= major <= _TEXT else end
            if _ARRAY <= major <= _TAG:
                lacking.append(1 if major == _TAG else argument * 2 if major == _MAP else argument)
                if len(lacking) > _MAX_DEPTH:
                    raise too_deep()
        self.end = at
        return not lacking and at <= size


def too_deep() -> ValidationException:
    return ValidationException("Nesting Levels have exceeded supported limits")


def decode(data: bytes) -> list[Any]:
    """A run of values, whose maps have strings for keys."""
    array = b"\x9f%b\xff" % data
    if len(data) > MAX_ITEM_BYTES:  # Millions of values would take gigabytes, so count them first.
        Scanner(0, 1, MAX_ITEM_BYTES).advance(array)
    try:
        values: list[Any] = cbor2.loads(
            array, semantic_decoders=_TAGS, strict_hashable_types=True, max_depth=_MAX_DEPTH
        )
    except cbor2.CBORDecodeError as error:
        raise ValueError(str(error)) from None
    return values


def split(data: bytes) -> tuple[Any, bytes]:
    """The number, string or binary that `data` begins with, and the bytes after it."""
    if len(data) > 1 and _SHORT_TEXT <= (head := data[0]) <= _SHORT_TEXT + 24:  # as most keys are
        start, size = (1, head - _SHORT_TEXT) if head < _SHORT_TEXT + 24 else (2, data[1])
        if start + size <= len(data):
            return data[start : start + size].decode(), data[start + size :]
    scanner = Scanner(0, 1, max_values=8)
    if not scanner.advance(data):
        raise ValueError("a key or an item is cut short")
    return decode(data[: scanner.end])[0], data[scanner.end :]


def decode_options(data: bytes) -> dict[int, Any]:
    """A map with small integers for keys, or null. Of a repeated key the last value counts."""
    if data[0] == 0xBF:
        pairs = decode(data[1:-1])
    elif 0xA0 <= data[0] < 0xB8 or data == b"\xf6":
        pairs = decode(data[1:])
    else:
        raise ValueError("its options are not a map")
    if not all(type(key) is int and 0 <= key < 256 for key in pairs[::2]):
        raise ValueError("an option is not numbered")
    return dict(zip(pairs[::2], pairs[1::2], strict=True))


def encode(values: Sequence[object]) -> bytes:
    """A run of values. It is an array without its head, which saves a call for each value."""
    count = len(values)
    head = 1 if count < 24 else 2 if count < 2**8 else 3 if count < 2**16 else 5
    return cbor2.dumps(values)[head:]
