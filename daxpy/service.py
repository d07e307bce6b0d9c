"""Answers a call, whatever protocol brought it: authorises, asks the cache or origin, and counts.

The first hit on a request leaves a `CachedReply`: the rendered reply, kept under the request's raw
bytes and with the entry that it came from. While that entry's ticket holds, the same bytes from
the same caller are answered with one look-up, and are neither parsed nor authorised again.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from hashlib import blake2b
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from daxpy.cache.answering import CachedReads, bypass
from daxpy.cache.answers import Answer, bypassed
from daxpy.cache.entries import CachedReply
from daxpy.cache.lru import Lru
from daxpy.cache.reasons import Reason
from daxpy.cache.stamps import Ticket
from daxpy.cache.tables import Tables
from daxpy.calls import Call, Caller, Route
from daxpy.figures.call_statistics import CallStatistics
from daxpy.net.errors import HangUp
from daxpy.observing.observers import Observers
from daxpy.origin.base import Origin
from daxstore.protocol.model.errors import UnknownOperationException
from daxstore.protocol.operations import REQUESTS, scaling_operation
from daxstore.protocol.pending import Later, Pending, then
from daxstore.protocol.requests.account import DescribeEndpoints
from daxstore.protocol.requests.base import SCALING_SERVICE, STREAMS, TABLES
from daxstore.protocol.requests.shapes import LARGE_BODY
from daxstore.protocol.slices import Sliced, Slicer, finish

NOT_SERVED = (
    "X-Amz-Target does not name a DynamoDB operation. daxpy serves DynamoDB, DynamoDB Streams,"
    " Application Auto Scaling for DynamoDB and two calls of STS: send other services elsewhere"
)


class Message(Protocol):
    """A request as its protocol delivered it."""

    @property
    def body(self) -> bytes:
        """Bytes that, with the route, decide what the request asks."""
        ...


class Rendered(Protocol):
    """A reply in its protocol's form, which may be sent any number of times."""

    def size_beyond(self, shared: bytes) -> int:
        """The bytes of memory that it holds, not counting the object `shared`."""
        ...


T = TypeVar("T")
M = TypeVar("M", bound=Message, contravariant=True)
R = TypeVar("R", bound=Rendered, covariant=True)


class Codec(Protocol[M, R]):
    """A protocol's part in answering a call: reading the request and rendering the reply."""

    @property
    def name(self) -> str:
        """Codecs with one name render an answer alike, and so share their cached replies."""
        ...

    def call(self, route: Route, message: M) -> Call: ...

    def reply(self, call: Call, answer: Answer) -> R: ...

    def refusal(self, call: Call, error: Exception) -> R: ...


Answerer = Callable[[Call], Later[Answer]]
Interceptor = Callable[[Answerer, Call], Later[Answer]]
"""Answers an authorised call, with the help of the function that would have answered it."""


class Service:
    def __init__(
        self,
        origin: Origin,
        tables: Tables,
        caches: bool,
        call_statistics: CallStatistics,
        slicer: Slicer | None = None,
        observers: Observers | None = None,
    ) -> None:
        """`slicer` lets other calls in during long work. With none, that is done in one go."""
        self.origin = origin
        self.clock = tables.clock
        self.call_statistics = call_statistics
        self.observers = observers or Observers(tables, call_statistics)
        self.tables = tables
        self.caches = caches
        self.interceptor: Interceptor | None = None
        self.keeps_replies = True
        self._slicer = slicer
        self._reads = CachedReads(tables, origin, self.run_sliced, call_statistics.record_shadow)

    def run_sliced(self, work: Sliced[T]) -> Later[T]:
        return finish(work) if self._slicer is None else self._slicer.start(work)

    def sibling(self, origin: Origin, tables: Tables) -> Service:
        """The service of another database, whose calls are counted with this one's."""
        return Service(
            origin, tables, self.caches, self.call_statistics, self._slicer, self.observers
        )

    def intercept(self, interceptor: Interceptor | None) -> None:
        """Have every call pass through `interceptor`, hits too: no reply is cached meanwhile."""
        self.interceptor, self.keeps_replies = interceptor, interceptor is None
        if interceptor is not None:
            self.tables.drop_replies()

    def route(self, service: str, operation: str, signed_region: str, host: str) -> Route:
        """Raises `DynamoError` if no call to this operation and region can be served."""
        if service == SCALING_SERVICE:
            operation = scaling_operation(operation)
        elif not operation or service not in _services_of(operation):
            raise UnknownOperationException(NOT_SERVED)
        return Route(service, operation, self.origin.region(signed_region), host)

    def handler(
        self, route: Route, caller: Caller | None, codec: Codec[M, R]
    ) -> Callable[[M], Later[R]]:
        """Answers one caller's calls on one route. With no caller, anyone may do anything."""
        answerer = self.answerer(route, caller)
        if not (self.caches and route.traits.cache):
            return _Handler(self, route, answerer, codec).serve
        identity = None if caller is None else (caller.identity, caller.epoch)
        audience = msgspec.msgpack.encode((route.operation, route.region, identity, codec.name))
        prefix = self.tables.reply_prefix + blake2b(audience, digest_size=16).digest()
        lru = self.tables.lrus[route.traits.cache]
        return _ReplayingHandler(self, route, answerer, codec, lru, prefix).replay

    def answerer(self, route: Route, caller: Caller | None) -> Answerer:
        """Authorises and answers calls, and leaves it to others to render and count them."""
        find_answer = self._source_of_answers(route)

        def answer(call: Call, is_parsed: bool = False) -> Later[Answer]:
            if len(call.body) > LARGE_BODY and not is_parsed:
                return then(self.run_sliced(call.parse_in_slices()), lambda _: answer(call, True))
            interceptor = self.interceptor
            find = find_answer if interceptor is None else partial(interceptor, find_answer)
            if caller is None:
                return find(call)
            call.caller = caller.identity
            decision = caller.permit(call)
            return find(call) if decision is None else decision.then(lambda _: find(call))

        return answer

    def adopt(self, caller: Caller, session_token: bytes, region: str) -> Caller:
        """The caller as this service will ask it. A worker's may leave that to the owner."""
        return caller

    def _source_of_answers(self, route: Route) -> Answerer:
        traits = route.traits
        if self.caches and traits.cache:
            return self._reads.answer
        if traits is DescribeEndpoints:  # An upstream's answer would lead SDKs around the cache.
            return lambda call: bypassed(DescribeEndpoints.parse(call.body).reply(call.route.host))
        reason: Reason = "disabled" if traits.cache else "uncacheable"
        return partial(bypass, self.origin, reason if traits.reads_items else None)


