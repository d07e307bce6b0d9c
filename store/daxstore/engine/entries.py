"""How entries lie in an SQLite file, and reads that prove their answers.

SQLite has no checksums of its own, and an answer can be wrong in two ways. An entry may have
changed, so each one carries a CRC-32 of its key and value. Or the index that leads to it may have
changed, so that a search passes it by. No checksum on the entry shows that, so the keys have a
second index, the witness, which must confirm that a key is absent or that a range is complete.

Finding an entry or overwriting one never touches the witness. This is part of the stored format.
"""

import sqlite3
from collections.abc import Callable, Mapping
from typing import Any

from zlib_ng.zlib_ng import crc32  # the same function as zlib's, and four times as fast

from daxstore.engine.base import CHUNK_BYTES, CHUNK_ENTRIES, Chunk, DamageError
from daxstore.protocol.model.keys import Bounds

# A rowid table with indexes, rather than WITHOUT ROWID: that layout keeps values in its inner
# pages, which makes a tree of kilobyte items deep and one of large items slow to search.
SCHEMA = (
    "CREATE TABLE entries (key BLOB NOT NULL, checksum INTEGER NOT NULL, value BLOB NOT NULL)",
    "CREATE UNIQUE INDEX witness ON entries (key)",
    "CREATE UNIQUE INDEX lookup ON entries (key)",
)
PUT = (
    "INSERT INTO entries VALUES (?, ?, ?)"
    " ON CONFLICT (key) DO UPDATE SET checksum = excluded.checksum, value = excluded.value"
)
# A damaged index must not make a delete take some other entry out of both indexes. So the delete
# goes by rowid, which makes SQLite search each index anew, and fails if the row has another key.
DELETE = """
    DELETE FROM entries WHERE rowid = (SELECT rowid FROM entries INDEXED BY lookup WHERE key = ?1)
    AND CASE WHEN +key = ?1 THEN 1 ELSE abs(-9223372036854775807 - 1) END
"""

_GET = """
    SELECT checksum, value FROM entries INDEXED BY lookup WHERE key = ?1
    UNION ALL SELECT NULL, NULL FROM entries INDEXED BY witness WHERE key = ?1 LIMIT 1
"""
_WITHIN = "WHERE key >= ? AND key < ?"
_FORWARD = f"SELECT key, checksum, value FROM entries INDEXED BY lookup {_WITHIN} ORDER BY key"
_BACKWARD = f"{_FORWARD} DESC"
_COUNT = f"SELECT count(*) FROM entries INDEXED BY witness {_WITHIN}"
_INDEXES_AGREE = """
    SELECT (SELECT rowid FROM entries INDEXED BY lookup WHERE key = ?1)
         = (SELECT rowid FROM entries INDEXED BY witness WHERE key = ?1)
"""

# Nearly every checksum then takes four bytes in a record. SQLite overwrites a record in place only
# if its size stays the same.
_TO_SIGNED = 1 << 31
_SIGNS_OF_DAMAGE = {
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_CONSTRAINT,  # one index has a key that the other lacks
    sqlite3.SQLITE_TOOBIG,
    sqlite3.SQLITE_ERROR,  # from DELETE, or from SQLCipher for a page that fails its check
}
NOTHING_KNOWN: Mapping[bytes, bytes] = {}


def checksum(key: bytes, value: bytes) -> int:
    return crc32(value, crc32(key)) - _TO_SIGNED


def is_intact(key: object, stored_checksum: object, value: object) -> bool:
    """Damage can change the type of a column too."""
    return type(key) is bytes and type(value) is bytes and checksum(key, value) == stored_checksum


def means_damage(error: Exception) -> bool:
    """Whether an error of SQLite or SQLCipher is about the file's content."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _SIGNS_OF_DAMAGE


class CheckedReads:
    """A `View` through `connection`. It calls `on_damage` before it raises `DamageError`.

    `known` has the present values of some keys, for which SQLite is not asked.
    Keys are bound as `bytearray`, the one kind of blob for which sqlite3 seeks no adapter.
    """

    def __init__(
        self,
        connection: sqlite3.Connection,
        on_damage: Callable[[], None] = lambda: None,
        known: Mapping[bytes, bytes] = NOTHING_KNOWN,
    ) -> None:
        self._connection = connection
        self._execute = connection.cursor().execute
        self._on_damage = on_damage
        self._known = known.get

    def get(self, key: bytes) -> bytes | None:
        if (value := self._known(key)) is not None:
            return value
        try:
            found = self._execute(_GET, (bytearray(key),)).fetchone()
        except self._connection.DatabaseError as error:
            raise self.explain(error, key) from None
        if found is None:
            return None
        value = found[1]
        if type(value) is bytes and crc32(value, crc32(key)) - _TO_SIGNED == found[0]:
            return value
        raise self._damaged_entry(key)

    def range(self, bounds: Bounds, limit: int = CHUNK_ENTRIES, reverse: bool = False) -> Chunk:
        low, high = bounds
        within = bytearray(low), bytearray(high)
        cursor = self._connection.cursor()
        try:
            cursor.execute(_BACKWARD if reverse else _FORWARD, within)
            entries, more = self._take(cursor, bounds, limit, reverse)
            if more:
                last = entries[-1][0]
                low, high = (last, high) if reverse else (low, last + b"\x00")
                within = bytearray(low), bytearray(high)
            (count,) = self._execute(_COUNT, within).fetchone()
        except self._connection.DatabaseError as error:
            raise self.explain(error, low) from None
        finally:
            cursor.close()  # an unfinished statement would hold the reader at its old commit
        if count != len(entries):
            raise self._damage(low)
        return entries, more

    def explain(self, error: Exception, key: bytes) -> Exception:
        """The error to raise for one that SQLite gave at or near `key`."""
        return self._damage(key) if means_damage(error) else error

    def _take(self, rows: Any, bounds: Bounds, limit: int, reverse: bool) -> Chunk:
        """A chunk of entries that are intact, in order and within `bounds`."""
        low, high = bounds
        entries = []
        room = CHUNK_BYTES
        previous = None
        for key, stored_checksum, value in rows:
            if type(key) is not bytes or not low <= key < high or key == previous:
                raise self._damage(bounds[0])
            if type(value) is not bytes or crc32(value, crc32(key)) - _TO_SIGNED != stored_checksum:
                raise self._damaged_entry(key)
            entries.append((key, value))
            if reverse:
                high = key
            else:
                low = previous = key
            room -= len(value)
            limit -= 1
            if not limit or room < 0:
                return entries, True
        return entries, False

    def _damaged_entry(self, key: bytes) -> DamageError:
        try:
            (agree,) = self._execute(_INDEXES_AGREE, (key,)).fetchone()
        except self._connection.DatabaseError:
            agree = False
        return self._damage(key, is_confined=bool(agree))

    def _damage(self, key: bytes, is_confined: bool = False) -> DamageError:
        self._on_damage()
        return DamageError(key, is_confined)
