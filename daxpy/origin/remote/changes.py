"""Applies the change of one remote item to the cache."""

from daxpy.cache.tables import CachedTable
from daxpy.origin.remote.stream.events import ABSENT, ItemChange, digest


def apply_change(table: CachedTable, change: ItemChange) -> None:
    """Set every stamp that the change touches. An item entry equal to the new image survives.

    The image is never installed: it may be older than what a read has found since. A match saves
    only that entry, because a page may have been cached before the change:

        outside     writes v2 ─────────────────────────── its record arrives
        queries     cache a page with v1                  the page is void
        gets                    cache v2                  v2 stays

    A fetch or write in flight is voided too: its outcome cannot be ordered against the record.
    """
    entry = None if change.image is None else table.item_entry(change.key)
    table.items_changed([change.key], [change.partition])
    for name, scope in table.indexes.items():
        key = table.schema.indexes[name].key
        partitions = next((touched for known, touched in change.indexes if known == key), None)
        if partitions is None:
            scope.invalidate()
        elif partitions:
            scope.stamp(*partitions)
    if entry is not None and change.image == (
        digest(entry.value.item()) if entry.value else ABSENT
    ):
        entry.ticket.renew()
