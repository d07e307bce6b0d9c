"""Cuts a long task's input into pages, each of which is small enough for one commit."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from typing import Protocol, TypeVar

from daxstore.core.bulk import PAGE_BYTES, PAGE_ENTRIES, read_page
from daxstore.engine import View
from daxstore.protocol.model.keys import prefix_bounds, resume
from daxstore.protocol.slices import SliceTimer


class _HasSize(Protocol):
    @property
    def size(self) -> int: ...


T = TypeVar("T", bound=_HasSize)


async def in_pages(records: Iterable[T | None]) -> AsyncGenerator[list[T], None]:
    """None is only a chance to pause.

    Files are parsed on the event loop, in slices, because a thread would hold the GIL for longer.
    """
    page: list[T] = []
    size, timer = 0, SliceTimer()
    for record in records:
        if record is not None:
            page.append(record)
            size += record.size
        if len(page) >= PAGE_ENTRIES or size >= PAGE_BYTES:
            yield page
            page, size = [], 0
        await timer.pause_if_due()
    if page:
        yield page


async def stored_values(view: View, prefix: bytes) -> AsyncIterator[list[bytes]]:
    """Pages of the values whose keys begin with `prefix`, in key order."""
    bounds, more = prefix_bounds(prefix), True
    while more:
        entries, more = await read_page(view, bounds)
        yield [value for _, value in entries]
        if more:
            bounds = resume(bounds, entries[-1][0])
