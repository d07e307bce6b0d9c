"""A data directory: its files, its lock, and connections to its database, encrypted or not."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from daxstore.engine.base import StorageError
from daxstore.engine.wal import has_lost_commits
from daxstore.protocol.extras import missing_extra

DATABASE_FILE = "daxpy.sqlite"
LOCK_FILE = "lock"

_PLAIN_HEADER = b"SQLite format 3\0"  # SQLCipher keeps a random salt there
_PAGE_BYTES = 4096
_PAGE_CACHE_KIB = 8 * 1024  # for each connection
_KEY = re.compile(r"\s*([0-9a-fA-F]{64})\s*", re.ASCII)


class Key:
    """A raw 256-bit encryption key. Deriving one from a passphrase would slow every start."""

    def __init__(self, file: Path) -> None:
        try:
            digits = _KEY.fullmatch(file.read_text("utf-8-sig", "replace"))
        except OSError as error:
            raise StorageError(f"cannot read the key file {file}: {error.strerror}") from None
        if digits is None:
            raise StorageError(
                f"the key file {file} must hold 64 hexadecimal digits in plain text:"
                " `openssl rand -hex 32` prints such a key"
            )
        self.file = file
        self.literal = f"x'{digits[1]}'"


def binding(encrypted: bool) -> Any:
    """The DB-API module to use: `sqlite3`, or `sqlcipher3`, which has the same interface."""
    if not encrypted:
        return sqlite3
    try:
        import sqlcipher3
    except ImportError:
        raise StorageError(missing_extra("encryption", "Encryption")) from None
    return sqlcipher3


def connect(path: Path, key: Key | None = None) -> sqlite3.Connection:
    if not path.exists():
        path.touch(mode=0o600)  # SQLite gives its other files the same mode
    connection: sqlite3.Connection = binding(key is not None).connect(
        path, timeout=0, isolation_level=None, check_same_thread=False
    )
    connection.text_factory = bytes  # damage can turn a blob into text that does not decode
    if key is not None:
        _unlock(connection, key)
    connection.execute(f"PRAGMA cache_size = -{_PAGE_CACHE_KIB}")
    connection.execute("PRAGMA temp_store = MEMORY")  # temporary files are not encrypted
    return connection


def connect_to_read(path: Path, key: Key | None, mode: str) -> sqlite3.Connection:
    """With the mode `immutable=1` it takes no locks and ignores the WAL. `mode=ro` uses both."""
    uri = f"{path.absolute().as_uri()}?{mode}"
    connection: sqlite3.Connection = binding(key is not None).connect(uri, uri=True)
    if key is not None:
        _unlock(connection, key)
    return connection


def lock(directory: Path) -> sqlite3.Connection:
    """Lock the directory with an exclusive transaction. It is portable, and ends at exit."""
    try:
        connection = connect(directory / LOCK_FILE)
        connection.execute("PRAGMA journal_mode = OFF")  # nothing is ever written
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise StorageError(
                f"the data directory {directory} is in use by another process"
            ) from None
        raise
    return connection


def require_database(directory: Path) -> None:
    if not (directory / DATABASE_FILE).is_file():
        raise StorageError(f"{directory} is not a data directory: it has no {DATABASE_FILE}")


def check_files(directory: Path) -> None:
    """Raise `StorageError` if SQLite would open the files with data missing, and say nothing.

    Call it under the lock and before connecting, as for `check_key`.
    """
    path = directory / DATABASE_FILE
    if not path.exists():
        if Path(f"{path}-wal").exists():
            raise StorageError(f"{path} is missing: restore it, or empty the directory")
    elif not path.stat().st_size:
        raise StorageError(f"{path} is empty: restore it, or empty the directory to start afresh")
    elif has_lost_commits(path):
        raise StorageError(
            f"{path}-wal is damaged: restore the directory, or delete {DATABASE_FILE}-shm"
            " to go on without the latest writes"
        )


def check_key(directory: Path, key: Key | None) -> None:
    """Raise `StorageError` if the key is wrong, missing or not needed. This changes no data.

    Call it under the lock and before connecting: closing a file drops a process's locks on it.
    """
    path = directory / DATABASE_FILE
    if not path.exists():
        return
    with path.open("rb") as file:
        page = file.read(_PAGE_BYTES)
    if len(page) < _PAGE_BYTES:  # no key would help
        raise StorageError(f"cannot use the data directory {directory}: file is not a database")
    is_plain = page.startswith(_PLAIN_HEADER)
    if key is None:
        if not is_plain:
            raise StorageError(
                f"the data in {directory} is encrypted, or is not a database: set store.key_file"
            )
    elif is_plain:
        raise StorageError(f"the data in {directory} is not encrypted: run `daxpy encrypt` first")
    elif not _opens(path, key):
        raise StorageError(f"the key in {key.file} is not the key of the data in {directory}")


@contextmanager
def reporting(what: str, encrypted: bool = False) -> Iterator[None]:
    """Turn OS and SQLite errors into a `StorageError` that begins with `what`."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"{what}: {error.strerror}") from error
    except (sqlite3.Error, binding(encrypted).Error) as error:
        raise StorageError(f"{what}: {error}") from error
    except MemoryError as error:  # SQLCipher also gives this after a page has failed its check
        raise StorageError(f"{what}: the data is damaged, or memory has run out") from error
    except UnicodeDecodeError as error:  # SQLite's message quoted a damaged schema
        raise StorageError(f"{what}: malformed database schema") from error


def _opens(path: Path, key: Key) -> bool:
    """Whether `key` decrypts the database. It opens read-only, so as not to touch the WAL."""
    sqlcipher = binding(encrypted=True)
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(connect_to_read(path, key, mode)) as connection:
        try:
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        except sqlcipher.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                return False
            raise
    return True


def _unlock(connection: sqlite3.Connection, key: Key) -> None:
    connection.execute("PRAGMA cipher_log_level = NONE")  # it would write to standard error
    connection.execute(f'PRAGMA key = "{key.literal}"')
    connection.execute("PRAGMA cipher_compatibility = 4")  # pins the file format across releases
