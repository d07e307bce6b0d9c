"""The engine of a leader's term: it commits in PostgreSQL, and then in the local copy."""

import logging
import secrets
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec
import trio

from daxstore.cluster.local_copy import LocalCopy
from daxstore.engine import Batch, StorageError, View
from daxstore.engine.postgres import log
from daxstore.engine.postgres.connection import PostgresConnection, PostgresError
from daxstore.engine.postgres.log import DATABASE_ID_BYTES, Deposed, Position
from daxstore.engine.postgres.members import LEASE
from daxstore.protocol.notices import CommitNotice

_RETRY_SECONDS = 0.05

_encode = msgspec.msgpack.Encoder().encode
_log = logging.getLogger(__name__)


class TermEngine:
    """The writer assumes that a failed commit left nothing, so any failure ends the term.

    The next term begins from what PostgreSQL holds, which settles the commit's outcome.
    """

    def __init__(self, connection: PostgresConnection, copy: LocalCopy, epoch: int) -> None:
        assert copy.position is not None
        self.epoch = epoch
        self.position = copy.position
        self.notice: CommitNotice | None = None
        """The notice of the last commit, or None if that wrote nothing."""
        self.has_ended = False
        self.local_fault: StorageError | None = None
        """Why the copy could not be written, if that ended the term."""
        self._connection = connection
        self._copy = copy

    @property
    def committed(self) -> View:
        return self._copy.engine.committed

    async def begin(self) -> View:
        if self.has_ended:
            raise Deposed
        try:
            return await self._copy.engine.begin()
        except StorageError as error:
            self._end(error)
            raise

    async def commit(self, batch: Batch) -> None:
        await self.commit_with_notice(batch, CommitNotice(0, [], []))

    async def commit_with_notice(self, batch: Batch, notice: CommitNotice) -> None:
        try:
            if self._copy.position is None:  # the batch may rest on damaged data
                raise Deposed
            await (self._append(batch, notice) if batch else self._confirm())
        except Exception as error:
            self._end(error)
            raise

    async def reclaim(self) -> bool:
        return await self._copy.engine.reclaim()

    def close(self) -> None:
        """The copy and the connection outlast the term."""

    def _end(self, error: Exception) -> None:
        self.has_ended = True
        if isinstance(error, StorageError) and not isinstance(error, Deposed | PostgresError):
            self.local_fault = error

    async def _append(self, batch: Batch, notice: CommitNotice) -> None:
        parent, batch = self.position, dict(batch.items())
        commit_id = parent.commit_id[:DATABASE_ID_BYTES] + secrets.token_bytes(8)
        new = Position(parent.sequence + 1, commit_id)
        await _until_answered(
            partial(log.append, self._connection, self.epoch, parent, new, batch, _encode(notice))
        )
        await self._copy.commit(batch, new)
        self.position, self.notice = new, notice

    async def _confirm(self) -> None:
        """A group that writes nothing is fenced too: its conditions were decided from the copy."""
        await _until_answered(partial(log.confirm, self._connection, self.epoch, self.position))
        await self._copy.engine.commit({})
        self.notice = None


async def _until_answered(statement: Callable[[], Awaitable[None]]) -> None:
    deadline = None
    while True:
        try:
            return await statement()
        except PostgresError as error:
            if deadline is None:
                _log.warning("A commit will be sent again: the node %s", error)
                deadline = trio.current_time() + LEASE
            elif trio.current_time() > deadline:  # clients see this message, so it names no host
                raise PostgresError("could not confirm the commit in PostgreSQL") from None
        await trio.sleep(_RETRY_SECONDS)
