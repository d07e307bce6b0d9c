"""The engine that keeps everything in one SQLite database, in WAL mode.

There are two connections. The writer's statements run on the event loop, and only COMMIT and
checkpoints, which wait for the disk, run in a thread. The reader stays inside one read transaction
from commit to commit. So a read takes no file lock, and sees a commit at the moment when `commit`
returns, not at some point during the sync.
"""

import os
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing
from functools import partial
from operator import length_hint
from pathlib import Path
from typing import Any

import trio

from daxstore.engine.base import CHUNK_BYTES, Batch, View
from daxstore.engine.directory import (
    DATABASE_FILE,
    Key,
    binding,
    check_files,
    check_key,
    connect,
    lock,
    reporting,
)
from daxstore.engine.entries import DELETE, PUT, CheckedReads, checksum
from daxstore.engine.reader import FileReader
from daxstore.engine.recent import LARGEST, RecentWrites
from daxstore.engine.rewriting import prepare
from daxstore.engine.threads import in_thread

# The WAL is checkpointed when it passes this size. It is four times SQLite's default, so that
# a page which many commits touch is copied less often.
_WAL_BYTES = 16 * 1024 * 1024
_WRITER_CACHE_KIB = 24 * 1024  # larger than the reader's cache, which each commit clears
# Other tasks run after this many statements or bytes: about a third of a millisecond.
_STATEMENTS_PER_TURN = 64
_BYTES_PER_TURN = 2 * CHUNK_BYTES
_PAGES_PER_STEP = 256  # a megabyte is given back at a time, and less than that is kept for reuse
_PAGES_TO_REBUILD = 2048  # writes wait for a rebuild, so it is only for files of up to 8 MB
_BUSY_MILLISECONDS = 1000  # a reader in another process may take the write lock for a moment

_SETUP = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA busy_timeout = {_BUSY_MILLISECONDS};
    PRAGMA wal_autocheckpoint = 0;
    PRAGMA cache_size = -{_WRITER_CACHE_KIB};
    PRAGMA journal_size_limit = {_WAL_BYTES};
