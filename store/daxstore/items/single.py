"""GetItem, PutItem, UpdateItem and DeleteItem."""

import msgspec

from daxstore.core.changes import Change
from daxstore.core.damage import DamagedData
from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Transaction
from daxstore.items.costs import metered_row, write_cost
from daxstore.items.item_collections import collection_metrics
from daxstore.items.writes import locate, metered_write
from daxstore.protocol.replies import get_item_reply
from daxstore.protocol.requests.actions import Update, Write
from daxstore.protocol.requests.items import GetItem, ReturnValues, WriteItem
from daxstore.protocol.requests.keys import key_to_read


def get_item(read_view: ReadView, request: GetItem) -> bytes:
    table = read_view.table(request.get.table)
    key = key_to_read(table.schema, request.get.key, request.get.projection)
    row, _ = metered_row(read_view, table, key, request.consistent)
    return get_item_reply(request, row)


def write_one(txn: Transaction, request: WriteItem) -> dict[str, object] | bytes:
    write = request.write
    target = locate(txn.table(write.table), write)
    change = metered_write(txn, target)
    reply: dict[str, object] = {}
    if request.return_values != "NONE" and (
        shown := returned(write, change, request.return_values)
    ):
        reply["Attributes"] = shown
    if request.capacity != "NONE":
        reply["ConsumedCapacity"] = write_cost(change).wire(write.table, request.capacity)
    if request.collection_metrics and (metrics := collection_metrics(txn, target)):
        reply["ItemCollectionMetrics"] = metrics
    return reply or b"{}"


def returned(write: Write, change: Change, wanted: ReturnValues) -> object:
    """The attributes that `ReturnValues` asks for, ready to encode. Falsy if there are none."""
    row = change.old if wanted.endswith("OLD") else change.new
    if row is None or wanted == "NONE":
        return None
    if row.is_stub:
        raise DamagedData(f"table {change.table.name}")
    if wanted.startswith("ALL"):
        return msgspec.Raw(row.json)
    if isinstance(write, Update) and write.update is not None:
        return write.update.touched(row.item())
    return None
