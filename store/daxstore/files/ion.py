"""Items as Amazon Ion, text or binary, through the `ion` extra.

The types map as in the developer guide's "DynamoDB table export output format": a number is a
decimal, a binary is a blob, and a set is a list with an annotation such as `$dynamodb_SS`.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import Any

from daxstore.files.errors import Malformed
from daxstore.files.items import FileRecords
from daxstore.files.lines import Lines
from daxstore.protocol.extras import missing_extra
from daxstore.protocol.model.schema import TableSchema
from daxstore.protocol.model.values import SET_TYPES, Item, Value, type_of

_SET_PREFIX = "$dynamodb_"
_LONGEST_TEXT = 1024 * 1024  # room for the largest binary, as base64


@cache
def library() -> Any:
    """amazon.ion's `simpleion`. Raises `Malformed`, with the command to run, if it is missing."""
    try:
        from amazon.ion import simpleion
    except ImportError:
        raise Malformed(missing_extra("ion", "Amazon Ion")) from None
    return simpleion


def ion_items(lines: Lines, schema: TableSchema) -> FileRecords:
    """Read a sequence of `{Item: {...}}`."""
    for record in ion_records(lines):
        if isinstance(record, Malformed):
            yield record
        elif record.keys() == {"Item"} and "M" in record["Item"]:
            yield record["Item"]["M"]
        else:
            yield Malformed("not DynamoDB's Ion, whose values are {Item: {...}} and nothing else")


def ion_records(lines: Lines) -> Iterator[Item | Malformed]:
    """Each top-level struct, with its fields as attribute values that have yet to be checked."""
    ion, source = library(), _IonInput(lines)
    try:
        for each in ion.load(
            source, single_value=False, parse_eagerly=False, text_buffer_size_limit=_LONGEST_TEXT
        ):
            lines.count_line()
            yield _record(each)
    except (ion.IonException, ValueError, ArithmeticError) as error:
        raise source.fault or Malformed(f"not whole Ion ({str(error).strip()})") from None


def ion_line(name: str, members: Item) -> bytes:
    """The line `$ion_1_0 {name: {members}}`."""
    text: str = library().dumps({name: _to_ion({"M": members})}, binary=False)
    return text.encode() + b"\n"


class _IonInput:
    """A file for the Ion reader, which would hide the cause of an error in `read`."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self.fault: Exception | None = None

    def read(self, size: int) -> bytes:
        try:
            return self._lines.read_bytes(size)
        except (Malformed, OSError) as fault:
            self.fault = fault
            raise


def _record(top: Any) -> Item | Malformed:
    try:
        members: Item | None = _from_ion(top).get("M")
    except Malformed as fault:
        return fault
    except (ValueError, RecursionError):
        return Malformed("a number is too long, or a value is nested too deeply")
    return Malformed("each Ion value must be a struct") if members is None else members


def _from_ion(value: Any) -> Value:
    if isinstance(value, library().IonPyNull):
        return {"NULL": True}
    match value.ion_type.name:
        case "STRING":
            return {"S": str(value)}
        case "DECIMAL":
            return {"N": str(Decimal(value))}
        case "INT":
            return {"N": str(int(value))}
        case "BOOL":
            return {"BOOL": bool(value)}
        case "BLOB":
            return {"B": b64encode(value).decode()}
        case "STRUCT":
            return {"M": {_field(name): _from_ion(each) for name, each in value.items()}}
        case "LIST":
            return _list_or_set(value)
    raise Malformed(f"DynamoDB has no type for an Ion {value.ion_type.name.lower()}")


def _field(name: object) -> str:
    if not isinstance(name, str):
        raise Malformed("a field's name is a symbol with no text")
    return name


def _list_or_set(value: Any) -> Value:
    elements = [_from_ion(each) for each in value]
    notes = [each.text for each in value.ion_annotations]
    kind = next((each for each in SET_TYPES if _SET_PREFIX + each in notes), None)
    if kind is None:
        return {"L": elements}
    if any(kind[0] not in each for each in elements):
        raise Malformed(f"a list marked {_SET_PREFIX}{kind} has an element of another type")
    return {kind: [each[kind[0]] for each in elements]}


def _to_ion(value: Value) -> object:
    kind = type_of(value)
    content = value[kind]
    match kind:
        case "N":
            return Decimal(content)
        case "B":
            return b64decode(content)
        case "M":
            return {name: _to_ion(each) for name, each in content.items()}
        case "L":
            return [_to_ion(each) for each in content]
        case "SS" | "NS" | "BS":
            ion, members = library(), [_to_ion({kind[0]: each}) for each in content]
            return ion.IonPyList.from_value(ion.IonType.LIST, members, (_SET_PREFIX + kind,))
    return None if kind == "NULL" else content