"""


class DiskEngine:
    """Opens `directory`, creating it for its owner alone, and keeps other processes out.

    With a key, SQLCipher encrypts and authenticates every page of the database and of its WAL.
    A copy of data that is kept elsewhere need not be `durable`: a power cut may then undo its last
    commits. `on_damage` is called whenever a read or a write meets damage. `renew_readers` has
    the readers in other processes begin new read transactions.
    """

    def __init__(
        self,
        directory: Path,
        key: Key | None = None,
        durable: bool = True,
        on_damage: Callable[[], None] = lambda: None,
        renew_readers: Callable[[], Awaitable[None]] = trio.lowlevel.checkpoint,
    ) -> None:
        path = directory / DATABASE_FILE
        self._wal = f"{path}-wal"
        self._encrypted = key is not None
        self._durable = durable
        self._on_damage = on_damage
        self._met_damage = False
        self._renew_readers = renew_readers
        self._recent = RecentWrites()
        self._has_deleted = True  # perhaps before a kill
        self._has_shrunk = False
        binding(self._encrypted)  # so that a missing extra is reported before anything is made
        refusal = reporting(f"cannot use the data directory {directory}", self._encrypted)
        with ExitStack() as stack, refusal:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(closing(lock(directory)))
            check_files(directory)
            check_key(directory, key)
            prepare(directory, key)
            self._writer = stack.enter_context(closing(connect(path, key)))
            self._writer.executescript(_SETUP)
            self._writer.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._written = CheckedReads(self._writer, self._note_damage, self._recent.values)
            self.committed = FileReader(directory, key, on_damage, self._recent.values)
            stack.callback(self.committed.close)
            self._connections = stack.pop_all()

    async def begin(self) -> View:
        with reporting("cannot write", self._encrypted):
            await self._limit_wal()
            self._writer.execute("BEGIN IMMEDIATE")
        return self._written

    async def commit(self, batch: Batch) -> None:
        with reporting("cannot write", self._encrypted):
            if not batch:
                self._writer.rollback()
                return
            if self._met_damage:  # SQLite has made this transaction read-only
                self._met_damage = False
                await self.begin()
            recent = await self._write(batch)
            if self._durable:
                await in_thread(partial(self._writer.execute, "COMMIT"))
            else:
                self._writer.commit()
            self._recent.apply(recent)
            self.committed.renew()

    async def reclaim(self) -> bool:
        """Move the file's last pages into its free ones, and at the end empty the WAL.

        SQLite has already zeroed what was deleted, but until then only in the WAL's copy of a page.
        """
        with reporting("cannot free disk space", self._encrypted):
            await self._limit_wal()
            (free,) = self._writer.execute("PRAGMA freelist_count").fetchone()
            if free >= _PAGES_PER_STEP:
                step = f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})"
                await in_thread(partial(self._writer.executescript, step))
                self.committed.renew()
                self._has_deleted = self._has_shrunk = True
                return True
            if self._has_shrunk:
                self._has_shrunk = False
                await in_thread(self._rebuild_if_small)
                self.committed.renew()
            if self._has_deleted:
                await self._checkpoint("PASSIVE")
                self._has_deleted = not await self._checkpoint("TRUNCATE")
        return False

    def close(self) -> None:
        self._connections.close()

    def _rebuild_if_small(self) -> None:
        """Erase the few copies of deleted entries that SQLite leaves in the gaps of live pages.

        A damaged file is left alone, since a rebuild could make it look sound.
        """
        (pages,) = self._writer.execute("PRAGMA page_count").fetchone()
        if pages > _PAGES_TO_REBUILD:
            return
        if self._writer.execute("PRAGMA integrity_check(1)").fetchall() == [(b"ok",)]:
            self._writer.execute("VACUUM")

    def _note_damage(self) -> None:
        self._met_damage = True
        self._on_damage()

    async def _write(self, batch: Batch) -> list[tuple[bytes, bytes | None]]:
        """Returns what `RecentWrites` is to apply, if the commit succeeds.

        Blobs are bound as `bytearray`, for the reason that `CheckedReads` gives.
        """
        recent = []
        deletes: list[tuple[bytearray]] = []
        puts: list[tuple[bytearray, int, bytearray]] = []
        statements, room = _STATEMENTS_PER_TURN, _BYTES_PER_TURN
        for key, value in batch.items():
            if value is None:
                deletes.append((bytearray(key),))
            else:
                puts.append((bytearray(key), checksum(key, value), bytearray(value)))
                room -= len(value)
            recent.append((key, value if value and len(value) <= LARGEST else None))
            statements -= 1
            if not statements or room < 0:
                self._execute(deletes, puts)
                deletes, puts, statements, room = [], [], _STATEMENTS_PER_TURN, _BYTES_PER_TURN
                await trio.lowlevel.checkpoint()
        self._execute(deletes, puts)
        return recent

    def _execute(self, deletes: list[Any], puts: list[Any]) -> None:
        if deletes:
            self._has_deleted = True
            self._execute_each(DELETE, deletes)
        self._execute_each(PUT, puts)

    def _execute_each(self, statement: str, arguments: list[Any]) -> None:
        remaining = iter(arguments)
        try:
            self._writer.executemany(statement, remaining)
        except self._writer.DatabaseError as error:
            failed = arguments[-1 - length_hint(remaining)]
            raise self._written.explain(error, bytes(failed[0])) from None

    async def _limit_wal(self) -> None:
        self._writer.rollback()
        if os.stat(self._wal).st_size > _WAL_BYTES:
            await self._checkpoint("PASSIVE")

    async def _checkpoint(self, mode: str) -> bool:
        """Copy the WAL into the database. Returns False if some other reader was in the way."""

        def run() -> bool:
            self._writer.execute("PRAGMA busy_timeout = 0")
            try:
                return not self._writer.execute(f"PRAGMA wal_checkpoint({mode})").fetchall()[0][0]
            finally:
                self._writer.execute(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")

        await self._renew_readers()
        is_done = await in_thread(run)
        self.committed.renew()  # releases the WAL, so that it can be reset
        await self._renew_readers()
        return is_done
