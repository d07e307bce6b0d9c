"""Commits: each is one statement, which checks the fence, stores the batch and appends to the log.

A single statement holds no lock while the leader might be paused. It can also be repeated, so a
commit whose reply was lost is resolved by sending it again.
"""

import zlib
from typing import NamedTuple

from daxstore.engine.base import Batch, StorageError
from daxstore.engine.postgres.connection import (
    ARRAY_HEADER,
    BIGINT,
    PostgresConnection,
    pack_array,
    unpack_array,
)

DATABASE_ID_BYTES = 8
"""The ids of all the commits of one database begin with the same bytes."""

_COMMIT_SECONDS = 30
_READ_BYTES = 1024 * 1024

STORE_ENTRIES = b"""
    INSERT INTO daxpy_entries
    SELECT sha256(key), key, value, substr(sha256(key || value), 1, 8)
    FROM batch WHERE value IS NOT NULL
    ON CONFLICT (digest) DO UPDATE SET value = excluded.value, checksum = excluded.checksum"""
FENCE = b"epoch = $1 AND commit_id IN ($3, $4)"
_COMMIT = b"""
    WITH fence AS (
        UPDATE daxpy_head SET sequence = $2, commit_id = $3 WHERE %s RETURNING 1
    ), batch AS (
        SELECT key, value FROM fence, unnest($6::bytea[], $7::bytea[]) AS pair (key, value)
    ), logged AS (
        INSERT INTO daxpy_log SELECT $2, $3, $4, $5, $6::bytea[], $7::bytea[], $8 FROM fence
        ON CONFLICT DO NOTHING
    ), deleted AS (
        DELETE FROM daxpy_entries
        WHERE digest = ANY (ARRAY (SELECT sha256(key) FROM batch WHERE value IS NULL))
    ), stored AS (%s)
    SELECT FROM fence""" % (FENCE, STORE_ENTRIES)
# This statement writes, so that a primary which has been replaced cannot confirm it.
_CONFIRM = b"UPDATE daxpy_head SET sequence = $2 WHERE %s RETURNING 1" % FENCE
_READ = (
    b"""
    SELECT sequence, commit_id, parent_id, checksum, keys, "values", notice FROM (
        SELECT *, sum(pg_column_size(keys) + pg_column_size("values")) OVER (
            ORDER BY sequence ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
        FROM (SELECT * FROM daxpy_log WHERE sequence > $1 AND sequence <= $2
              ORDER BY sequence LIMIT 256) AS next
    ) AS sized WHERE coalesce(before, 0) < %d ORDER BY sequence"""
    % _READ_BYTES
)


class Position(NamedTuple):
    """One commit. Its random id tells it from one with the same number in another history."""

    sequence: int
    commit_id: bytes


class LoggedCommit(NamedTuple):
    position: Position
    parent_id: bytes
    batch: Batch
    notice: bytes


class Deposed(StorageError):
    def __init__(self) -> None:
        super().__init__("has changed its leader")


async def append(
    connection: PostgresConnection,
    epoch: int,
    parent: Position,
    new: Position,
    batch: Batch,
    notice: bytes,
) -> None:
    """Commit `batch` as `new`. Raises `Deposed` if that can never happen, or happen again."""
    keys, values = pack_array(list(batch)), pack_array(list(batch.values()))
    checksum = BIGINT.pack(_checksum(keys, values, notice))
    fence = BIGINT.pack(epoch), BIGINT.pack(new.sequence), new.commit_id, parent.commit_id
    found = await connection.run(
        _COMMIT, *fence, checksum, keys, values, notice, seconds=_COMMIT_SECONDS
    )
    if found is None:
        raise Deposed


async def confirm(connection: PostgresConnection, epoch: int, position: Position) -> None:
    """Raise `Deposed` unless `position` is still the last commit, and `epoch` the present one."""
    sequence, commit_id = BIGINT.pack(position.sequence), position.commit_id
    if await connection.run(_CONFIRM, BIGINT.pack(epoch), sequence, commit_id, commit_id) is None:
        raise Deposed


async def read(connection: PostgresConnection, after: int, last: int) -> list[LoggedCommit]:
    """The next megabyte or so of the entries from `after` + 1 to `last`, up to a damaged one."""
    bounds, entries = (BIGINT.pack(after), BIGINT.pack(last)), []
    for row in await connection.rows(_READ, *bounds, seconds=_COMMIT_SECONDS):
        sequence, commit_id, parent_id, checksum, keys, values, notice = row
        if BIGINT.pack(_checksum(keys, values, notice)) != checksum:
            break
        batch = dict(zip(unpack_array(keys), unpack_array(values), strict=True))
        entries.append(LoggedCommit(position_of(sequence, commit_id), parent_id, batch, notice))
    return entries


def position_of(sequence: bytes, commit_id: bytes) -> Position:
    return Position(BIGINT.unpack(sequence)[0], commit_id)


def _checksum(keys: bytes, values: bytes, notice: bytes) -> int:
    """The checksum leaves out the arrays' headers, which PostgreSQL rewrites."""
    checksum = zlib.crc32(notice)
    for array in (keys, values):
        checksum = zlib.crc32(memoryview(array)[ARRAY_HEADER.size :], checksum)
    return checksum
