"""Keeps reads that must wait for the disk off the event loop.

SQLite reads on the loop, which takes microseconds while the operating system has the pages in
memory. Once the process is seen to read from the disk, each request is first *prefetched*: a thread
reads the same entries and throws them away. The request then runs as usual, and finds its pages in
memory. So a prefetch decides only when a request runs, and never what it answers.

A prefetch triples the CPU time of a read. So there are none unless the loop is also serving cache
hits, and each block that comes from the disk earns only one.
"""

import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf

import trio

from daxstore.core.writer import MAX_QUEUED_JOBS
from daxstore.engine import View
from daxstore.engine.reader import FileReader
from daxstore.engine.threads import in_thread
from daxstore.protocol.model.errors import ThrottlingException
from daxstore.protocol.pending import Pending

if sys.platform != "win32":
    import resource

Prefetch = Callable[[View], None]
"""Reads what a request will read. It runs in a thread, so it may use nothing but the view."""

_THREADS = 4
# The kernel is asked for its count once in so many item reads, since asking costs half a read.
CHECK_EVERY = 16
_MAX_EARNED = 256
HIT_SECONDS = 5  # how long after a hit more are expected
MAX_QUEUED = MAX_QUEUED_JOBS  # A request stays queued when its client hangs up.
_MAX_BATCH = 16  # the prefetches that share one trip to a thread


def blocks_read() -> int:
    """How many blocks of 512 bytes this process has read from disks. Windows does not say."""
    return 0 if sys.platform == "win32" else resource.getrusage(resource.RUSAGE_SELF).ru_inblock


class Prefetcher:
    """Runs prefetches in tasks of `nursery`. Only a `view` that reads a file ever wants one."""

    def __init__(self, nursery: trio.Nursery, view: View) -> None:
        self._reader = view if isinstance(view, FileReader) else None
        self._nursery = nursery
        self._blocks = blocks_read()
        self._earned = 0
        self._hits_until = -inf
        self._until_check = CHECK_EVERY
        self._queue: deque[tuple[Prefetch, Pending[None]]] = deque()
        self._tasks = 0

    def expect_hits(self) -> None:
        self._hits_until = trio.current_time() + HIT_SECONDS

    def is_wanted(self, reads: int = 1) -> bool:
        """Whether to prefetch a request that will read about so many items."""
        self._until_check -= reads
        if self._until_check <= 0:
            self._until_check = CHECK_EVERY
            if self._reader is not None:
                before, self._blocks = self._blocks, blocks_read()
                if self._blocks > before and trio.current_time() < self._hits_until:
                    self._earned = min(self._earned + self._blocks - before, _MAX_EARNED)
        if self._earned <= 0:
            return False
        self._earned -= reads
        return True

    def start(self, prefetch: Prefetch) -> Pending[None]:
        """Settles when the prefetch has ended, in whatever way."""
        if len(self._queue) >= MAX_QUEUED:
            raise ThrottlingException("Too many requests are waiting for the disk")
        outcome: Pending[None] = Pending()
        self._queue.append((prefetch, outcome))
        if self._tasks < _THREADS:
            self._tasks += 1
            self._nursery.start_soon(self._run)
        return outcome

    async def _run(self) -> None:
        while queue := self._queue:
            batch = [queue.popleft() for _ in range(min(len(queue), _MAX_BATCH))]
            with suppress(RuntimeError):  # If no thread can start, the requests go without.
                await in_thread(partial(self._prefetch, [prefetch for prefetch, _ in batch]))
            for _, outcome in batch:
                outcome.resolve(None)
        self._tasks -= 1

    def _prefetch(self, batch: list[Prefetch]) -> None:
        """Errors are dropped. If one is real, the request will meet it too."""
        assert self._reader is not None
        with suppress(Exception), self._reader.unlocked() as view:
            for prefetch in batch:
                with suppress(Exception):
                    prefetch(view)
