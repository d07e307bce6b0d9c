"""A node's life: it builds its copy if need be, follows the log, and leads when nobody does."""

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec
import trio

from daxstore.cluster.freshness import BEAT_SECONDS
from daxstore.cluster.local_copy import LocalCopy
from daxstore.cluster.node_store import NodeStore
from daxstore.cluster.term import TermEngine
from daxstore.engine import DamageError
from daxstore.engine.memory import MemoryEngine
from daxstore.engine.postgres import log, members
from daxstore.engine.postgres.connection import PostgresConnection, PostgresError, PostgresUrl
from daxstore.engine.postgres.log import DATABASE_ID_BYTES, Position
from daxstore.engine.postgres.members import Heartbeat, Member, Membership
from daxstore.protocol.model.errors import InternalServerError, ThrottlingException
from daxstore.protocol.notices import CommitNotice
from daxstore.store import Store

Duties = Callable[[Store, trio.Nursery], Awaitable[None]]
"""Starts the work that only the leader does, in a nursery that ends with the term."""

_TRIM_SECONDS = 1
_MEMBERS_SECONDS = 0.25

_decode_notice = msgspec.msgpack.Decoder(CommitNotice).decode
_log = logging.getLogger(__name__)


class StoreNode:
    def __init__(
        self,
        url: PostgresUrl,
        membership: Membership,
        copy: LocalCopy,
        store: NodeStore,
        log_retention: float,
    ) -> None:
        self.id = membership.id
        self.store = store
        self.members: dict[bytes, Member] = {}
        """The live nodes by id, this one included."""
        self.leader: bytes | None = None
        self.problem: str | None = None
        """Why PostgreSQL cannot be used, while that is so."""
        self.has_started = trio.Event()
        self._url = url
        self.membership = membership
        self._connection = membership.connection
        self._copy = copy
        self._freshness = store.freshness
        self._log_retention = log_retention
        self._members_read = 0.0

    @property
    def role(self) -> str:
        if self._copy.position is None:
            return "copying"
        return "leader" if self.store.leads else "follower"

    async def run(self, duties: Duties) -> None:
        while True:
            try:
                if self._copy.position is None:
                    await self._rebuild()
                elif (epoch := await self._follow()) is not None:
                    await self._lead(epoch, duties)
            except* PostgresError as errors:
                self._note_failure(errors.exceptions[0])
                await trio.sleep(BEAT_SECONDS)
            except* DamageError:
                self._copy.discard()

    async def _rebuild(self) -> None:
        async def keep_the_log(start: int) -> None:
            """Heartbeats stop the log from being trimmed past `start` during the download."""
            while True:
                with suppress(PostgresError):
                    await self.membership.beat(start)
                self._freshness.fail()
                await trio.sleep(BEAT_SECONDS)

        self._freshness.forget()
        self._freshness.fail()
        async with self.store.following(MemoryEngine()), trio.open_nursery() as nursery:
            nursery.start_soon(keep_the_log, (await self.membership.beat(0)).position.sequence)
            await self._copy.rebuild(self._url)
            nursery.cancel_scope.cancel()

    async def _follow(self) -> int | None:
        """Returns the epoch once this node is to lead, or None if its copy must be rebuilt."""
        epoch = None
        async with self.store.following(self._copy.engine.committed) as apply:
            while (position := self._copy.position) is not None:
                try:
                    head = await self._beat(position)
                    if not await self._catch_up(position, head.position, apply):
                        break
                    if head.epoch == epoch and head.leader == self.id:
                        return epoch
                    if head.leader in (None, self.id):
                        epoch = await self.membership.claim(head)
                    else:
                        self.has_started.set()
                        await self._copy.tidy()
                        await self._freshness.pause()
                except PostgresError as error:
                    self._note_failure(error)
                    await trio.sleep(BEAT_SECONDS)
        return None

    async def _catch_up(
        self, position: Position, last: Position, apply: Callable[[CommitNotice], None]
    ) -> bool:
        """Apply the log up to `last`. Returns False if the log does not lead there."""
        if position.commit_id[:DATABASE_ID_BYTES] != last.commit_id[:DATABASE_ID_BYTES]:
            return self._reject(position, "belongs to another database")
        while position.sequence < last.sequence:
            entries = await log.read(self._connection, position.sequence, last.sequence)
            batch: dict[bytes, bytes | None] = {}
            notice = CommitNotice(0, [], [])
            if not entries or entries[0].position.sequence > position.sequence + 1:
                _log.warning("The log no longer holds what the local copy lacks")
                self._copy.discard()
                return False
            for entry in entries:
                if entry.parent_id != position.commit_id:
                    return self._reject(position, "has commits that PostgreSQL has lost")
                position, told = entry.position, _decode_notice(entry.notice)
                batch.update(entry.batch)
                notice.items.extend(told.items)
                notice.tables.extend(told.tables)
            await self._copy.engine.begin()
            await self._copy.commit(batch, position)
            apply(notice)
        if position != last:
            return self._reject(position, "has commits that PostgreSQL has lost")
        self._freshness.reach(position.sequence)
        return True

    def _reject(self, position: Position, fault: str) -> bool:
        self._freshness.forget()
        if position.sequence:
            _log.error("The local copy %s", fault)
        self._copy.discard(keep=position.sequence > 0)
        return False

    async def _lead(self, epoch: int, duties: Duties) -> None:
        commits, trims = PostgresConnection(self._url), PostgresConnection(self._url)
        engine = TermEngine(commits, self._copy, epoch)
        _log.info("This node leads, in epoch %d", epoch)
        try:
            async with self.store.leading(engine) as store, trio.open_nursery() as nursery:
                nursery.start_soon(_run_duties, duties, store, self.has_started.set)
                nursery.start_soon(self._trim, trims)
                await self._beat_while_leading(engine)
                nursery.cancel_scope.cancel()
        finally:
            commits.close()
            trims.close()
        _log.warning("This node no longer leads")
        if engine.local_fault is not None:  # another node will do better
            raise engine.local_fault

    async def _beat_while_leading(self, engine: TermEngine) -> None:
        while not engine.has_ended and (position := self._copy.position) is not None:
            try:
                head = await self._beat(position)
            except PostgresError as error:
                self._note_failure(error)
                if not self._freshness.is_in_step:
                    return
                await trio.sleep(BEAT_SECONDS)
                continue
            is_mine = head.epoch == engine.epoch and head.leader == self.id
            if not is_mine or head.position.sequence < position.sequence:
                return
            self._freshness.reach(engine.position.sequence)
            await self._freshness.pause()

    async def _beat(self, position: Position) -> Heartbeat:
        check = self._freshness.begin_check()
        head = await self.membership.beat(position.sequence)
        if time.monotonic() > self._members_read + _MEMBERS_SECONDS or head.leader != self.leader:
            self.members = {member.id: member for member in await self.membership.members()}
            self._members_read = time.monotonic()
        check.sequence, self.leader = head.position.sequence, head.leader
        if self.problem:
            _log.info("PostgreSQL answers again")
            self.problem = None
        return head

    async def _trim(self, connection: PostgresConnection) -> None:
        while True:
            await trio.sleep(_TRIM_SECONDS)
            with suppress(PostgresError):  # the heartbeats report it
                await members.trim(connection, self._log_retention)

    def _note_failure(self, error: BaseException) -> None:
        if not self.problem:
            _log.error("This node %s", error)
        self.problem = f"This node {error}"
        self._freshness.fail()
        if not self._freshness.is_in_step:
            self.leader, self.members = None, {}


async def _run_duties(duties: Duties, store: Store, started: Callable[[], None]) -> None:
    while True:
        try:
            async with trio.open_nursery() as nursery:
                await duties(store, nursery)
                started()
            return
        except* (InternalServerError, ThrottlingException):
            await trio.sleep(1)
