"""Follows the streams that are wanted, and reports what changed and how far each has been read.

A *run* is an unbroken reading of a stream from the moment at which it was opened. Whatever may have
lost a record ends the run, and the first report of the next one invalidates the table.

A shard has room for few readers, and the user's own consumers come first: they lose work when they
are throttled, while the cache only misses more. So a follower that is throttled stops calling for
much longer than they would.
"""

import logging
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import count
from math import inf
from typing import NoReturn

import msgspec
import trio

from daxpy.aws.backoff import backoff
from daxpy.aws.settings import UpstreamSettings
from daxpy.aws.upstream import decoded, is_throttle, is_transient
from daxpy.origin.remote.stream.events import (
    THROTTLED,
    Event,
    FollowedStream,
    ItemChange,
    StreamReport,
    Unfollowed,
)
from daxpy.origin.remote.stream.records import GetRecordsReply, change_in
from daxpy.origin.remote.stream.shards import ListedShard, ShardCursor, Shards
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.requests.shapes import Shape

WANT_LIFE = 5
"""How long a stream is followed after it was last wanted."""

_SHARD_CHECK_INTERVAL = 1
_DESCRIBE_PAUSE = 0.2  # half of a stream's ten DescribeStream calls a second are left to others
_BACKLOG_PAUSE = 0.02
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.05, 5
_FAILURES_TO_REPORT = 3
_FIRST_YIELD, _LONGEST_YIELD = 4, 60  # seconds for which a throttled follower gives way
_THROTTLES_REMEMBERED = 60  # seconds of reading after which a throttle counts as the first again
_EAGER_CHILD_SEARCH = 5  # seconds for which a closed shard's child is expected at any moment
_RECORDS_PER_SLICE = 50  # about a millisecond, after which other tasks may run

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FollowerContext:
    """A follower's collaborators."""

    call: Callable[..., Awaitable[bytes]]
    """`await call(operation, **members)` is the body of the Streams API's reply."""
    emit: Callable[[Event], None]
    settings: UpstreamSettings
    clock: Callable[[], float]
    wall_clock: Callable[[], float] = time.time
    polls: Counter[str] = field(default_factory=Counter)
    """The GetRecords calls that were answered, by table."""


class Followers:
    """One follower for each stream that is wanted, as tasks of `nursery`."""

    def __init__(self, nursery: trio.Nursery, context: FollowerContext) -> None:
        self._nursery = nursery
        self._context = context
        self._following: dict[str, _Follower] = {}

    def want(self, streams: list[FollowedStream]) -> None:
        for followed in streams:
            follower = self._following.get(followed.stream)
            if follower is None or follower.lifetime.cancel_called:
                follower = self._following[followed.stream] = _Follower(followed, self._context)
                self._nursery.start_soon(self._follow, follower)
            index_keys = follower.followed.index_keys | followed.index_keys
            follower.followed = msgspec.structs.replace(followed, index_keys=index_keys)
            follower.lifetime.deadline = trio.current_time() + WANT_LIFE

    async def _follow(self, follower: "_Follower") -> None:
        with follower.lifetime:
            await follower.follow()
        if self._following.get(follower.followed.stream) is follower:
            del self._following[follower.followed.stream]


class _RunBroken(Exception):
    """The run cannot go on. The argument is the code that says why."""


class _StreamDescription(Shape, kw_only=True):
    stream_status: str
    stream_label: str | None = None
    shards: list[ListedShard]
    last_evaluated_shard_id: str | None = None


class _DescribeStreamReply(Shape):
    stream_description: _StreamDescription


class _ShardIteratorReply(Shape):
    shard_iterator: str


