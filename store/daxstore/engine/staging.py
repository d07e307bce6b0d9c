"""Writes that are not committed yet, laid over the stored bytes."""

from collections.abc import Callable, Iterator, Mapping
from heapq import merge
from itertools import chain

from daxstore.engine.base import CHUNK_ENTRIES, Chunk, View, take_chunk, walk
from daxstore.protocol.model.keys import Bounds

Staged = bytes | Callable[[], bytes] | None
"""A value, a function that builds a large one when it is needed, or None for a deleted key."""


def _built(value: Staged) -> bytes | None:
    return value() if callable(value) else value


class LazyBatch(Mapping[bytes, bytes | None]):
    """Staged writes as a `Batch`, which holds only one of their large values at a time."""

    def __init__(self, staged: Mapping[bytes, Staged]) -> None:
        self._staged = staged

    def __getitem__(self, key: bytes) -> bytes | None:
        return _built(self._staged[key])

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._staged)

    def __len__(self) -> int:
        return len(self._staged)


class Staging:
    """A `View` of the stored data with uncommitted writes on top."""

    def __init__(self, stored: View) -> None:
        self._stored = stored
        self.group: dict[bytes, Staged] = {}
        """The writes of finished jobs."""
        self.job: dict[bytes, Staged] = {}
        """The writes of the job that is running."""

    def get(self, key: bytes) -> bytes | None:
        if key in self.job:
            return _built(self.job[key])
        if key in self.group:
            return _built(self.group[key])
        return self._stored.get(key)

    def range(self, bounds: Bounds, limit: int = CHUNK_ENTRIES, reverse: bool = False) -> Chunk:
        low, high = bounds
        writes = chain(self.group.items(), self.job.items())
        staged = {key: value for key, value in writes if low <= key < high}
        keys = sorted(staged, reverse=reverse)
        added = ((key, value) for key in keys if (value := _built(staged[key])) is not None)
        stored = chain.from_iterable(walk(self._stored, bounds, limit, reverse))
        untouched = (entry for entry in stored if entry[0] not in staged)
        return take_chunk(merge(untouched, added, reverse=reverse), limit)
