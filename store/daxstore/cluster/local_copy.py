"""A node's copy of the data, in SQLite. It knows which commit it is at, and can be built anew."""

import logging
import shutil
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import trio

from daxstore.engine import Batch, DamageError, StorageError
from daxstore.engine.directory import Key, lock, reporting
from daxstore.engine.disk import DiskEngine
from daxstore.engine.postgres.connection import PostgresUrl
from daxstore.engine.postgres.entries import download
from daxstore.engine.postgres.log import Position

POSITION_KEY = b"\xff" * 16 + b"postgres position"
"""Beyond every key of the store. A copy has it only once it is whole."""

_PROGRESS_SECONDS = 2
_TIDY_SECONDS = 60

_log = logging.getLogger(__name__)


class LocalCopy:
    """The copy has a folder of its own in `directory`, which may also hold a single-node store."""

    def __init__(self, directory: Path, key: Key | None) -> None:
        self._folder, self._key = directory / "copy", key
        self.position: Position | None = None
        """None if the copy is missing, incomplete or damaged."""
        self._next_tidying = 0.0
        self._kept: Path | None = None
        with reporting(f"cannot use the data directory {directory}"):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = lock(directory)
        try:
            self._open()
        except BaseException:
            self._lock.close()
            raise

    async def commit(self, batch: Batch, position: Position) -> None:
        """Move to `position`. Call `engine.begin` first."""
        with trio.CancelScope(shield=True):  # so that `self.position` stays true
            await self.engine.commit({**batch, POSITION_KEY: msgspec.json.encode(position)})
        if self.position is not None:
            self.position = position

    async def tidy(self) -> None:
        """Now and then, give back the room of deleted entries. A leader's writer does it too."""
        if trio.current_time() > self._next_tidying and not await self.engine.reclaim():
            self._next_tidying = trio.current_time() + _TIDY_SECONDS

    async def rebuild(self, url: PostgresUrl) -> None:
        """Replace the copy with a snapshot of PostgreSQL's data."""
        _log.info("Building the local copy from PostgreSQL")
        self.engine.close()
        self._start_empty()
        copied, last_report = 0, trio.current_time()

        async def keep(batch: Batch, estimate: int) -> None:
            nonlocal copied, last_report
            await self.engine.begin()
            await self.engine.commit(batch)
            copied += len(batch)
            if trio.current_time() - last_report > _PROGRESS_SECONDS:
                last_report = trio.current_time()
                total = f" of about {estimate:,}" if estimate > copied else ""
                _log.info("Copied %s%s entries from PostgreSQL", f"{copied:,}", total)

        position = await download(url, keep)
        await self.engine.begin()
        await self.commit({}, position)
        self.position, self._kept = position, None
        _log.info("The local copy is built: %s entries", f"{copied:,}")

    def discard(self, keep: bool = False) -> None:
        """Have the copy rebuilt. With `keep`, the old one stays as a data directory of its own."""
        if keep and self.position is not None:
            self._kept = self._folder.with_name(f"set-aside-{self.position.commit_id[-4:].hex()}")
        self.position = None

    def close(self) -> None:
        with closing(self._lock):
            self.engine.close()

    def _open(self) -> None:
        try:
            self.engine = self._open_engine()
        except StorageError as error:
            _log.warning("The local copy cannot be used: %s", error)
            self._start_empty()
        with suppress(DamageError):
            if stored := self.engine.committed.get(POSITION_KEY):
                self.position = msgspec.json.decode(stored, type=Position)

    def _start_empty(self) -> None:
        if self._kept is not None and not self._kept.exists():
            with reporting(f"cannot rename {self._folder}"):
                self._folder.rename(self._kept)
            _log.warning("The old copy is kept in %s", self._kept)
        shutil.rmtree(self._folder, ignore_errors=True)
        self.engine = self._open_engine()

    def _open_engine(self) -> DiskEngine:
        return DiskEngine(self._folder, self._key, durable=False, on_damage=self._note_damage)

    def _note_damage(self) -> None:
        if self.position is not None:
            _log.error("The local copy is damaged")
        self.discard()
