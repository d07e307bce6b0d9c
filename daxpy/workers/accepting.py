"""Shares connections evenly among workers that all listen on the same sockets.

Left to the kernel, the first worker to wake takes a whole burst, and SO_REUSEPORT would go on
giving connections to one that has stopped. So a worker accepts only while it has about the fewest
connections. If those with fewer take none, it goes ahead without them.
"""

import socket
from collections.abc import Callable

import trio

from daxpy.net.listeners import accept_some
from daxpy.workers.memory import SharedMemory

ABSENT = 1 << 62
"""Stands for the connections of a worker that is not accepting."""

_PAUSE = 0.001
_PATIENCE = 50  # pauses: a worker that is merely busy gets to its listener well within this
_SLACK = 16  # a worker may have a sixteenth more than the fewest


class FairAcceptor:
    def __init__(self, memory: SharedMemory, index: int, connections: Callable[[], int]) -> None:
        self._counts = memory.connections
        self._index = index
        self._connections = connections
        self._passed_over: dict[int, int] = {}
        """The workers that did not take their turn, with their counts at the time."""

    async def accept_forever(
        self, listener: socket.socket, adopt: Callable[[socket.socket], None]
    ) -> None:
        listener.setblocking(False)
        waited_for, pauses = None, 0
        while True:
            self.publish()
            await trio.lowlevel.wait_readable(listener)
            ahead = self._next_in_turn()
            pauses = pauses + 1 if ahead == waited_for else 0
            waited_for = ahead
            if ahead is None:
                await accept_some(listener, adopt, 1)
            elif pauses < _PATIENCE:
                await trio.sleep(_PAUSE)
            else:
                self._passed_over[ahead[0]] = ahead[1]

    def publish(self) -> None:
        self._counts[self._index] = self._connections()

    def restore_turns(self) -> None:
        """Wait again for the workers that were passed over. Call this now and then."""
        self._passed_over.clear()

    def _next_in_turn(self) -> tuple[int, int] | None:
        """The index and count of a worker that should take the connection instead."""
        self.publish()
        count, index = min(
            (count, index)
            for index, count in enumerate(self._counts)
            if index == self._index or self._passed_over.get(index) != count
        )
        return (index, count) if self._counts[self._index] > count + count // _SLACK else None
