"""Verifies stored data: every checksum, and each table's indexes and counts against its items."""

from collections import Counter
from collections.abc import Callable, Iterator

import msgspec

from daxstore.core import catalog
from daxstore.core.damage import place_of
from daxstore.core.item_writes import index_entry
from daxstore.core.vector_entries import ENTRIES, held_part, vector_entry
from daxstore.engine import DamageError, View
from daxstore.engine.base import CHUNK_ENTRIES, KeyValue
from daxstore.expiry.backfill import is_backfilling
from daxstore.protocol.model.images import Image
from daxstore.protocol.model.keys import SPACE_BYTES, decode_key, encode_part, prefix_bounds, resume
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.table import Index, Table, VectorIndex


def find_faults(view: View, advance: Callable[[int], None]) -> Iterator[str]:
    """Describe each fault. `advance` is told the number of entries that were just read."""
    try:
        header = catalog.HEADER.get(view) or catalog.Header()
        _, tables = catalog.load(view, header.regions)
        check = _DirectoryCheck(view, list(tables.values()))
    except DamageError:
        yield "the catalog is damaged"
        return
    for number in range(header.spaces + 1):
        for found in _entries(view, number.to_bytes(SPACE_BYTES)):
            advance(1)
            yield from check.damaged(found) if isinstance(found, DamageError) else check.add(*found)
    yield from check.compare_counts()


class _DirectoryCheck:
    def __init__(self, view: View, tables: list[Table]) -> None:
        self._view = view
        self._tables = {table.space: table for table in tables}
        self._vector_spaces = {index.space for table in tables for index in table.vectors.values()}
        self._unfinished = {
            table.expiry.space
            for table in tables
            if table.expiry and is_backfilling(view, table.expiry)
        }
        """The expiry indexes that are still being filled, and so may lack entries."""
        self._found = Counter[bytes]()
        self._expected = Counter[bytes]()
        """For each index, the entries that the table's items call for."""
        self._unreadable: set[bytes] = set()  # spaces whose entries cannot be counted

    def damaged(self, error: DamageError) -> Iterator[str]:
        space = error.key[:SPACE_BYTES]
        self._unreadable.add(space)
        if error.is_confined and (table := self._tables.get(space)):
            yield f"{self._place(space)}: the item {_shown(table, error.key)} is damaged"
        elif error.is_confined:
            yield f"{self._place(error.key)}: an entry is damaged"
        else:
            yield f"{self._place(error.key)}: the file is damaged, and some entries cannot be read"

    def add(self, key: bytes, value: bytes) -> Iterator[str]:
        space = key[:SPACE_BYTES]
        if space in self._vector_spaces and not key.startswith(ENTRIES, SPACE_BYTES):
            return  # it belongs to the index's journal
        self._found[space] += 1
        table = self._tables.get(space)
        if table is None or not (table.indexes or table.vectors or table.expiry):
            return
        for entry_key, expected in _derived_entries(table, key[SPACE_BYTES:], value):
            if entry_key[:SPACE_BYTES] in self._unfinished:
                continue
            self._expected[entry_key[:SPACE_BYTES]] += 1
            try:
                stored = self._view.get(entry_key)
            except DamageError:
                continue  # it is reported with its own space
            if stored is None or not expected(stored):
                shown = _shown(table, key)
                yield f"{self._place(entry_key)}: the entry of {shown} is missing or wrong"

    def compare_counts(self) -> Iterator[str]:
        for table in self._tables.values():
            indexes: list[Index | VectorIndex] = [*table.indexes.values(), *table.vectors.values()]
            spaces = [table.space, *(index.space for index in indexes)]
            if self._unreadable.intersection([bytes(SPACE_BYTES), *spaces]):
                continue
            for space in spaces:
                counted = (catalog.TOTALS.get(self._view, space) or catalog.Totals()).items
                if counted != self._found[space]:
                    yield f"{self._place(space)}: holds {self._found[space]} items, not {counted}"
            for index in indexes:
                extra = self._found[index.space] - self._expected[index.space]
                if extra > 0 and index.backfill is None:
                    yield f"{self._place(index.space)}: has {extra} entries that match no item"

    def _place(self, key: bytes) -> str:
        return place_of(key, self._tables.values())


def _entries(view: View, space: bytes) -> Iterator[KeyValue | DamageError]:
    """The space's entries, with an error in place of each damaged one or of an unreadable rest."""
    bounds, limit, more = prefix_bounds(space), CHUNK_ENTRIES, True
    while more:
        try:
            entries, more = view.range(bounds, limit)
        except DamageError as error:
            if limit > 1:  # go up to the damage an entry at a time
                limit = 1
                continue
            yield error
            bounds, limit, more = resume(bounds, error.key), CHUNK_ENTRIES, error.is_confined
            continue
        yield from entries
        if more:
            bounds = resume(bounds, entries[-1][0])


def _derived_entries(
    table: Table, key: bytes, value: bytes
) -> Iterator[tuple[bytes, Callable[[bytes], bool]]]:
    """The stored key of each entry that an item should have in an index, and a test of it."""
    image = Image(Row.unpack(value))
    for index in table.indexes.values():
        place, entry = index_entry(index.schema, key, image)
        if entry is not None and index.backfill is None:
            yield index.space + place, _holds(entry)
    for vectors in table.vectors.values():
        stored = vector_entry(vectors.schema, held_part(table, vectors.schema, image.item))
        if stored is not None and vectors.backfill is None:
            yield vectors.space + ENTRIES + key, stored.__eq__
    if table.expiry and "N" in (time := image.item.get(table.expiry.attribute, {})):
        yield table.expiry.space + encode_part(time) + key, key.__eq__


def _holds(entry: Image) -> Callable[[bytes], bool]:
    return lambda stored: Row.unpack(stored).item() == entry.item


def _shown(table: Table, stored_key: bytes) -> str:
    """An item's key as DynamoDB JSON. It is decoded, since a damaged item cannot tell its own."""
    return msgspec.json.encode(decode_key(table.schema.key, stored_key[SPACE_BYTES:])).decode()