class _Follower:
    def __init__(self, followed: FollowedStream, context: FollowerContext) -> None:
        self.followed = followed
        self.lifetime = trio.CancelScope()
        self._context = context
        self._settings = context.settings
        self._clock = context.clock
        self._next_describe = -inf
        self._failures = 0
        self._run, self._numbers = "", count()
        self._read_up_to = -inf
        self._label: str | None = None
        self._yields, self._yielding_until = 0, -inf
        self._troubles: dict[str, str] = {}
        """The lasting error of each shard, and under "" that of listing them."""

    async def follow(self) -> NoReturn:
        while True:
            try:
                await self._read_run()
            except* (_RunBroken, DynamoError) as group:
                code = _code(group)
            except* Exception:
                _log.exception("The follower of table %s will start over", self.followed.table)
                code = "InternalError"
            self._context.emit(Unfollowed(self.followed.table, self.followed.stream, code))
            self._failures += 1
            denied = code == "AccessDeniedException"
            await trio.sleep(
                self._settings.describe_interval if denied else _backoff(self._failures)
            )
            await trio.sleep(max(0, self._yielding_until - self._clock()))

    async def _call(self, operation: str, **members: object) -> bytes:
        try:
            return await self._context.call(operation, **members)
        except DynamoError as error:
            if is_throttle(error) and (now := self._clock()) >= self._yielding_until:
                is_repeated = now < self._yielding_until + _THROTTLES_REMEMBERED
                self._yields = self._yields + 1 if is_repeated else 0
                self._yielding_until = now + backoff(self._yields, _FIRST_YIELD, _LONGEST_YIELD)
            raise

    def _note_failure(self, source: str, error: DynamoError, failures: int) -> None:
        if is_throttle(error) or failures >= _FAILURES_TO_REPORT:
            self._troubles[source] = _code(error)

    async def _read_run(self) -> None:
        self._label, self._run, self._troubles = None, "", {}
        shards = Shards(await self._list(), self._clock())
        async with trio.open_nursery() as nursery:
            for shard in shards.unfinished():
                nursery.start_soon(self._open, shard, "LATEST")
        self._run, self._numbers = secrets.token_hex(8), count()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._watch_shards, shards)
            nursery.start_soon(self._read, shards)

    def _report(self, changes: list[ItemChange]) -> None:
        table, stream, number = self.followed.table, self.followed.stream, next(self._numbers)
        trouble = min(self._troubles.values(), default="")
        report = StreamReport(table, stream, self._run, number, changes, self._read_up_to, trouble)
        self._context.emit(report)

    # Records

    async def _read(self, shards: Shards) -> NoReturn:
        while True:
            self._read_up_to = shards.read_up_to()
            self._report([])
            soonest = min((shard.due for shard in shards.unfinished()), default=inf)
            soonest = max(soonest, self._yielding_until)
            await trio.sleep(max(0, min(soonest - self._clock(), self._settings.poll_interval)))
            now = self._clock()
            async with trio.open_nursery() as nursery:
                for shard in shards.unfinished():
                    if shard.due <= now + _BACKLOG_PAUSE and now >= self._yielding_until:
                        nursery.start_soon(self._poll, shard, now)

    async def _poll(self, shard: ShardCursor, now: float) -> None:
        try:
            if shard.iterator is None:
                await self._open(shard, "TRIM_HORIZON")
            has_more = await self._read_page(shard)
        except DynamoError as error:
            # An expired iterator ends the run too. To start afresh costs one invalidation, while to
            # resume means a quarter of an hour of backlog, in which an empty page proves nothing.
            if not is_transient(error):
                raise
            shard.failures += 1
            self._note_failure(shard.id, error, shard.failures)
            shard.due = self._clock() + _backoff(shard.failures)
        else:
            shard.failures = self._failures = 0
            self._troubles.pop(shard.id, None)
            shard.due = now + (_BACKLOG_PAUSE if has_more else self._settings.poll_interval)

    async def _open(self, shard: ShardCursor, start: str) -> None:
        shard.polled = self._clock()
        reply = await self._call(
            "GetShardIterator",
            StreamArn=self.followed.stream,
            ShardId=shard.id,
            ShardIteratorType=start,
        )
        shard.iterator = decoded("GetShardIterator", reply, _ShardIteratorReply).shard_iterator

    async def _read_page(self, shard: ShardCursor) -> bool:
        """Report the changes in the next page. Says whether more may be waiting."""
        sent = self._clock()
        to_wall = self._context.wall_clock() - sent
        reply = await self._call("GetRecords", ShardIterator=shard.iterator)
        self._context.polls[self.followed.table] += 1
        page = decoded("GetRecords", reply, GetRecordsReply)
        records = page.records
        for start in range(0, len(records), _RECORDS_PER_SLICE):
            part = records[start : start + _RECORDS_PER_SLICE]
            self._report([change_in(record, self.followed) for record in part])
            await trio.lowlevel.checkpoint()
        has_more = page.may_have_more(len(reply), shard.polled + to_wall)
        shard.has_future_dates |= page.is_from_future(self._context.wall_clock())
        if shard.has_future_dates:
            has_more = bool(records)
        elif records:
            shard.read_up_to = max(shard.read_up_to, min(records[-1].time - to_wall, sent))
        shard.iterator, shard.polled = page.next_shard_iterator, sent
        if shard.iterator is None:
            shard.has_ended = True  # it closed earlier, so `read_up_to` must not advance
        elif not has_more:
            shard.read_up_to = sent
        return has_more

    # Shards

    async def _watch_shards(self, shards: Shards) -> NoReturn:
        """Look for child shards, and check that the stream is still enabled."""
        listed = checked = none_childless = self._clock()
        while True:
            await trio.sleep(min(self._settings.poll_interval, _DESCRIBE_PAUSE))
            now = self._clock()
            childless = shards.childless()
            if not childless:
                none_childless = now
            is_due = now >= checked + _SHARD_CHECK_INTERVAL
            if is_due and (
                shards.awaits_listing(now) or now >= listed + self._settings.describe_interval
            ):
                found = await self._list()
                listed = checked = self._clock()
                shards.discover(found, listed)
                shards.prune(found, now)
            elif childless and (is_due or now < none_childless + _EAGER_CHILD_SEARCH):
                checked = now if is_due else checked
                for shard in childless:
                    only = {"Type": "CHILD_SHARDS", "ShardId": shard.id}
                    shards.discover(await self._list(ShardFilter=only), self._clock())
            elif is_due:
                checked = now
                await self._describe(Limit=1)

    async def _list(self, **members: object) -> list[ListedShard]:
        page = await self._describe(**members)
        found = page.shards
        while (last := page.last_evaluated_shard_id) is not None:
            page = await self._describe(ExclusiveStartShardId=last, **members)
            found += page.shards
        return found

    async def _describe(self, **members: object) -> _StreamDescription:
        failures = 0
        while True:
            await trio.sleep(max(0, max(self._next_describe, self._yielding_until) - self._clock()))
            self._next_describe = self._clock() + _DESCRIBE_PAUSE
            try:
                reply = await self._call(
                    "DescribeStream", StreamArn=self.followed.stream, **members
                )
                break
            except DynamoError as error:
                if not (self._run and is_transient(error)):  # before a run, nothing is lost
                    raise
                failures += 1
                self._note_failure("", error, failures)
                self._next_describe += _backoff(failures)
        self._troubles.pop("", None)
        description = decoded("DescribeStream", reply, _DescribeStreamReply).stream_description
        if description.stream_status != "ENABLED":
            raise _RunBroken(description.stream_status)
        # Some servers answer an old ARN with the table's new stream.
        if self._label not in (None, description.stream_label):
            raise _RunBroken("REPLACED")
        self._label = description.stream_label
        return description


def _backoff(failures: int) -> float:
    return backoff(failures, _FIRST_BACKOFF, _LONGEST_BACKOFF)


def _code(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _code(error.exceptions[0])
    if isinstance(error, DynamoError):
        return THROTTLED if is_throttle(error) else error.code
    return str(error)
