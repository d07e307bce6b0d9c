"""How a feature joins the store: it lists its operations, background tasks and table hooks.

Each `as_` function turns a plain function into an operation's handler, and so says how it runs.
The function returns the reply's body, as JSON bytes or as anything that encodes to them. An
operation that may either read or write is written as a `RequestHandler` directly.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from types import GeneratorType
from typing import Any, TypeVar

import msgspec

from daxstore.core.database import Database
from daxstore.core.read_view import ReadView
from daxstore.core.table_hooks import TableHooks
from daxstore.core.transaction import Transaction
from daxstore.protocol.pending import Later, spawn, then
from daxstore.protocol.requests.base import Request
from daxstore.protocol.slices import Sliced

R = TypeVar("R", bound=Request)

RequestHandler = Callable[[Database, str, Any], Later[bytes]]
"""Takes the database, a region and a request, and gives the body of the reply."""
BackgroundTask = Callable[[Database], Awaitable[None]]
"""Runs for as long as the store is open, and starts over if it fails."""

RETRY_SECONDS = 1
"""How long background work waits after a failure, such as a full disk or a full queue."""


class Feature(msgspec.Struct, frozen=True, kw_only=True):
    """What one package adds to the store. `daxstore.features` lists them all."""

    operations: Mapping[type[Request], RequestHandler] = {}
    tasks: tuple[BackgroundTask, ...] = ()
    table_hooks: TableHooks | None = None


def as_read(read: Callable[[ReadView, R], object]) -> RequestHandler:
    """`read` answers at once, or is a generator that works in slices."""

    def handle(database: Database, region: str, request: R) -> Later[bytes]:
        reply = read(database.read_view(region), request)
        if isinstance(reply, GeneratorType):
            return then(database.slicer.start(reply), _encoded)
        return _encoded(reply)

    return handle


def as_write(write: Callable[[Transaction, R], object]) -> RequestHandler:
    """`write` is one job of the writer: atomic, and answered once it is durable.

    It may be a generator that works in slices.
    """

    def job(request: R, txn: Transaction) -> Any:
        reply = write(txn, request)
        return _encoded_later(reply) if isinstance(reply, GeneratorType) else _encoded(reply)

    def handle(database: Database, region: str, request: R) -> Later[bytes]:
        return database.submit(partial(job, request), region)

    return handle


def as_task(work: Callable[[Database, str, R], Awaitable[object]]) -> RequestHandler:
    """`work` runs in a Trio task of its own, so that it can make many commits."""

    def handle(database: Database, region: str, request: R) -> Later[bytes]:
        region = database.read_view(region).region
        return spawn(database.nursery, work, database, region, request).then(_encoded)

    return handle


def _encoded_later(work: Sliced[object]) -> Sliced[bytes]:
    return _encoded((yield from work))


def _encoded(reply: object) -> bytes:
    return reply if isinstance(reply, bytes) else msgspec.json.encode(reply)
