"""The stored entries that a request will read, as a `Prefetch`. A wrong guess costs only time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TypeVar

from daxstore.core.database import Database
from daxstore.core.prefetcher import Prefetch
from daxstore.core.read_view import ReadView
from daxstore.engine import View, walk
from daxstore.engine.base import CHUNK_ENTRIES
from daxstore.items.pages import MAX_PAGE_BYTES, space_of
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.keys import Bounds
from daxstore.protocol.pending import Later
from daxstore.protocol.requests.base import Request
from daxstore.protocol.requests.keys import key_within
from daxstore.protocol.requests.pages import PageRequest
from daxstore.protocol.requests.ranges import checked_index, page_bounds

T = TypeVar("T")
R = TypeVar("R", bound=Request)


def after_prefetch(
    handle: Callable[[Database, str, R], Later[T]], database: Database, region: str, request: R
) -> Later[T]:
    """Handle a request once what it will read is in memory."""
    prefetch = _prefetch_for(database.read_view(region), request)
    if prefetch is None:
        return handle(database, region, request)
    return database.prefetcher.start(prefetch).then(lambda _: handle(database, region, request))


def _prefetch_for(read_view: ReadView, request: Request) -> Prefetch | None:
    """None if the request names neither a page nor whole keys, or will be refused."""
    with suppress(DynamoError):
        if isinstance(request, PageRequest):
            table = read_view.table(request.table)
            index = checked_index(table.schema, request)
            bounds = page_bounds(table.schema, index, space_of(table, index), request)
            return partial(_read_page, bounds, request.limit, not request.forward)
        if keys := list(_stored_keys(read_view, request)):
            return partial(read_keys, keys)
    return None


def read_keys(keys: Iterable[bytes], view: View) -> None:
    for key in keys:
        view.get(key)


def _stored_keys(read_view: ReadView, request: Request) -> Iterator[bytes]:
    for access in request.accesses():
        if access.resource and isinstance(access.keys, tuple) and access.index is None:
            table = read_view.table(access.resource)
            yield from (table.space + key_within(table.schema, key) for key in access.keys)


def _read_page(bounds: Bounds, limit: int | None, reverse: bool, view: View) -> None:
    count = size = 0
    for entries in walk(view, bounds, min(limit or CHUNK_ENTRIES, CHUNK_ENTRIES), reverse):
        count += len(entries)
        size += sum(len(value) for _, value in entries)
        if size > MAX_PAGE_BYTES or (limit and count >= limit):
            return
