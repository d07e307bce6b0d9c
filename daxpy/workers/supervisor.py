"""Starts the workers, watches them, and replaces those that die or stop answering."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import trio

from daxpy.figures.health import ComponentState
from daxpy.setting_values import SettingsError
from daxpy.workers.accepting import ABSENT
from daxpy.workers.memory import SharedMemory
from daxpy.workers.messages import Drain, Launch, SendReport, ToOwner, WorkerReport
from daxpy.workers.roster import Roster, WorkerProcess
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.pending import Later, Pending
from daxstore.store import Usage

_HEARTBEAT = 1
# A worker is killed after this many heartbeats without a report. They are counted, not timed, so
# that a pause of the whole server kills none.
_MISSED_HEARTBEATS = 5
_MISSED_WHILE_STARTING = 60
_RESTART_PAUSE = 1  # after a worker that never served, so that a lasting fault does not spin
_EXIT_GRACE = 1

_log = logging.getLogger(__name__)


class Supervisor:
    """`launch(index)` describes a worker to start, and `handle` answers the workers' messages."""

    def __init__(
        self,
        roster: Roster,
        memory: SharedMemory,
        launch: Callable[[int], Launch],
        handle: Callable[[ToOwner], Later[object]],
        report_request: Callable[[], SendReport],
        add_reads: Callable[[dict[bytes, Usage]], None],
    ) -> None:
        self._roster = roster
        self._counts = memory.connections
        self._launch = launch
        self._handle = handle
        self._report_request = report_request
        self._add_reads = add_reads
        self._is_draining = False
        self._started = trio.Event()
        self._stopped = trio.Event()

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Has started once all the workers serve. Cancelling it kills them."""
        async with trio.open_nursery() as nursery:
            for index in range(len(self._counts)):
                self._counts[index] = ABSENT
                nursery.start_soon(self._keep_running, index)
            await self._started.wait()
            task_status.started()
        self._stopped.set()

    async def drain(self, seconds: float) -> None:
        self._is_draining = True
        self._roster.tell(Drain())
        with trio.move_on_after(seconds + _EXIT_GRACE):
            await self._stopped.wait()

    async def refresh_figures(self) -> None:
        await self._roster.ask_all(self._ask_for_report)

    def _ask_for_report(self, worker: WorkerProcess) -> Pending[Any]:
        def keep(report: WorkerReport) -> None:
            is_first, worker.figures = worker.figures is None, report.figures
            worker.missed, worker.is_late = 0, False
            self._add_reads(report.reads)
            if is_first:
                self._note_health()

        return worker.calls.call(self._report_request(), WorkerReport).then(keep)

    async def _keep_running(self, index: int) -> None:
        while not self._is_draining:
            has_served = False
            try:
                has_served = await self._run_once(index)
            except OSError as error:
                _log.error("Worker %d cannot be started: %s", index, error)
            if not has_served:
                if not self._started.is_set():
                    raise SettingsError("a worker failed to start: the log has the cause")
                await trio.sleep(_RESTART_PAUSE)

    async def _run_once(self, index: int) -> bool:
        """Returns whether the worker ever served."""
        # With a checkpoint between these two lines, the worker could miss a commit.
        worker = WorkerProcess(self._launch(index), self._handle)
        self._roster.add(worker)
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(worker.feed.serve)
                nursery.start_soon(self._watch, worker)
                await worker.calls.serve()
                nursery.cancel_scope.cancel()
        finally:
            worker.process.kill()
            self._roster.remove(worker)
            with trio.CancelScope(shield=True):
                status = await trio.to_thread.run_sync(worker.process.wait)
            self._counts[index] = ABSENT
        if not self._is_draining:
            _log.error("Worker %d ended with status %d, and is being replaced", index, status)
            self._note_health()
        return worker.figures is not None

    async def _watch(self, worker: WorkerProcess) -> None:
        while worker.missed < (_MISSED_HEARTBEATS if worker.figures else _MISSED_WHILE_STARTING):
            worker.missed += 1
            with suppress(DynamoError):  # its channel is busy
                self._ask_for_report(worker)
            await trio.sleep(_HEARTBEAT)
        _log.error("The worker with process id %d does not answer", worker.process.pid)
        worker.calls.close()

    def _note_health(self) -> None:
        wanted = len(self._counts)
        serving = self._roster.serving()
        message = f"{serving} of {wanted} workers are serving"
        if serving == wanted:
            self._started.set()
            self._roster.health.report("workers", "up", message)
        elif self._started.is_set():
            state: ComponentState = "degraded" if serving else "down"
            self._roster.health.report("workers", state, message, "The log says why one ended")
