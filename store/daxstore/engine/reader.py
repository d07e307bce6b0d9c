"""A connection that only reads a data directory, in the writer's process or in another."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from daxstore.engine.base import View
from daxstore.engine.directory import DATABASE_FILE, Key, connect, connect_to_read
from daxstore.engine.entries import NOTHING_KNOWN, CheckedReads

_SETUP = "PRAGMA query_only = ON; PRAGMA busy_timeout = 1000"


class FileReader(CheckedReads):
    """It stays in one read transaction until `renew`, so a read takes no file lock."""

    def __init__(
        self,
        directory: Path,
        key: Key | None,
        on_damage: Callable[[], None] = lambda: None,
        known: Mapping[bytes, bytes] = NOTHING_KNOWN,
    ) -> None:
        self._path, self._key = directory / DATABASE_FILE, key
        super().__init__(connect(self._path, key), on_damage, known)
        self._connection.executescript(_SETUP)
        self.renew()

    def renew(self) -> None:
        """Move to the latest commit."""
        execute = self._connection.execute
        if self._connection.in_transaction:
            execute("ROLLBACK")  # unlike `rollback()`, this is compiled only once
        execute("BEGIN")
        execute("PRAGMA schema_version").fetchone()  # the first read takes the snapshot

    @contextmanager
    def unlocked(self) -> Iterator[View]:
        """A view for another thread. It holds up no checkpoint, and so it may answer wrongly."""
        with closing(connect_to_read(self._path, self._key, "immutable=1")) as connection:
            yield CheckedReads(connection)

    def close(self) -> None:
        self._connection.close()
