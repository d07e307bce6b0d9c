"""Query and Scan: one page of a table or index, read a chunk at a time."""

import msgspec

from daxstore.core.read_view import ReadView
from daxstore.engine import View
from daxstore.engine.base import KeyValue
from daxstore.items.costs import capacity_source, page_cost
from daxstore.protocol.model.capacity import READ_UNIT_BYTES, Consumed
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.keys import SPACE_BYTES, Bounds, item_key, resume
from daxstore.protocol.model.picking import item_decoder
from daxstore.protocol.model.rows import HEADER, JSON_START, Row
from daxstore.protocol.model.schema import IndexSchema
from daxstore.protocol.model.table import Table
from daxstore.protocol.model.values import Item
from daxstore.protocol.replies import Page, page_reply
from daxstore.protocol.requests.pages import PageRequest
from daxstore.protocol.requests.ranges import (
    checked_index,
    cursor_names,
    fetches_back,
    finds_one_at_most,
    page_bounds,
)
from daxstore.protocol.slices import Sliced

# The developer guide, "Constraints in Amazon DynamoDB". A page's last item may exceed the limit.
MAX_PAGE_BYTES = 1024 * 1024

# How many entries take about 200 µs: if their JSON is copied as it is, if it is decoded for a
# filter or a projection, and if each is an LSI entry whose item is fetched from the table.
_SPLICED_CHUNK = 96
_DECODED_CHUNK = 40
_FETCHED_CHUNK = 16

_header = HEADER.unpack_from
_encode = msgspec.json.Encoder().encode


class Found(msgspec.Struct):
    """The content of a page, before it is encoded as a reply."""

    items: list[bytes]
    """The JSON of each item that passed the filter, projected."""
    scanned: int
    size: int
    """The bytes that count against the page's limit."""
    last_key: Item | None
    """The key of the last item read, or None if the range ended before the page was full."""
    consumed: Consumed


def answer_page(read_view: ReadView, request: PageRequest) -> Sliced[bytes]:
    return page_reply(request, (yield from read_page(read_view, request)))


def read_page(read_view: ReadView, request: PageRequest) -> Sliced[Page]:
    found = yield from find(read_view, request)
    rest = b'"Count":%d,"ScannedCount":%d' % (len(found.items), found.scanned)
    if found.last_key is not None:
        rest += b',"LastEvaluatedKey":%b' % _encode(found.last_key)
    if request.select == "COUNT":
        return Page(b"{%b}" % rest, found.consumed)
    parts = found.items or [b""]  # The brackets join its ends, so that the rest is copied once.
    parts[0] = b'{"Items":[' + parts[0]
    parts[-1] += b"],%b}" % rest
    return Page(b",".join(parts), found.consumed)


def find(
    read_view: ReadView,
    request: PageRequest,
    room: int = MAX_PAGE_BYTES,
    within: Bounds | None = None,
    admitted: bool = False,
) -> Sliced[Found]:
    """Read until the request's limit is reached, `room` bytes are read, or nothing is left.

    `within` gives the encoded keys to read, in place of the request's own condition and cursor.
    `admitted` skips throttling. A page that spans several ranges is throttled only at the first.
    """
    table = read_view.table(request.table)
    index = checked_index(table.schema, request)
    space = space_of(table, index)
    if within is None:
        bounds = page_bounds(table.schema, index, space, request)
    else:
        bounds = space + within[0], space + within[1]
    source, first = capacity_source(table, index), bounds[0][SPACE_BYTES:]
    if not admitted:
        read_view.meter.admit_read(table, source, first)
    view = read_view.view
    if read_view.replica is not None and not request.consistent:
        view = read_view.replica(source is not table)
    reader = _PageBuilder(view, table, index, request, room)
    reverse = not request.forward
    while True:
        entries, more = view.range(bounds, reader.wanted(), reverse)
        kept = len(reader.items)
        last_key = reader.take(entries)
        if last_key is not None or not more:
            consumed = page_cost(index, reader.size, reader.fetched, request.consistent)
            read_view.meter.pay_read(table, source, first, consumed.total)
            if last_key is not None and finds_one_at_most(table.schema, request):
                last_key = None
            size = reader.size + sum(reader.fetched)
            return Found(reader.items, reader.scanned, size, last_key, consumed)
        bounds = resume(bounds, entries[-1][0], reverse)
        catalog = read_view.catalog
        del entries  # The page has its own copy.
        yield sum(map(len, reader.items[kept:]))
        if read_view.catalog is not catalog and not _still_there(read_view, request, space):
            return (yield from find(read_view, request, room, within, admitted))


