"""One page of a PartiQL SELECT: a scan, or one query for each of several key ranges."""

import base64
from hashlib import blake2b

import msgspec

from daxstore.core.read_view import ReadView
from daxstore.items.pages import MAX_PAGE_BYTES, find
from daxstore.protocol.expressions.partiql import planner
from daxstore.protocol.model.capacity import Consumed
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.keys import ALL_KEYS, Bounds, prefix_bounds, resume
from daxstore.protocol.requests.pages import PageRequest
from daxstore.protocol.requests.ranges import cursor_position
from daxstore.protocol.requests.statement_actions import BoundStatement
from daxstore.protocol.requests.statements import ExecuteStatement
from daxstore.protocol.slices import Sliced

_RANGES_PER_SLICE = 8  # about 200 µs, if each range has few items
_DIGEST_BYTES = 8

_encode_sorted = msgspec.json.Encoder(order="deterministic").encode


class Selected(msgspec.Struct):
    items: list[bytes] = []
    consumed: Consumed = msgspec.field(default_factory=Consumed)
    cursor: dict[str, object] = {}
    """The reply's `NextToken` and `LastEvaluatedKey`. It is empty on the last page."""


def select_page(
    read_view: ReadView, bound: BoundStatement, request: ExecuteStatement
) -> Sliced[Selected]:
    statement = bound.statement
    schema = read_view.table(bound.table).schema
    index = bound.index(schema)
    plan = planner.plan_select(statement, bound.values, index.key if index else schema.key)
    ranges = [ALL_KEYS] if plan.ranges is None else plan.ranges
    if request.next_token is not None:
        ranges = _remaining(ranges, _position_in(request.next_token, request), plan.reverse)
    page = PageRequest(
        bound.table,
        statement.index,
        filter=statement.condition(bound.values) if plan.filtered else None,
        projection=statement.columns,
        select="SPECIFIC_ATTRIBUTES" if statement.columns else "ALL_PROJECTED_ATTRIBUTES",
        limit=request.limit,
        consistent=bound.consistent,
        forward=not plan.reverse,
    )
    selected, room, counted = Selected(), MAX_PAGE_BYTES, 0
    for count, bounds in enumerate(ranges, 1):
        found = yield from find(read_view, page, room, bounds, admitted=count > 1)
        selected.items += found.items
        # If the last page ended with its range, looking at that range again costs nothing.
        is_leftover = count == 1 and len(ranges) > 1 and request.next_token and not found.scanned
        if not is_leftover:
            selected.consumed.add(found.consumed)
        if found.last_key is not None:
            position = cursor_position(schema, index, found.last_key)
            if count < len(ranges) or not _ends(bounds, position, plan.reverse):
                token = _token(position, request)
                selected.cursor = {"NextToken": token, "LastEvaluatedKey": found.last_key}
            break
        room -= found.size
        if page.limit is not None:
            page.limit -= found.scanned
        if count % _RANGES_PER_SLICE == 0:
            yield sum(map(len, selected.items[counted:]))
            counted = len(selected.items)
    return selected


def _ends(bounds: Bounds, position: bytes, reverse: bool) -> bool:
    """Whether `position` is the last key that the range could hold."""
    return position <= bounds[0] if reverse else prefix_bounds(position)[1] >= bounds[1]


def _remaining(ranges: list[Bounds], position: bytes, reverse: bool) -> list[Bounds]:
    for place, bounds in enumerate(ranges):
        if bounds[0] <= position < bounds[1]:
            return [resume(bounds, position, reverse), *ranges[place + 1 :]]
    raise ValidationException("NextToken does not match request")


def _token(position: bytes, request: ExecuteStatement) -> str:
    """A NextToken: a digest that ties the token to its request, and then the last key read."""
    digest = blake2b(_encode_sorted(request.origin) + position, digest_size=_DIGEST_BYTES)
    return base64.b64encode(digest.digest() + position).decode()


def _position_in(token: str, request: ExecuteStatement) -> bytes:
    try:
        position = base64.b64decode(token, validate=True)[_DIGEST_BYTES:]
    except ValueError:
        position = b""
    if not position:
        raise ValidationException("Invalid NextToken")
    if token != _token(position, request):
        raise ValidationException("NextToken does not match request")
    return position
