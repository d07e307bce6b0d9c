"""Deletes discarded spaces and log entries that nothing needs, and gives their room back.

Damage stops the clean-up of its own space or log, and of no other.
"""

from contextlib import suppress
from functools import partial

import trio

from daxstore.core import changelog
from daxstore.core.catalog import DISCARDED, HEADER, TOTALS
from daxstore.core.changes import Commit
from daxstore.core.damage import DamagedData
from daxstore.core.database import Database
from daxstore.core.transaction import Transaction
from daxstore.protocol.model.keys import prefix_bounds

# Readers check retention themselves, so this only decides how soon storage is freed. In seconds.
TRIM_INTERVAL = 60
# The seconds from a commit until the room that it freed is given back, unless it is used again.
RECLAIM_DELAY = 5


async def empty_discarded_spaces(database: Database) -> None:
    damaged = set()  # these are tried again only after a restart
    while True:
        for space in DISCARDED.keys(database.read_view().view):
            try:
                if space not in damaged:
                    await database.write_in_steps(partial(_empty_chunk, space=space))
            except DamagedData:
                damaged.add(space)
        await database.wait_for(DISCARDED)


async def trim_logs(database: Database) -> None:
    view = database.read_view().view
    while True:
        logs = changelog.HOLDS.keys(view)
        for log in logs:
            with suppress(DamagedData):
                await database.write_in_steps(partial(changelog.trim, log=log))
        if logs:
            await trio.sleep(TRIM_INTERVAL)
        else:
            await database.wait_for(changelog.HOLDS)


async def reclaim_disk_space(database: Database) -> None:
    while True:
        await trio.sleep(RECLAIM_DELAY)
        database.reclaim()
        await database.wait_for(Commit)


async def notice_clock_regression(database: Database) -> None:
    """If the clock was set back while the store was closed, begin the new era at once."""
    read_view = database.read_view()
    header = HEADER.get(read_view.view)
    if header and header.eras != read_view.timeline().eras:
        await database.write(Transaction.save_header)


def _empty_chunk(txn: Transaction, space: bytes) -> bool:
    with suppress(DamagedData):
        if DISCARDED.get(txn, space) is None:
            return False  # A reset has brought the space back.
    _, more = txn.delete_chunk(prefix_bounds(space))
    if not more:
        TOTALS.delete(txn, space)
        DISCARDED.delete(txn, space)
    return more
