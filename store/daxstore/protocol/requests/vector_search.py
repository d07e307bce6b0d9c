"""SearchVectors."""

import re
from collections.abc import Iterable
from contextlib import suppress
from math import isfinite
from struct import pack
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta

from daxstore.protocol import expressions
from daxstore.protocol.expressions import Placeholders, Projection
from daxstore.protocol.expressions.tree import Bindings, Node
from daxstore.protocol.model.capacity import CapacityDetail
from daxstore.protocol.model.errors import SerializationException, ValidationException
from daxstore.protocol.model.vectors import packed_vector
from daxstore.protocol.requests.base import Access, Request
from daxstore.protocol.requests.names import IndexName, ItemTableName
from daxstore.protocol.requests.shapes import LARGE_BODY, Shape
from daxstore.protocol.requests.vector_indexes import MAX_DIMENSIONS

_MAX_RESULTS = 100
_LENGTH = Meta(min_length=1, max_length=MAX_DIMENSIONS)
_REQUIRED = {
    "TableName": "a string",
    "IndexName": "a string",
    "SearchVector": "a sequence",
    "TopK": "i32",
}


class _SearchBody(Shape):
    table_name: ItemTableName
    index_name: IndexName
    search_vector: Annotated[list[Any], _LENGTH]
    top_k: Annotated[int, Meta(ge=1)]
    return_consumed_capacity: CapacityDetail = "NONE"
    expression_attribute_names: dict[str, str] | None = None
    expression_attribute_values: dict[str, Any] | None = None
    projection_expression: str | None = None
    search_condition_expression: str | None = None


class _Coordinate(msgspec.Struct, gc=False, rename={"number": "N"}):
    number: float


class _UnreadVector(_SearchBody):
    search_vector: msgspec.Raw  # type: ignore[assignment]


_decode_rest = msgspec.json.Decoder(_UnreadVector).decode
_decode_vector = msgspec.json.Decoder(Annotated[list[_Coordinate], _LENGTH], strict=False).decode


class SearchVectors(Request):
    shape = _SearchBody
    changes = "nothing"

    table: str
    index: str
    vector: bytes
    """As `packed_vector` gives it."""
    count: int
    capacity: CapacityDetail
    projection: Projection | None
    condition: tuple[Node, Bindings] | None

    @classmethod
    def parse(cls, body: bytes) -> Self:
        given, vector = _decoded(body)
        if given.top_k > _MAX_RESULTS:
            raise ValidationException(
                f"Provided TopK value '{given.top_k}' is out of valid range. The value must be "
                f"between 1 and {_MAX_RESULTS} inclusive"
            )
        if vector is None:
            raise ValidationException(
                "Search vector contains invalid values. All values in the search vector must be a "
                "32-bit floating-point number attribute"
            )
        names = Placeholders(given.expression_attribute_names, given.expression_attribute_values)
        projection = condition = None
        if given.projection_expression is not None:
            projection = expressions.parse_projection(given.projection_expression, names)
        if given.search_condition_expression is not None:
            condition = expressions.parse_search_condition(given.search_condition_expression, names)
        names.check_all_used()
        table, index, capacity = given.table_name, given.index_name, given.return_consumed_capacity
        return cls(table, index, vector, given.top_k, capacity, projection, condition)

    def accesses(self) -> Iterable[Access]:
        return (Access("SearchVectors", self.table, self.index),)


def _decoded(body: bytes) -> tuple[_SearchBody, bytes | None]:
    """The members and the packed vector. msgspec converts valid numbers faster than `float`."""
    if len(body) <= LARGE_BODY:
        with suppress(ValueError, msgspec.DecodeError, RecursionError, OverflowError):
            rest = _decode_rest(body)
            numbers = [each.number for each in _decode_vector(rest.search_vector)]
            return rest, pack(f"<{len(numbers)}f", *numbers) if isfinite(sum(numbers)) else None
    try:
        given = _SearchBody.decode(body)
    except ValidationException:
        _check_required(body)
        raise
    return given, packed_vector(given.search_vector)


def _check_required(body: bytes) -> None:
    """DynamoDB reads this call with a stricter parser, which words these two faults itself."""
    try:
        members = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    except (ValueError, msgspec.DecodeError, RecursionError):
        return
    for name, kind in _REQUIRED.items():
        if name in members and bytes(members[name]) == b"null":
            found = re.search(rb'"%b"\s*:\s*null' % name.encode(), body)
            place = _place(body[: found.end()] if found else body)
            raise SerializationException(f"invalid type: null, expected {kind} at {place}")
    for name in _REQUIRED:
        if name not in members:
            raise ValidationException(f"missing field `{name}` at {_place(body)}")


def _place(read: bytes) -> str:
    line, column = read.count(b"\n") + 1, len(read.rpartition(b"\n")[2])
    return f"line {line} column {column}"
