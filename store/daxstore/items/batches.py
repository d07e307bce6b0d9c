"""BatchGetItem and BatchWriteItem.

An invalid entry fails the whole batch. Throttled entries are returned as unprocessed, and if all
of them are throttled the call fails.
"""

from collections.abc import Iterable
from itertools import repeat

from daxstore.core.changes import Change
from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Transaction
from daxstore.items.costs import by_table, metered_row, write_cost
from daxstore.items.item_collections import metrics_by_table
from daxstore.items.writes import LocatedWrite, locate, metered_write
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.table import Table
from daxstore.protocol.model.throttling import Throttled
from daxstore.protocol.replies import (
    MAX_BATCH_BYTES,
    UNPROCESSED,
    BatchRow,
    batch_get_reply_in_slices,
)
from daxstore.protocol.requests.actions import Put, Write
from daxstore.protocol.requests.batches import BatchGetItem, BatchWriteItem
from daxstore.protocol.requests.keys import check_distinct, key_within, keys_to_read
from daxstore.protocol.slices import SLICE_BYTES, Sliced

# Looking a row up takes as long as copying this many bytes.
_ROW_EFFORT = 8 * 1024


def batch_get_item(read_view: ReadView, request: BatchGetItem) -> Sliced[bytes]:
    tables = {given: read_view.table(given) for given in request.tables}
    keys = {
        given: keys_to_read(tables[given].schema, wanted.keys, wanted.projection)
        for given, wanted in request.tables.items()
    }
    rows: dict[str, list[BatchRow]] = {given: [] for given in tables}
    room, effort, taken = MAX_BATCH_BYTES, 0, 0
    reader = _BatchReader(read_view)
    for given, table in tables.items():
        consistent = request.tables[given].consistent
        for key in keys[given]:
            if effort >= SLICE_BYTES:
                catalog = read_view.catalog
                yield taken
                effort = taken = 0
                if read_view.catalog is not catalog and not all(
                    map(read_view.latest, tables.values())
                ):
                    return (yield from batch_get_item(read_view, request))  # a table is gone
            if room < 0:
                rows[given].append(UNPROCESSED)
                continue
            row = reader.read(table, key, consistent)
            rows[given].append(row)
            effort += _ROW_EFFORT
            if isinstance(row, Row):
                room -= row.size
                effort += len(row.json)
                taken += len(row.json)
    reader.check_served()
    return (yield from batch_get_reply_in_slices(request, rows))


def read_rows(read_view: ReadView, table: Table, keys: Iterable[bytes]) -> list[BatchRow]:
    """An eventually consistent read of a few items, in one go."""
    reader = _BatchReader(read_view)
    rows = [reader.read(table, key, consistent=False) for key in keys]
    reader.check_served()
    return rows


class _BatchReader:
    """Reads the keys of one batch. A throttled key gives `UNPROCESSED` instead of an error."""

    def __init__(self, read_view: ReadView) -> None:
        self._read_view = read_view
        self._served = False
        self._refusal: Throttled | None = None

    def read(self, table: Table, key: bytes, consistent: bool) -> BatchRow:
        try:
            row, _ = metered_row(self._read_view, table, key, consistent)
        except Throttled as error:
            self._refusal = error.with_traceback(None)
            return UNPROCESSED
        self._served = True
        return row

    def check_served(self) -> None:
        """Raises `Throttled` if every key was throttled."""
        if self._refusal is not None and not self._served:
            raise self._refusal


def batch_write_item(txn: Transaction, request: BatchWriteItem) -> Sliced[dict[str, object]]:
    tables = [txn.table(write.table) for write in request.writes]
    # In a batch, a put with a bad key gets the same error message as a delete with one.
    targets = list(map(locate, tables, request.writes, repeat(key_within)))
    check_distinct([target.table.space + target.key for target in targets])
    done: list[LocatedWrite] = []
    changes: list[Change] = []
    unprocessed: dict[str, list[object]] = {}
    for target in targets:
        yield
        try:
            changes.append(metered_write(txn, target))
            done.append(target)
        except Throttled:
            if not done and target is targets[-1]:
                raise
            unprocessed.setdefault(target.write.table, []).append(_unprocessed_entry(target.write))
    reply: dict[str, object] = {"UnprocessedItems": unprocessed}
    if request.capacity != "NONE":
        names = (target.write.table for target in done)
        costs = zip(names, map(write_cost, changes), strict=True)
        reply["ConsumedCapacity"] = by_table(costs, request.capacity)
    if request.collection_metrics:
        reply |= metrics_by_table(txn, done)
    return reply


def _unprocessed_entry(write: Write) -> object:
    if isinstance(write, Put):
        return {"PutRequest": {"Item": write.image.item}}
    return {"DeleteRequest": {"Key": write.key}}