def _services_of(operation: str) -> tuple[str, ...]:
    """An operation that daxpy does not know may be an upstream's, under either prefix."""
    return (REQUESTS[operation].service,) if operation in REQUESTS else (TABLES, STREAMS)


class _Handler(Generic[M, R]):
    """Reads each message as a call, has it answered, and renders and counts the outcome."""

    def __init__(
        self, service: Service, route: Route, answer: Answerer, codec: Codec[M, R]
    ) -> None:
        self._service = service
        self._clock = service.clock
        self._observers = service.observers
        self._route = route
        self._answer = answer
        self._codec = codec

    def serve(self, message: M) -> Later[R]:
        started = self._clock()
        call = self._codec.call(self._route, message)
        try:
            answer = self._answer(call)
        except Exception as error:
            return self._refuse(started, call, error)
        if isinstance(answer, Pending):
            return answer.then(
                partial(self._respond, started, message, call), partial(self._refuse, started, call)
            )
        return self._respond(started, message, call, answer)

    def _respond(self, started: float, message: M, call: Call, answer: Answer) -> R:
        reply = self._codec.reply(call, answer)
        self._observers.answered(call, answer, started)
        if answer.ticket is not None and self._service.keeps_replies:
            self._keep(message, call, answer, answer.ticket, reply)
        return reply

    def _keep(self, message: M, call: Call, hit: Answer, ticket: Ticket, reply: Rendered) -> None:
        """Keep the reply to a hit, if this handler replays."""

    def _refuse(self, started: float, call: Call, error: Exception) -> R:
        self._observers.refused(call, error, started)
        if isinstance(error, HangUp):
            raise error
        return self._codec.refusal(call, error)


class _ReplayingHandler(_Handler[M, R]):
    """Keeps the replies to hits in `lru`, under keys that begin with `prefix`."""

    def __init__(
        self,
        service: Service,
        route: Route,
        answer: Answerer,
        codec: Codec[M, R],
        lru: Lru[Any],
        prefix: bytes,
    ) -> None:
        super().__init__(service, route, answer, codec)
        self._sampler = service.observers.replays
        self._lru = lru
        self._prefix = prefix

    def replay(self, message: M) -> Later[R]:
        lru = self._lru
        cached = lru.replies.get(self._prefix + message.body)
        if cached is None or not (entry := cached.entry).ticket.holds(now := self._clock()):
            return self.serve(message)
        if entry.epoch != lru.epoch:
            lru.touch(entry)
        counts, sampler = cached.counts, self._sampler
        counts.saved += cached.saved
        counts.replays += 1
        sampler.countdown -= 1
        if not sampler.countdown or now > counts.next_pick:
            seconds = self._clock() - now
            call = Call(self._route, cached.call_body or message.body)
            self._observers.replayed(call, counts, now, seconds)
        reply: R = cached.reply
        return reply

    def _keep(self, message: M, call: Call, hit: Answer, ticket: Ticket, reply: Rendered) -> None:
        key = self._prefix + message.body
        if (entry := self._lru.holder_for(key, hit.entry_key, ticket)) is not None:
            body = None if call.body is message.body else call.body
            cached = CachedReply(entry, reply, self._observers.counts(call), hit.saved, body)
            self._lru.put_reply(key, cached, reply.size_beyond(entry.body) + len(body or b""))
