"""The store of a node, which stays one object while the node's role changes."""

from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TypeVar

import trio
from msgspec.structs import replace

from daxstore.cluster.freshness import Freshness, out_of_step
from daxstore.cluster.term import TermEngine
from daxstore.engine import View
from daxstore.following import follow_store
from daxstore.protocol.model.errors import InternalServerError
from daxstore.protocol.model.policies import ResourcePolicy
from daxstore.protocol.notices import CommitNotice
from daxstore.protocol.pending import Later, Pending, wait
from daxstore.protocol.replies import BatchRow, Page
from daxstore.protocol.requests.base import Request
from daxstore.protocol.requests.pages import PageRequest
from daxstore.store import Store, StoreSettings, Usage, open_store

T = TypeVar("T")


class NodeStore(Store):
    """Each role opens a database on the local copy, so that nothing of one term lasts into another.

    The store answers from the copy as it is. The caller checks `freshness` before it reads, and
    `leads` before it writes.
    """

    def __init__(self, settings: StoreSettings, freshness: Freshness) -> None:
        self.settings = settings
        self.freshness = freshness
        self.leads = False
        self._present: Store
        self._listeners: list[Callable[[CommitNotice], None]] = []
        self._deletion_listeners: list[Callable[[str, Usage], None]] = []
        self._notices = 0
        self._under_way: set[Pending[Any]] = set()

    def submit(self, request: Request, region: str = "", body: bytes = b"") -> Later[bytes]:
        return self._tracked(self._present.submit(request, region, body))

    def read_items(self, region: str, table: str, keys: Collection[bytes]) -> Later[list[BatchRow]]:
        return self._tracked(self._present.read_items(region, table, keys))

    def read_page(self, region: str, request: PageRequest) -> Later[Page]:
        return self._tracked(self._present.read_page(region, request))

    def resource_policy(self, arn: str) -> ResourcePolicy | None:
        """An outdated copy could lack a Deny."""
        if not self.freshness.is_in_step:
            raise out_of_step()
        return super().resource_policy(arn)

    def follow_commits(self, listener: Callable[[CommitNotice], None]) -> None:
        self._listeners.append(listener)

    def follow_deletions(self, listener: Callable[[str, Usage], None]) -> None:
        self._deletion_listeners.append(listener)
        self._present.follow_deletions(listener)

    @asynccontextmanager
    async def following(self, view: View) -> AsyncIterator[Callable[[CommitNotice], None]]:
        """Gives the function to call as soon as `view` has moved."""
        async with follow_store(view, self.settings) as store:
            store.follow_commits(self._announce)
            with self._serving(store):
                yield store.apply

    @asynccontextmanager
    async def leading(self, engine: TermEngine) -> AsyncIterator[Store]:
        def announce(_: object) -> None:
            if engine.notice is not None:
                self._announce(engine.notice)
                self.freshness.reach(engine.position.sequence)

        async with open_store(engine, self.settings) as store:
            store.database.listen(announce)
            with self._serving(store):
                self.leads = True
                yield store

    async def finish_calls(self) -> None:
        """Take no more writes, and wait for those that are under way."""
        self.leads = False
        for outcome in list(self._under_way):
            with suppress(Exception):  # its caller gets the error
                await wait(outcome)
        await trio.lowlevel.checkpoint()

    @contextmanager
    def _serving(self, store: Store) -> Iterator[None]:
        self._abandon_calls()
        self._present, self.database = store, store.database
        for listener in self._deletion_listeners:
            store.follow_deletions(listener)
        self._notices += 1  # the gap voids every cache
        self._announce(CommitNotice(0, [], [(table.region, table.name) for table in self.tables()]))
        try:
            yield
        finally:
            self.leads = False
            self._abandon_calls()

    def _announce(self, notice: CommitNotice) -> None:
        self._notices += 1
        numbered = replace(notice, number=self._notices)
        for listener in self._listeners:
            listener(numbered)

    def _tracked(self, later: Later[T]) -> Later[T]:
        if isinstance(later, Pending):
            self._under_way.add(later)
            later.subscribe(forget := lambda _: self._under_way.discard(later), forget)
        return later

    def _abandon_calls(self) -> None:
        """The tasks that would have answered them end with their database."""
        for outcome in list(self._under_way):
            outcome.fail(InternalServerError("The node's role changed during the call"))
