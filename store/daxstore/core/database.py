"""An open database: read views, one writer, and the listeners that hear of each commit."""

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Protocol, TypeVar, overload

import trio

from daxstore.capacity.meter import Meter, Usage
from daxstore.core import catalog
from daxstore.core.changes import Commit
from daxstore.core.damage import DamageReports, ReportingView
from daxstore.core.prefetcher import Prefetcher
from daxstore.core.read_view import ReadView, StoreContext
from daxstore.core.table_hooks import TableHooks
from daxstore.core.transaction import Job, Transaction
from daxstore.core.writer import Writer
from daxstore.engine import Engine, View
from daxstore.engine.memory import MemoryEngine
from daxstore.protocol.model.times import Clock
from daxstore.protocol.pending import Pending, wait
from daxstore.protocol.slices import Sliced, Slicer
from daxstore.settings import StoreSettings

T = TypeVar("T")

_log = logging.getLogger(__name__)


class LaggingReplicas(Protocol):
    """What serves eventually consistent reads under `store.replica_lag`. See `daxstore.lag`."""

    def pick(self, of_global_index: bool) -> View:
        """The data of the replica that serves the next read."""

    def with_logging(self, job: Job[T]) -> Job[T]:
        """`job`, such that a table which it opens to clients is logged from its first write."""

    def follow(self, commit: Commit) -> None: ...

    def catch_up(self) -> None:
        """Bring every replica up to date."""


class Database:
    """The database's tasks run in `nursery` until that is cancelled. The caller closes `engine`."""

    def __init__(
        self,
        nursery: trio.Nursery,
        engine: Engine,
        settings: StoreSettings,
        clock: Clock,
        table_hooks: tuple[TableHooks, ...],
        replicas: LaggingReplicas | None,
    ) -> None:
        header, tables = catalog.load(engine.committed, settings.regions)
        self.nursery = nursery
        self.settings = settings
        self.slicer = Slicer()
        self.prefetcher = Prefetcher(nursery, engine.committed)
        self.meter = Meter(settings, clock)
        context = StoreContext(settings, clock, self.meter, table_hooks)
        self.damage = DamageReports(lambda: self._first.catalog.values())
        pick = (lambda lags: ReportingView(replicas.pick(lags), self.damage)) if replicas else None
        view = engine.committed
        if not isinstance(view, MemoryEngine):
            view = ReportingView(view, self.damage)
        self._read_views = {
            region: ReadView(view, tables, region, context, pick) for region in settings.regions
        }
        self._first: ReadView = self._read_views[settings.regions[0]]
        self._writer = Writer(engine, header, tables, context, self.damage, self._publish)
        self._replicas = replicas
        self._listeners: list[Callable[[Commit], None]] = [replicas.follow] if replicas else []
        self._deletion_listeners: list[Callable[[str, Usage], None]] = []
        self._commits = 0
        self._signals: defaultdict[Hashable, trio.Event] = defaultdict(trio.Event)
        nursery.start_soon(self._writer.run)
        nursery.start_soon(self.slicer.run)

    def read_view(self, region: str = "") -> ReadView:
        """A lasting view of the latest commit. A region that is not configured means the first."""
        return self._read_views.get(region, self._first)

    @overload
    def submit(self, job: Job[Sliced[T]], region: str = "") -> Pending[T]: ...

    @overload
    def submit(self, job: Job[T], region: str = "") -> Pending[T]: ...

    def submit(self, job: Job[Any], region: str = "") -> Pending[Any]:
        """Queue a job. Its outcome comes once it is durable."""
        if self._replicas is not None:
            job = self._replicas.with_logging(job)
        return self._writer.submit(job, self.read_view(region).region)

    async def write(self, job: Job[T], region: str = "") -> T:
        return await wait(self.submit(job, region))

    async def write_in_steps(self, step: Job[bool]) -> None:
        """Run `step`, in a commit each time, until it returns False."""
        while await self.write(step):
            pass

    def reclaim(self) -> None:
        """Start giving the room of deleted entries back to the file system."""
        self._writer.reclaim()

    def listen(self, listener: Callable[[Commit], None]) -> None:
        """Have `listener` called as each commit becomes visible, before its writes are answered."""
        self._listeners.append(listener)

    def unlisten(self, listener: Callable[[Commit], None]) -> None:
        self._listeners.remove(listener)

    def follow_deletions(self, listener: Callable[[str, Usage], None]) -> None:
        """Give `listener` the name and final usage of each table that is deleted."""
        self._deletion_listeners.append(listener)

    def signal(self, signal: Hashable) -> None:
        """Wake the task that waits for `signal`. A job uses `Transaction.signals` instead."""
        self._signals[signal].set()

    async def wait_for(self, signal: Hashable) -> None:
        """Wait until `signal` has been given since the last wait. Only one task may wait for it."""
        await self._signals[signal].wait()
        del self._signals[signal]

    def forget_recent(self) -> None:
        """Act as if the store had long been idle: fill token buckets, and end replica lag."""
        self.meter.refill()
        if self._replicas is not None:
            self._replicas.catch_up()

    def _publish(self, txn: Transaction) -> None:
        for read_view in self._read_views.values():
            read_view.catalog = txn.catalog
        if txn.altered:
            for name, usage in self.meter.follow(txn.catalog.values(), txn.altered):
                _notify(self._deletion_listeners, name, usage)
        self._commits += 2 if txn.replaces_data else 1
        _notify(self._listeners, Commit(txn.changes, txn.altered, self._commits, txn.replaces_data))
        self.signal(Commit)
        for signal in [*txn.signals, *self._signals] if txn.replaces_data else txn.signals:
            self.signal(signal)


def _notify(listeners: Iterable[Callable[..., None]], *arguments: object) -> None:
    """Call every listener. The commit is already durable, so a failure is only logged."""
    for listener in tuple(listeners):  # a copy, because a listener may remove itself
        try:
            listener(*arguments)
        except Exception:
            _log.exception("A commit listener failed")
