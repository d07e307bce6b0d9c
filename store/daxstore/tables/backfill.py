"""Fills a new global index from its table's items, a chunk per commit.

From the commit that adds the index, every write keeps its own entry right. So the backfill only
has to pass each item once, as it is at that moment. Its position is stored with the index, in the
same commit as the entries, and a restart resumes from there.
"""

from functools import partial

from msgspec.structs import replace

from daxstore.core.backfills import run_backfills
from daxstore.core.database import Database
from daxstore.core.item_writes import update_index
from daxstore.core.transaction import Job, Transaction
from daxstore.protocol.model.images import Image
from daxstore.protocol.model.keys import SPACE_BYTES, prefix_bounds, resume
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.table import Table

_BACKFILL_BEGUN = object()
"""The signal that wakes the task which finishes backfills."""


def begin_index_backfill(txn: Transaction, table: Table) -> None:
    """Fill the first chunk now, so that the index of an empty or tiny table is usable at once."""
    _fill_chunk(txn, table)
    txn.signals.add(_BACKFILL_BEGUN)


async def finish_backfills(database: Database) -> None:
    def next_steps() -> list[Job[object]]:
        tables = database.read_view().catalog.values()
        return [partial(_fill_chunk, table=table) for table in tables if table.backfilling]

    await run_backfills(database, next_steps, _BACKFILL_BEGUN)


def _fill_chunk(txn: Transaction, table: Table) -> None:
    """Take the table's backfill a step further, unless it has ended meanwhile."""
    latest = txn.latest(table)
    index = latest.backfilling if latest else None
    if latest is None or index is None or index.backfill is None:
        return
    entries, more = txn.range(resume(prefix_bounds(table.space), index.backfill))
    for key, data in entries:
        update_index(txn, index, key[SPACE_BYTES:], None, Image(Row.unpack(data)))
    index = replace(index, backfill=entries[-1][0] if more else None)
    txn.put_table(latest.with_indexes(latest.indexes | {index.schema.name: index}))
