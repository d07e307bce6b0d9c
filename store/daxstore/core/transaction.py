"""The writes of one commit, held in memory until the writer hands them to the engine."""

from collections.abc import Callable, Hashable
from typing import TypeVar, cast

from daxstore.core.catalog import DISCARDED, HEADER, TABLES, TOTALS, Catalog, Header, Totals
from daxstore.core.changes import Change
from daxstore.core.damage import DamagedData
from daxstore.core.read_view import ReadView, StoreContext
from daxstore.core.timeline import TOLERANCE, Timeline
from daxstore.engine import Batch, Chunk, View
from daxstore.engine.base import CHUNK_ENTRIES
from daxstore.engine.staging import LazyBatch, Staged, Staging
from daxstore.protocol.model.keys import SPACE_BYTES, Bounds
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.table import Table
from daxstore.protocol.slices import Sliced

T = TypeVar("T")

Job = Callable[["Transaction"], T]
"""Work that is applied whole, or not at all if it raises. It blocks the event loop, so long work is
a generator that yields wherever other tasks may run. No other job runs until it has ended."""

LARGE_BYTES = 16 * 1024
"""Values above this size are staged with `Transaction.put_lazily`."""

Savepoint = tuple[Catalog, dict[bytes, Staged], int, int, int]


class Postponed(Exception):
    """A job raises this to run again later, right after the job that `prepare` gives.

    `prepare` reads the committed data while other jobs go on.
    """

    def __init__(self, prepare: Callable[[View], Sliced[Job[None]]]) -> None:
        self.prepare = prepare


