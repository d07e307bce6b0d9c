"""Work that outlasts its request, and that resumes after a restart.

The commit that begins a task also records it. The commit that ends it, in success or failure,
deletes the record. So whatever a crash leaves half-made is finished when the store next opens.
"""

import logging
import secrets
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Self, TypeVar

import msgspec
import trio

from daxstore.core.damage import DamagedData
from daxstore.core.database import Database
from daxstore.core.operations import RETRY_SECONDS, RequestHandler, as_task
from daxstore.core.records import Records
from daxstore.core.transaction import Job, Transaction
from daxstore.engine import View
from daxstore.files.buckets import BucketError
from daxstore.protocol.model.errors import (
    InternalServerError,
    LimitExceededException,
    ThrottlingException,
)
from daxstore.protocol.requests.base import Request

# DynamoDB's quota for restores and for imports. Each running task holds a page in memory.
MAX_TASKS_OF_A_KIND = 50
# A reply waits this many seconds for its task, so that work on a small table is done by then.
HEAD_START = 0.5

_log = logging.getLogger(__name__)


class Failure(msgspec.Struct, frozen=True):
    code: str
    message: str

    @classmethod
    def of(cls, code: str, message: str) -> Self:
        """`message` may quote a file's name, which need not be Unicode."""
        return cls(code, message.encode(errors="replace").decode())


class LongTask(msgspec.Struct, frozen=True):
    """A subclass's fields are part of the stored format."""

    @abstractmethod
    async def run(self, database: Database) -> Job[None]:
        """Do the work, or what an earlier run left of it. Returns the job that completes it."""

    @abstractmethod
    def fail(self, txn: Transaction, failure: Failure) -> None:
        """Record the failure, and delete what the task has made so far."""


R = TypeVar("R", bound=Request)
T = TypeVar("T", bound=LongTask)

_RECORDS: dict[type[LongTask], tuple[str, Records[Any]]] = {}


def resumable(noun: str) -> Callable[[type[T]], type[T]]:
    """Declare a kind of task. `noun` names its records, and is part of the stored format."""

    def register(kind: type[T]) -> type[T]:
        _RECORDS[kind] = noun, Records(f"{noun} tasks", kind)
        return kind

    return register


def as_long_task(
    begin: Callable[[Transaction, R], tuple[object, LongTask | None]],
) -> RequestHandler:
    """`begin` is a job of the writer that gives the reply, and the task to run if there is one."""

    async def start(database: Database, region: str, request: R) -> object:
        key = secrets.token_bytes(16)

        def record(txn: Transaction) -> tuple[object, LongTask | None]:
            reply, task = begin(txn, request)
            if task is not None:
                _record(txn, key, task)
            return reply, task

        reply, task = await database.write(record, region)
        if task is not None:
            ended = trio.Event()
            database.nursery.start_soon(_run_to_end, database, key, task, ended)
            with trio.move_on_after(HEAD_START):
                await ended.wait()
        return reply

    return as_task(start)


def has_running_tasks(view: View) -> bool:
    return any(next(records.items(view), None) for _, records in _RECORDS.values())


def running_tasks(view: View, kind: type[T]) -> list[T]:
    return [task for _, task in _RECORDS[kind][1].items(view)]


async def resume_tasks(database: Database) -> None:
    """Restart unfinished tasks. This ends before the first commit, so none is already running."""
    for _, records in _RECORDS.values():
        for key, task in records.items(database.read_view().view):
            database.nursery.start_soon(_run_to_end, database, key, task, trio.Event())


def _record(txn: Transaction, key: bytes, task: LongTask) -> None:
    noun, records = _RECORDS[type(task)]
    if len(list(records.items(txn))) >= MAX_TASKS_OF_A_KIND:
        raise LimitExceededException(
            f"Subscriber limit exceeded: Only {MAX_TASKS_OF_A_KIND} {noun} operations can be done "
            "simultaneously"
        )
    records.put(txn, key, task)


async def _run_to_end(database: Database, key: bytes, task: LongTask, ended: trio.Event) -> None:
    noun, records = _RECORDS[type(task)]

    def end(txn: Transaction, job: Job[None]) -> None:
        job(txn)
        records.delete(txn, key)

    while not ended.is_set():
        try:
            await database.write(partial(end, job=await _outcome(database, task)))
            ended.set()
        except (InternalServerError, ThrottlingException):  # a full disk, or a full queue
            await trio.sleep(RETRY_SECONDS)
        except Exception:
            _log.exception("A %s could not be ended, and waits for the next start", noun)
            return


async def _outcome(database: Database, task: LongTask) -> Job[None]:
    try:
        return await task.run(database)
    except DamagedData as error:
        failure = Failure(error.code, error.message)
    except (InternalServerError, ThrottlingException):
        raise
    except BucketError as error:
        failure = Failure.of(error.code, str(error))
    except OSError as error:
        code = "S3AccessDenied" if isinstance(error, PermissionError) else "S3Error"
        failure = Failure(code, f"The bucket cannot be used: {error.strerror}")
    except Exception:
        _log.exception("%s failed", type(task).__name__)
        failure = Failure("InternalServerError", "The server's log has the cause")
    return partial(task.fail, failure=failure)
