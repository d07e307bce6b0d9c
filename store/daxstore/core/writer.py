"""Group commit: one task runs the queued jobs, commits them together, and then answers.

Every outcome waits for the commit, errors too. A failed condition may have been decided by an
earlier job of the same group, and must not reveal a write that could still be lost.
"""

import logging
from collections import deque
from collections.abc import Callable
from time import perf_counter
from types import GeneratorType
from typing import Any, TypeVar

import trio

from daxstore.core.catalog import Catalog, Header
from daxstore.core.changes import Commit
from daxstore.core.damage import DamageReports, ReportingView
from daxstore.core.read_view import StoreContext
from daxstore.core.transaction import Job, Postponed, Transaction
from daxstore.engine import DamageError, Engine, StorageError
from daxstore.engine.base import LoggingEngine
from daxstore.protocol.model.errors import DynamoError, InternalServerError, ThrottlingException
from daxstore.protocol.pending import Pending, Resolutions, resolve_together
from daxstore.protocol.slices import SLICE_SECONDS, Sliced
from daxstore.protocol.units import MEGABYTE

T = TypeVar("T")

# One for each of the 10,000 connections that a server is built for, and room for its own work.
MAX_QUEUED_JOBS = 16_384
# A group takes no more jobs once it has read and written this much. The others wait, unstarted.
GROUP_BYTES = 8 * MEGABYTE

_log = logging.getLogger(__name__)

_Queued = tuple[Job[Any], str, Pending[Any]]


class Writer:
    """Gives `publish` each committed transaction, before any task reads it or is answered."""

    def __init__(
        self,
        engine: Engine,
        header: Header,
        catalog: Catalog,
        context: StoreContext,
        damage: DamageReports,
        publish: Callable[[Transaction], None],
    ) -> None:
        self._engine = engine
        self._header = header
        self._catalog = catalog
        self._context = context
        self._damage = damage
        self._publish = publish
        self._logging_engine = engine if isinstance(engine, LoggingEngine) else None
        self._is_reclaiming = False
        self._suspects = 0
        """How many jobs are to run again alone, because their group's commit met damage."""
        self._turn_ends = 0.0
        self._queue: list[_Queued] = []
        self._idle = trio.lowlevel.ParkingLot()

    def submit(self, job: Job[T], region: str) -> Pending[T]:
        if len(self._queue) >= MAX_QUEUED_JOBS:
            raise ThrottlingException("Too many writes are waiting for the disk")
        outcome: Pending[T] = Pending()
        if not self._queue:
            self._idle.unpark()
        self._queue.append((job, region, outcome))
        return outcome

    def reclaim(self) -> None:
        """Have the engine give back the room of deleted entries, a step after each group."""
        self._is_reclaiming = True
        self._idle.unpark()

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                # Trio runs ready tasks in any order, so it takes two turns to be sure that the jobs
                # which are arriving get into this group. A commit costs as much as several jobs.
                if self._queue or self._is_reclaiming:
                    await trio.lowlevel.checkpoint()
                else:
                    await self._idle.park()
                await trio.lowlevel.checkpoint()
                if self._queue:
                    await self._serve_group(nursery)
                if self._is_reclaiming:
                    await self._reclaim_step()

    async def _serve_group(self, nursery: trio.Nursery) -> None:
        waiting = 1 if self._suspects else len(self._queue)
        self._suspects = max(self._suspects - 1, 0)
        results: list[Any] = []
        try:
            await self._commit(self._queue[:waiting], results)
        except Exception as error:
            if isinstance(error, DamageError) and len(results) > 1:
                self._suspects = len(results)
                return
            results = [self._failure(error)] * (len(results) or waiting)
        group = self._queue[: len(results)]
        del self._queue[: len(results)]
        successes: Resolutions = deque()
        for (job, region, outcome), result in zip(group, results, strict=True):
            if not isinstance(result, Exception):
                successes.append((outcome, result))
            elif isinstance(result, Postponed):
                nursery.start_soon(self._postpone, result, job, region, outcome)
            else:
                outcome.fail(result)
        resolve_together(successes)

    async def _commit(self, waiting: list[_Queued], results: list[Any]) -> None:
        """Run and commit as many jobs as fit a group, and add their outcomes to `results`."""
        stored = ReportingView(await self._engine.begin(), self._damage)
        txn = Transaction(stored, self._catalog, self._header, self._context)
        self._turn_ends = perf_counter() + SLICE_SECONDS
        for job, region, _ in waiting:
            if perf_counter() > self._turn_ends:
                await self._pause()
            txn.region, savepoint = region, txn.savepoint()
            try:
                result = job(txn)
                if isinstance(result, GeneratorType):
                    result = await self._finish(result)
                txn.end_job()
            except Exception as error:
                txn.roll_back(savepoint)
                # The traceback of an expected error would put the group in a reference cycle.
                result = error.with_traceback(None) if isinstance(error, DynamoError) else error
            results.append(result)
            if txn.size > GROUP_BYTES:
                break
        # The header moves on even if the commit fails, so no space or time is handed out twice.
        batch, self._header = txn.finish()
        if self._logging_engine is None:
            await self._engine.commit(batch)
        else:
            notice = Commit(txn.changes, txn.altered).notice()
            await self._logging_engine.commit_with_notice(batch, notice)
        self._catalog = txn.catalog
        self._publish(txn)

    async def _finish(self, work: Sliced[T]) -> T:
        while True:
            try:
                next(work)
            except StopIteration as finished:
                result: T = finished.value
                return result
            if perf_counter() > self._turn_ends:
                await self._pause()

    async def _pause(self) -> None:
        """Two turns, so that every other task runs between two slices, whatever Trio's order."""
        await trio.lowlevel.checkpoint()
        await trio.lowlevel.checkpoint()
        self._turn_ends = perf_counter() + SLICE_SECONDS

    async def _postpone(
        self, postponed: Postponed, job: Job[T], region: str, outcome: Pending[T]
    ) -> None:
        def both(txn: Transaction) -> T:
            first(txn)
            return job(txn)

        view = ReportingView(self._engine.committed, self._damage)
        try:
            first = await self._finish(postponed.prepare(view))
            self.submit(both, region).subscribe(outcome.resolve, outcome.fail)
        except Exception as error:
            outcome.fail(error)

    async def _reclaim_step(self) -> None:
        self._is_reclaiming = False
        try:
            if await self._engine.reclaim():
                self._is_reclaiming = True
        except StorageError as error:
            _log.error("The store %s", error)

    def _failure(self, error: Exception) -> DynamoError:
        """Log why a commit failed, and return the error for its jobs."""
        if isinstance(error, DamageError):
            return self._damage.report(error)
        if isinstance(error, StorageError):
            _log.error("%s", error)
            return InternalServerError(f"The store {error}")
        _log.error("A commit failed", exc_info=error)
        return InternalServerError("The server's log has the cause")
