"""Fills a table that is CREATING, which clients cannot reach, and then opens it to them."""

from collections.abc import Iterable
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from daxstore.core.bulk import commit_page
from daxstore.core.changes import Cause
from daxstore.core.database import Database
from daxstore.core.item_writes import write_item
from daxstore.core.transaction import Transaction
from daxstore.engine.base import KeyValue
from daxstore.files.errors import FileError
from daxstore.files.items import FileItem, Reading
from daxstore.long_tasks.pages import in_pages
from daxstore.protocol.model.images import Image, maybe_image
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.table import Table


async def load_rows(database: Database, table: Table, page: list[KeyValue]) -> None:
    """Add rows whose keys the table does not have yet."""
    await commit_page(database, partial(_write_rows, table=table), page)


class Loader:
    """Loads what is read from files. A subclass may handle bad items and repeated keys."""

    def __init__(self, database: Database, table: Table) -> None:
        self._database = database
        self._table = table
        self.loaded = 0

    def faulted(self, fault: FileError) -> None:
        raise fault

    def repeated(self, item: FileItem) -> None:
        """Called when `item` is about to replace an earlier one with the same key."""

    async def load(self, readings: Iterable[Reading]) -> None:
        async with aclosing(in_pages(map(self._item, readings))) as pages:
            async for page in pages:
                await commit_page(self._database, self._write, page)
                self.loaded += len(page)

    def _item(self, reading: Reading) -> FileItem | None:
        if isinstance(reading, FileError):
            self.faulted(reading)
            return None
        return reading

    def _write(self, txn: Transaction, items: list[FileItem]) -> None:
        table = current(txn, self._table)
        for each in items:
            old = txn.row(table, each.key)
            if old is not None:
                self.repeated(each)
            write_item(
                txn, table, each.key, maybe_image(old), Image.of(each.item, each.size), Cause.LOAD
            )


def current(txn: Transaction, table: Table) -> Table:
    latest = txn.latest(table)
    assert latest is not None, "only the task that fills a table may drop it"
    return latest


def activate(txn: Transaction, table: Table) -> None:
    txn.put_table(replace(current(txn, table), status="ACTIVE"))


def _write_rows(txn: Transaction, rows: list[KeyValue], table: Table) -> None:
    table = current(txn, table)
    for key, packed in rows:
        write_item(txn, table, key, None, Image(Row.unpack(packed)), Cause.LOAD)
