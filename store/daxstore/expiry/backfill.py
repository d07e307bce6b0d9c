"""Fills a table's expiry index with the items that it had before time to live was enabled."""

from functools import partial

import msgspec
from msgspec.structs import replace

from daxstore.core.backfills import run_backfills
from daxstore.core.database import Database
from daxstore.core.item_writes import update_expiry
from daxstore.core.records import Records
from daxstore.core.transaction import Job, Transaction
from daxstore.engine import View
from daxstore.protocol.model.keys import SPACE_BYTES, Bounds, prefix_bounds, resume
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.table import Expiry, Table


class Backfill(msgspec.Struct, frozen=True):
    """The keys `left` to add to a table's expiry index, after time to live was enabled."""

    region: str
    table: str
    left: Bounds


_BACKFILLS = Records("expiry backfills", Backfill)  # by the expiry index's space


def begin_expiry_backfill(txn: Transaction, table: Table, space: bytes) -> None:
    """Fill the first chunk of the index in `space` now, which is all of it for a tiny table."""
    _BACKFILLS.put(txn, space, Backfill(table.region, table.name, prefix_bounds(table.space)))
    if _backfill_chunk(txn, space):
        txn.signals.add(_BACKFILLS)


def is_backfilling(view: View, expiry: Expiry) -> bool:
    return _BACKFILLS.get(view, expiry.space) is not None


async def backfill_expiry(database: Database) -> None:
    def next_steps() -> list[Job[object]]:
        spaces = _BACKFILLS.keys(database.read_view().view)
        return [partial(_backfill_chunk, space=space) for space in spaces]

    await run_backfills(database, next_steps, _BACKFILLS)


def _backfill_chunk(txn: Transaction, space: bytes) -> bool:
    """Add a chunk of items to the expiry index. Returns whether more are left."""
    backfill = _BACKFILLS.get(txn, space)
    table = backfill and txn.catalog.get((backfill.region, backfill.table))
    if backfill and table and table.expiry and table.expiry.space == space:
        entries, more = txn.range(backfill.left)
        for key, data in entries:
            update_expiry(txn, table.expiry, key[SPACE_BYTES:], None, Row.unpack(data).item())
        if more:
            left = resume(backfill.left, entries[-1][0])
            _BACKFILLS.put(txn, space, replace(backfill, left=left))
            return True
        txn.altered.append(table)
    _BACKFILLS.delete(txn, space)
    return False
