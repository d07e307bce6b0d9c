"""Keeps a worker's SQLite snapshot, catalog and cache at the owner's latest commit.

The owner counts an event in shared memory, writes it to every worker, and only then answers the
commit's writes. It waits for no worker. After it reads requests and before it answers them, a
worker catches up with that count. So it misses no commit that has been answered:

    owner      commits v2 ── counts ── writes the notice ── answers the write
    client                                                   └─ sends a read
    worker                                                         └─ count is ahead: reads the
                                                                      notice, moves its snapshot

Counting comes first so that no worker can be ahead of another. Otherwise two consistent reads
could go back in time:

    owner      writes to A ─────────────────────────────────── writes to B
    client                  reads v2 from A ── reads v1 from B

A new snapshot shows whatever SQLite has synced, so it never shows what could be lost. But it may
show a commit that the owner has not announced yet. The worker then waits for that notice, and
serves nothing meanwhile. Otherwise it would read new rows by an old catalog, beside old entries:

    owner      announces 1 ──── SQLite commits 2 ───────────────────────── announces 2
    worker                                        snapshot shows 2: waits ── applies 1 and 2
"""

import socket
from collections.abc import Callable, Iterable

import msgspec
import trio
from msgspec.structs import replace

from daxpy.workers.memory import SharedMemory
from daxpy.workers.sockets import SocketChannel
from daxstore.engine.reader import FileReader
from daxstore.following import commit_number
from daxstore.protocol.notices import CommitNotice
from daxstore.store import Store

# An idle worker takes up commits this often at most, since waking costs more than applying one.
_IDLE_REST = 0.005


class Committed(msgspec.Struct, frozen=True, gc=False, array_like=True, tag=0):
    commit: int
    """The store's `commit_number`."""
    notice: CommitNotice


class Flushed(msgspec.Struct, frozen=True, array_like=True, tag=1):
    table: str | None


class Intercepting(msgspec.Struct, frozen=True, array_like=True, tag=2):
    """Whether the owner must see every call, hits too, as it must while it has fault rules."""

    is_on: bool


CommitEvent = Committed | Flushed | Intercepting


class FeedPosition(msgspec.Struct, frozen=True):
    """What the owner had announced when a worker started."""

    events: int
    commit: int
    is_intercepting: bool


class Announcer:
    """The owner's end. `channels` gives those of the workers that are alive."""

    def __init__(
        self, memory: SharedMemory, channels: Callable[[], Iterable[SocketChannel]]
    ) -> None:
        self._channels = channels
        self._announced = memory.announced
        self._commit = 0
        self._notices = 0
        self._is_intercepting = False

    def position(self) -> FeedPosition:
        return FeedPosition(self._announced[0], self._commit, self._is_intercepting)

    def follow(self, store: Store) -> None:
        def on_commit(notice: CommitNotice) -> None:
            try:
                commit = commit_number(store)
            except Exception:
                self._abandon_workers()
                raise
            if commit != self._commit or notice.items:  # a failed condition changes nothing
                self._commit = commit
                self._notices += 1
                self.announce(Committed(commit, replace(notice, number=self._notices)))

        self._commit = commit_number(store)
        store.follow_commits(on_commit)

    def set_intercepting(self, is_on: bool) -> None:
        if is_on != self._is_intercepting:
            self._is_intercepting = is_on
            self.announce(Intercepting(is_on))

    def announce(self, event: CommitEvent) -> None:
        encoded = msgspec.Raw(msgspec.msgpack.encode(event))
        self._announced[0] += 1
        for channel in self._channels():
            channel.tell(encoded)
            channel.write_now()  # workers that have seen the count are waiting for it

    def _abandon_workers(self) -> None:
        """Count an event that never comes, so that they end before they answer anything."""
        self._announced[0] += 1
        for channel in self._channels():
            channel.close()


class CommitFeed:
    """A worker's end. `apply` takes each event, once the snapshot of `copy` has moved."""

    def __init__(
        self,
        sock: socket.socket,
        memory: SharedMemory,
        start: FeedPosition,
        copy: tuple[Store, FileReader] | None,
        apply: Callable[[CommitEvent], None],
    ) -> None:
        self._announced = memory.announced
        self._channel = SocketChannel(sock, CommitEvent, self._note)
        self._received = start.events
        self._commit = start.commit
        self._events: list[CommitEvent] = [Intercepting(start.is_intercepting)]
        self._copy = copy
        self._apply = apply

    async def run(self) -> None:
        """Keep up while no requests come, so that no old snapshot pins the WAL.

        Raises `EOFError` once the feed has ended, since the worker can then answer nothing.
        """

        async def catch_up_and_rest() -> None:
            self.catch_up()
            await trio.sleep(_IDLE_REST)

        await self._channel.serve(catch_up_and_rest)
        raise EOFError

    def catch_up(self) -> None:
        """Apply all that has been announced."""
        if self._events or self._received < self._announced[0]:
            self.renew()

    def renew(self) -> None:
        """Catch up, and take a new snapshot even if nothing has been committed."""
        announced = self._announced[0]
        while self._received < announced:
            self._channel.block_and_read()
        if self._copy is not None:
            self._match_snapshot(*self._copy)
        events, self._events = self._events, []
        try:
            for event in events:
                self._apply(event)
        except Exception:  # the cache has missed a commit, so the feed ends and stays behind
            self._channel.close()
            self._received = -1
            raise

    def _note(self, event: CommitEvent) -> None:
        self._received += 1
        self._events.append(event)
        if isinstance(event, Committed):
            self._commit = event.commit

    def _match_snapshot(self, store: Store, reader: FileReader) -> None:
        """Make the snapshot show just the commits whose notices have been read."""
        shown = -1
        while shown < self._commit:
            reader.renew()
            shown = commit_number(store)
            while self._commit < shown:
                self._channel.block_and_read()