def space_of(table: Table, index: IndexSchema | None) -> bytes:
    if index is None:
        return table.space
    stored = table.indexes[index.name]
    if stored.backfill is not None:
        raise ValidationException(
            f"Cannot read from backfilling global secondary index: {index.name}"
        )
    return stored.space


def _still_there(read_view: ReadView, request: PageRequest, space: bytes) -> bool:
    """Whether `space` is still the request's table or index. It may be deleted between slices."""
    table = read_view.table(request.table)
    return space_of(table, checked_index(table.schema, request)) == space


class _PageBuilder:
    """Turns chunks of entries into a page's items, and knows when the page is full."""

    def __init__(
        self, view: View, table: Table, index: IndexSchema | None, request: PageRequest, room: int
    ) -> None:
        self.items: list[bytes] = []
        self.scanned = 0
        self.size = 0
        self.fetched: list[int] = []
        """The size of each item that was fetched from the table, for attributes an LSI lacks."""
        self._view = view
        self._table = table
        self._index = index
        self._request = request
        self._room = room
        self._fetches = fetches_back(index, request)

    def wanted(self) -> int:
        """How many entries the next chunk should have."""
        request = self._request
        if self._fetches:
            chunk = _FETCHED_CHUNK
        else:
            chunk = _DECODED_CHUNK if request.filter or request.projection else _SPLICED_CHUNK
        return chunk if request.limit is None else min(chunk, request.limit - self.scanned)

    def take(self, entries: list[KeyValue]) -> Item | None:
        """Add a chunk to the page. Returns the last key read if the page is now full."""
        documents = self._read_back(entries) if self._fetches else self._read(entries)
        self.scanned += len(documents)
        self.items += self._selected(documents)
        if self.size < self._room and self.scanned != self._request.limit:
            return None
        names = cursor_names(self._table.schema, self._index)
        last = item_decoder(names)(documents[-1])
        return {name: value for name, value in last.items() if name in names}

    def _read(self, entries: list[KeyValue]) -> list[bytes]:
        """The JSON of as many entries as there is room for."""
        documents = []
        size, room = self.size, self._room
        for _, data in entries:
            documents.append(data[JSON_START:])
            size += _header(data)[0]
            if size >= room:
                break
        self.size = size
        return documents

    def _read_back(self, entries: list[KeyValue]) -> list[bytes]:
        """Fetch the table's item for each LSI entry while there is room, and return their JSON."""
        key = self._table.schema.key
        decode = item_decoder(key.names)
        documents = []
        for _, data in entries:
            stored = self._view.get(self._table.space + item_key(key, decode(data[JSON_START:])))
            assert stored is not None  # an index entry and its item change in one commit
            row = Row.unpack(stored)
            documents.append(row.json)
            self.fetched.append(row.size)
            self.size += _header(data)[0]
            self._room -= -(-row.size // READ_UNIT_BYTES) * READ_UNIT_BYTES
            if self.size >= self._room:
                break
        return documents

    def _selected(self, documents: list[bytes]) -> list[bytes]:
        condition, projection = self._request.filter, self._request.projection
        if condition is not None:
            decode, matches = item_decoder(condition.attributes), condition.matches
            documents = [each for each in documents if matches(decode(each))]
        if projection is not None:
            decode, apply = item_decoder(projection.attributes), projection.apply
            return [_encode(apply(decode(each))) for each in documents]
        return documents
