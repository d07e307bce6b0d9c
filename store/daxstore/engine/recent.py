"""The entries that were written last, kept in memory so that reading them needs no SQL.

An item that has just been written is often updated or read again, and each commit empties the
reading connection's page cache. The copies change in the same step as the committed view, so they
are never behind it.
"""

from collections import OrderedDict
from collections.abc import Iterable

from daxstore.protocol.units import MEGABYTE

BUDGET = 16 * MEGABYTE
LARGEST = 16 * 1024  # For a larger value, finding it costs little beside copying it.
_OVERHEAD = 200  # what CPython spends on two bytes objects and their place in an OrderedDict


class RecentWrites:
    def __init__(self) -> None:
        self.values: OrderedDict[bytes, bytes] = OrderedDict()
        """By key, oldest first."""
        self._bytes = 0

    def apply(self, writes: Iterable[tuple[bytes, bytes | None]]) -> None:
        """Take up a commit. None stands for a value that was deleted, or is not to be kept."""
        values, size = self.values, self._bytes
        for key, value in writes:
            if (earlier := values.pop(key, None)) is not None:
                size -= len(key) + len(earlier) + _OVERHEAD
            if value is not None:
                values[key] = value
                size += len(key) + len(value) + _OVERHEAD
        while size > BUDGET:
            key, oldest = values.popitem(last=False)
            size -= len(key) + len(oldest) + _OVERHEAD
        self._bytes = size
