"""Finds the nearest items, and renders the reply to SearchVectors."""

import msgspec

from daxstore.core.read_view import ReadView
from daxstore.core.vector_entries import ENTRIES, WORD_BYTES, digest, has_digests, held_part
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.members import Members
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.table import Table, VectorIndex
from daxstore.protocol.model.values import Item
from daxstore.protocol.model.vectors import LEAST_BILLED_BYTES
from daxstore.protocol.requests.vector_search import SearchVectors
from daxstore.protocol.slices import SliceTimer
from daxstore.vectors.copies import IndexCopy
from daxstore.vectors.matrix import elements, ranked

_MAX_REPLY_BYTES = 16 * 1024 * 1024  # the developer guide, "Requirements and limitations"

_split_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


async def results(
    read_view: ReadView,
    table: Table,
    index: VectorIndex,
    copy: IndexCopy,
    request: SearchVectors,
    equal: Item,
) -> Members:
    """`equal` has the values that the search's condition requires.

    Writes go on during a search, so each match is read and scored again, as it is now.
    """
    schema = index.schema
    names = [each.name for each in schema.searchable]
    wanted = [(names.index(name), digest(value)) for name, value in equal.items()]
    matches, items = {}, {}
    room, billed = _MAX_REPLY_BYTES, len(request.vector)
    keys = await copy.nearest(read_view.view, request.vector, wanted, request.count)
    timer = SliceTimer()
    for key in keys:
        entry, row = read_view.view.get(index.space + ENTRIES + key), read_view.row(table, key)
        if entry is None or row is None or not has_digests(entry, wanted):
            continue
        matches[key] = entry
        items[key] = _shown(table, index, request, row, entry)
        billed += int.from_bytes(entry[:WORD_BYTES])
        if (room := room - len(items[key])) < 0:
            raise ValidationException(
                "The response exceeds the limit of 16 MB. Use a narrower projection or a lower TopK"
            )
        await timer.pause_if_due()
    reply: Members = {
        "SearchResults": [
            {"Item": msgspec.Raw(items[key]), "Score": score}
            for key, score in ranked(schema.distance, matches, request.vector)
        ]
    }
    if request.capacity != "NONE":
        billed = max(billed, LEAST_BILLED_BYTES)
        reply["ConsumedCapacity"] = {"VectorSearchRequestBytes": float(billed)}
    return reply


def _shown(
    table: Table, index: VectorIndex, request: SearchVectors, row: Row, entry: bytes
) -> bytes:
    """The vector is left out unless it is asked for, and is then the index's 32-bit copy."""
    schema, projection = index.schema, request.projection
    members = held_part(
        table, schema, _split_members(_without_elements(row.json, schema.attribute))
    )
    members.pop(schema.attribute, None)
    if projection is None:
        return msgspec.json.encode(members)
    item = {n: msgspec.json.decode(members[n]) for n in projection.attributes if n in members}
    if schema.attribute in projection.attributes:
        item[schema.attribute] = {"L": elements(entry, schema.dimensions)}
    return msgspec.json.encode(projection.apply(item))


def _without_elements(json: bytes, attribute: str) -> bytes:
    """An indexed item with its vector emptied, which spares the decoder most of the JSON."""
    opening = b'%b:{"L":[' % msgspec.json.encode(attribute)
    before, found, after = json.partition(opening)
    rest = after[after.find(b"]") :]
    return json if opening in rest else before + found + rest  # a nested list may share its name
