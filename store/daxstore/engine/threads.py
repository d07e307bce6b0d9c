"""Waits for the disk in a thread, at less cost than `trio.to_thread.run_sync`.

That function's limiter, context, thread name and checkpoints take more of the processor than a
small commit does. The writer and the prefetcher limit their own tasks, and need none of that.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from trio import lowlevel

T = TypeVar("T")


async def in_thread(work: Callable[[], T]) -> T:
    """Run `work` in one of Trio's threads. Once it has begun, it cannot be cancelled."""
    await lowlevel.checkpoint_if_cancelled()
    token, task = lowlevel.current_trio_token(), lowlevel.current_task()
    lowlevel.start_thread_soon(work, partial(token.run_sync_soon, lowlevel.reschedule, task))
    result: T = await lowlevel.wait_task_rescheduled(lambda _: lowlevel.Abort.FAILED)
    return result
