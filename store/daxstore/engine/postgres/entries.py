"""Downloads all the data to a new copy, or uploads it from a directory, in constant memory."""

import hashlib
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing
from math import inf

from daxstore.engine.base import Batch, KeyValue, StorageError
from daxstore.engine.postgres.connection import (
    BIGINT,
    PostgresConnection,
    PostgresUrl,
    ResultRow,
    pack_array,
)
from daxstore.engine.postgres.log import STORE_ENTRIES, Position, position_of
from daxstore.engine.postgres.schema import prepare

_BATCH_BYTES = 2 * 1024 * 1024
_ENTRY_BYTES = 150  # what Python adds to each

_HEAD = b"""SELECT sequence, commit_id,
    (SELECT reltuples::bigint FROM pg_class WHERE oid = 'daxpy_entries'::regclass)
    FROM daxpy_head"""
# In key order, so that the copy fills its pages one after another.
_ALL = b"SELECT key, value, checksum FROM daxpy_entries ORDER BY key"
# No log entry leads to this commit, so any node that is running builds its copy anew.
_FIRST_COMMIT = b"""
    UPDATE daxpy_head SET epoch = epoch + 1, leader = NULL, sequence = sequence + 1,
        commit_id = uuid_send(gen_random_uuid()) WHERE sequence = 0 RETURNING 1"""
_LOAD = (
    b"WITH batch (key, value) AS (SELECT * FROM unnest($1::bytea[], $2::bytea[]))" + STORE_ENTRIES
)


async def download(url: PostgresUrl, keep: Callable[[Batch, int], Awaitable[None]]) -> Position:
    """Pass one snapshot to `keep` in batches, each with an estimate of the entries in all."""
    batch: dict[bytes, bytes] = {}
    size = 0

    def take(row: ResultRow) -> Awaitable[None] | None:
        nonlocal batch, size
        key, value, checksum = row
        if hashlib.sha256(key + value).digest()[:8] != checksum:
            raise StorageError(
                f"an entry in PostgreSQL is damaged: see daxpy_entries, at key {key[:64].hex()}"
            )
        batch[key] = value
        size += len(key) + len(value) + _ENTRY_BYTES
        if size < _BATCH_BYTES:
            return None
        full, batch, size = batch, {}, 0
        return keep(full, estimate)

    with closing(PostgresConnection(url)) as connection:
        await connection.run(b"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        sequence, commit_id, counted = await connection.run(_HEAD)
        (estimate,) = BIGINT.unpack(counted)
        await connection.rows(_ALL, seconds=inf, consume=take)
    await keep(batch, estimate)
    return position_of(sequence, commit_id)


async def upload(url: PostgresUrl, chunks: Iterable[list[KeyValue]]) -> None:
    """Fill an empty database in one transaction, so that a failure leaves it empty."""
    with closing(PostgresConnection(url)) as connection:
        await prepare(connection)
        await connection.run(b"BEGIN")
        if await connection.run(_FIRST_COMMIT) is None:
            raise StorageError("the database in PostgreSQL is not empty: nothing was moved")
        for chunk in chunks:
            keys, values = [key for key, _ in chunk], [value for _, value in chunk]
            await connection.run(_LOAD, pack_array(keys), pack_array(values), seconds=inf)
        await connection.run(b"ANALYZE daxpy_entries", seconds=inf)
        await connection.run(b"COMMIT", seconds=inf)