class Transaction(ReadView):
    """The last commit with the writes of the jobs that have run since. Only the writer sees it."""

    def __init__(
        self, stored: View, catalog: Catalog, header: Header, context: StoreContext
    ) -> None:
        staging = Staging(stored)
        super().__init__(staging, catalog, context.settings.regions[0], context)
        self.regions = header.regions
        self.changes: list[Change] = []
        self.altered: list[Table] = []
        self.signals: set[Hashable] = set()
        """The signals to give after the commit: see `Database.wait_for`."""
        self.found_entries: dict[bytes, list[bytes]] = {}
        """The index entries of damaged items: see `daxstore.core.damaged_items`."""
        self.replaces_data = False
        """Whether a job changed items without listing them in `changes`, as a reset does."""
        self.size = 0
        """The bytes that jobs have read and written, which their results may hold until the end."""
        self._is_lazy = False
        self._spaces = header.spaces
        self._time = header.time
        self._timeline = Timeline(header.eras)
        self._has_eras = bool(header.eras)
        self._commits = header.commits
        self._group, self._job = staging.group, staging.job
        self._counts: list[tuple[bytes, int, int]] = []

    def savepoint(self) -> Savepoint:
        written = self._job.copy()
        return self.catalog, written, len(self.changes), len(self.altered), len(self._counts)

    def roll_back(self, savepoint: Savepoint) -> None:
        self.catalog, written, changes, altered, counts = savepoint
        del self.changes[changes:], self.altered[altered:], self._counts[counts:]
        self._job.clear()
        self._job.update(written)

    def end_job(self) -> None:
        """Add the running job's writes to the commit."""
        self._group.update(self._job)
        self._job.clear()

    def attempt(self, step: Job[T]) -> T:
        """Run part of a job, and roll back all that it did if it raises."""
        savepoint = self.savepoint()
        try:
            return step(self)
        except BaseException:
            self.roll_back(savepoint)
            raise

    def finish(self) -> tuple[Batch, Header]:
        """Everything to commit, once the last job has run."""
        commits = self._commits + bool(self._group)
        header = Header(
            regions=self.regions,
            spaces=self._spaces,
            time=self._time,
            eras=self._timeline.eras,
            commits=commits,
        )
        if self._group:
            self._add_totals()
            HEADER.put(self, b"", header)
            self.end_job()
        return LazyBatch(self._group) if self._is_lazy else cast(Batch, self._group), header

    def row(self, table: Table, key: bytes) -> Row | None:
        data = self.view.get(table.space + key)
        if data is None:
            return None
        self.size += len(data)
        return Row.unpack(data)

    def replace_row(
        self,
        space: bytes,
        key: bytes,
        old: Row | None,
        new: Row | None,
        pack: Callable[[], bytes] | None = None,
    ) -> None:
        """Replace the row `old` of a table or an index, and count the difference in its totals.

        `pack` rebuilds a large row's stored form, so that the row need not be kept.
        """
        items, size = (-1, -old.size) if old else (0, 0)
        if new is None:
            self._job[space + key] = None
        else:
            items, size = items + 1, size + new.size
            if len(new.json) <= LARGE_BYTES:
                self.put(space + key, new.pack())
            else:
                self.put_lazily(space + key, pack or new.pack, len(new.json))
        if items or size:
            self._counts.append((space, items, size))

    def staged_keys(self) -> list[bytes]:
        """The keys that this commit's jobs have written so far."""
        return [*self._group, *self._job]

    def get(self, key: bytes) -> bytes | None:
        return self.view.get(key)

    def range(self, bounds: Bounds, limit: int = CHUNK_ENTRIES, reverse: bool = False) -> Chunk:
        return self.view.range(bounds, limit, reverse)

    def put(self, key: bytes, value: bytes | None) -> None:
        """Set a stored key, or delete it with None. Items go through `item_writes.write_item`."""
        self._job[key] = value
        if value:
            self.size += len(value)

    def put_lazily(self, key: bytes, build: Callable[[], bytes], size: int) -> None:
        """Set a key to a value of about `size` bytes, which is built as the engine stores it.

        An item, its index entries and its log entry then share one copy in memory.
        """
        self._job[key] = build
        self.size += size
        self._is_lazy = True

    def delete_chunk(self, bounds: Bounds) -> tuple[bytes | None, bool]:
        """Delete the first entries in `bounds`. Returns the last key, and whether more are left."""
        try:
            entries, more = self.range(bounds)
        except DamagedData as error:
            if error.confined_to is None:
                raise
            self.put(error.confined_to, None)
            return None, True
        for key, _ in entries:
            self.put(key, None)
        return entries[-1][0] if entries else None, more

    def tick(self) -> int:
        """A new sequence number, above any before. See `daxstore.core.timeline`."""
        now, last = self.now(), self._time
        if self._has_eras or now <= last - TOLERANCE:
            self._timeline, self._has_eras = self._timeline.continued(last, now), True
            now += self._timeline.offset
        self._time = now if now > last else last + 1
        return self._time

    def timestamp(self) -> int:
        """The wall time. It never repeats, unless the clock is set back."""
        sequence = self.tick()
        return self._timeline.date_of(sequence)

    def timeline(self) -> Timeline:
        return self._timeline.continued(self._time, self.now())

    def save_header(self) -> None:
        """Store the timeline as of now, even if this commit writes nothing else."""
        self.tick()
        HEADER.put(self, b"", HEADER.get(self) or Header())  # `finish` brings it up to date

    def count(self, space: bytes, items: int, size: int) -> None:
        """Add to a space's totals."""
        if items or size:
            self._counts.append((space, items, size))

    def uncount(self) -> None:
        """Cancel what this commit's jobs have added to totals, for a job that deletes all data."""
        self._counts += [(space, -items, -size) for space, items, size in self._counts]

    def new_space(self) -> bytes:
        self._spaces += 1
        return self._spaces.to_bytes(SPACE_BYTES)

    def discard_space(self, space: bytes) -> None:
        """Have a space that nothing refers to any more emptied in the background."""
        DISCARDED.put(self, space, True)
        self.signals.add(DISCARDED)

    def put_table(self, table: Table) -> None:
        TABLES.put(self, table.space, table)
        self.catalog = self.catalog | {(table.region, table.name): table}
        self.altered.append(table)

    def remove_table(self, table: Table) -> None:
        """Take a table out of the catalog. Its spaces are the caller's to discard."""
        TABLES.delete(self, table.space)
        self.catalog = self.catalog.copy()
        del self.catalog[table.region, table.name]
        self.altered.append(table)

    def _add_totals(self) -> None:
        sums: dict[bytes, list[int]] = {}
        for space, items, size in self._counts:
            total = sums.setdefault(space, [0, 0])
            total[0] += items
            total[1] += size
        for space, (items, size) in sums.items():
            if not items and not size:
                continue
            try:
                before = self.totals(space)
            except DamagedData:  # it is reported, and must not fail the writes to other tables
                continue
            TOTALS.put(self, space, Totals(before.items + items, before.size + size))
