"""Calls to the remote endpoint. Each is sent once: whether to try again is the client's choice."""

import secrets
from contextlib import suppress
from functools import cached_property
from typing import TypeVar
from zlib import crc32

import msgspec
import trio
from botocore.exceptions import BotoCoreError

from daxpy.aws.addresses import SEARCH, find_region, is_aws, is_own_address, locate
from daxpy.aws.availability import REJECTED_CREDENTIALS, Availability
from daxpy.aws.pool import (
    ConnectTimeout,
    HttpReply,
    NotSent,
    OutcomeUnknown,
    Pool,
    PoolFull,
    PoolLimits,
    ReplyTimeout,
    RequestFailed,
)
from daxpy.aws.session import ProxySession, proxy_for, tls_context
from daxpy.aws.settings import UpstreamError, UpstreamSettings
from daxpy.aws.signer import Signer
from daxpy.aws.tracing import maybe_tracing
from daxpy.calls import Call
from daxpy.figures.health import HealthBoard
from daxstore.protocol.model.errors import DynamoError, InternalServerError, ServiceUnavailable
from daxstore.protocol.model.throttling import THROTTLING_CODES
from daxstore.protocol.requests.base import STREAMS, TABLES

T = TypeVar("T")

# The proxy's own calls time out early: they are small, and a client's call may be waiting on one.
_OWN_CALL_TIMEOUT = 5
_TRIAL_TIMEOUT = 0.5  # for a call that is let through to a hung upstream
_THROTTLES = THROTTLING_CODES | {"LimitExceededException"}  # how the Streams API throttles
_REQUEST_ID = "x-amzn-requestid"
_RELAYED = (_REQUEST_ID, "x-amz-retry-after", "retry-after")
_PROBES = "probes"
_HUNG = "The upstream has stopped answering, so the request was not sent"


class Refused(DynamoError):
    """The upstream's own error, which goes to the client as it came."""

    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"The upstream answered with status {status}")
        self.status = status
        self._body = body

    @cached_property
    def code(self) -> str:
        with suppress(msgspec.DecodeError, ValueError, LookupError, TypeError, RecursionError):
            return str(msgspec.json.decode(self._body)["__type"]).rpartition("#")[2]
        return f"HTTP {self.status}"

    @property
    def is_dynamodbs(self) -> bool:
        """False for the error page of a gateway, an HTTP proxy or some other web server."""
        return self.code != f"HTTP {self.status}"

    def body(self) -> bytes:
        return self._body


class TimedOut(InternalServerError):
    """The call was sent, and its reply did not come in time."""

    code = "InternalServerError"


def is_throttle(error: DynamoError) -> bool:
    return error.status == 429 or error.code in _THROTTLES


def is_denial(error: DynamoError) -> bool:
    """Whether the upstream refuses this proxy, for its permissions or its credentials."""
    return error.code == "AccessDeniedException" or error.code in REJECTED_CREDENTIALS


def is_transient(error: DynamoError) -> bool:
    """Whether the same call may well succeed in a moment."""
    return error.status >= 500 or is_throttle(error)


def unreadable(operation: str) -> DynamoError:
    return InternalServerError(f"The upstream's reply to {operation} cannot be read")


class Upstream(trio.abc.AsyncResource):
    """The constructor blocks, and raises `UpstreamError` if the settings cannot work."""

    def __init__(
        self, settings: UpstreamSettings, own_url: str, board: HealthBoard | None = None
    ) -> None:
        self.availability = Availability(board or HealthBoard(logs=False))
        try:
            session = ProxySession(own_url)
            region = find_region(settings, session)
            self.signer = Signer(session, region, is_aws(settings), self.availability.note_renewal)
            self.addresses = addresses = locate(settings, session, self.signer.account)
            tls = tls_context(settings, session)
        except BotoCoreError as error:
            raise UpstreamError(f"cannot read the AWS configuration: {error}") from None
        for url in {addresses.tables, addresses.streams}:
            if is_own_address(url, own_url):
                raise UpstreamError(
                    f"the upstream {url} is this proxy itself: calls would go in a loop"
                )
        limits = PoolLimits(
            connections=settings.connections,
            queue=settings.queue,
            connect_timeout=settings.connect_timeout,
            reply_timeout=settings.timeout,
            greatest_age=settings.connection_age,
        )
        # Streams and probes have their own pools even on one host, so load cannot starve them.
        urls = {TABLES: addresses.tables, _PROBES: addresses.tables}
        urls |= {STREAMS: addresses.streams, SEARCH: addresses.search}
        try:
            self._pools = {use: Pool(url, limits, tls, proxy_for(url)) for use, url in urls.items()}
        except ValueError:  # its message may quote a password
            raise UpstreamError(
                "HTTPS_PROXY and HTTP_PROXY must be of the form http://[user:password@]host[:port]"
            ) from None
        self._most_late_probes = settings.connections // 2
        self._tracing = maybe_tracing()

    async def send(
        self, service: str, operation: str, body: bytes, call: Call | None = None
    ) -> bytes:
        """The body of a successful reply. Every failure is a `DynamoError`.

        If it is sent for a caller's `call`, the trace headers and the request id pass through.
        """
        use = SEARCH if operation == SEARCH else service
        headers = call.relayed_headers() if call else {}
        if self._tracing is None or call is None:
            return await self._send(use, f"{service}.{operation}", body, headers, call)
        with self._tracing.span(operation, call, headers):
            return await self._send(use, f"{service}.{operation}", body, headers, call)

    async def call(self, service: str, operation: str, /, **members: object) -> bytes:
        """Make a call of the proxy's own."""
        body = msgspec.json.encode(members)
        with trio.move_on_after(_OWN_CALL_TIMEOUT):
            return await self._send(service, f"{service}.{operation}", body, {}, None)
        raise ServiceUnavailable(f"The upstream did not answer {operation} in time")

    async def probe(self, operation: str, /, **members: object) -> None:
        """Make a call whose only purpose is to bring `availability` up to date."""
        body = msgspec.json.encode(members)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._time_probe, nursery.cancel_scope)
            with suppress(DynamoError):
                await self._send(_PROBES, f"{TABLES}.{operation}", body, {}, None)
            nursery.cancel_scope.cancel()

    async def aclose(self) -> None:
        with trio.CancelScope(shield=True):
            for pool in self._pools.values():
                await pool.aclose()
            if self._tracing is not None:
                await trio.to_thread.run_sync(self._tracing.close)

    async def _time_probe(self, probe: trio.CancelScope) -> None:
        """Count a late probe as a time-out, but cancel it only if too many are waiting.

        If its reply comes after all, that shows the upstream to be slow and not hung.
        """
        sent = trio.current_time()
        await trio.sleep(_OWN_CALL_TIMEOUT)
        self.availability.note_timeout(sent)
        if self._pools[_PROBES].statistics().busy > self._most_late_probes:
            probe.cancel()

    async def _send(
        self, use: str, target: str, body: bytes, headers: dict[bytes, bytes], call: Call | None
    ) -> bytes:
        if call is not None:
            call.reply_headers = ()
        is_trial = use == TABLES and self.availability.hung_since is not None
        if is_trial and not self.availability.admits_trial():
            raise ServiceUnavailable(_HUNG)
        pool, sent = self._pools[use], trio.current_time()
        head = self.signer.head(pool, target, body)
        for header in headers.items():
            head += b"\r\n%b: %b" % header
        try:
            reply = await (_send_trial(pool, head, body) if is_trial else pool.send(head, body))
        except RequestFailed as error:
            if use in (TABLES, _PROBES):
                self._note_failure(error, sent, is_probe=use == _PROBES)
            if isinstance(error, NotSent):
                raise ServiceUnavailable(str(error)) from None
            kind = TimedOut if isinstance(error, ReplyTimeout) else InternalServerError
            raise kind(f"{error}. The request may have taken effect") from None
        refusal = None if reply.status == 200 else Refused(reply.status, reply.body)
        if use in (TABLES, _PROBES):
            self._note_reply(refusal, is_probe=use == _PROBES)
        if call is not None:
            call.reply_headers = _relayed(reply)
        # The proxy checksums what it sends, so it must not pass on what was damaged on the way.
        checksum = reply.headers.get("x-amz-crc32")
        if checksum is not None and checksum != str(crc32(reply.body)):
            raise InternalServerError("The upstream's reply does not match its checksum")
        if refusal is not None:
            raise refusal
        return reply.body

    def _note_failure(self, error: RequestFailed, sent: float, is_probe: bool) -> None:
        if isinstance(error, ConnectTimeout | ReplyTimeout):
            self.availability.note_timeout(sent)
        elif isinstance(error, OutcomeUnknown):
            self.availability.note_failure(str(error), is_probe)
        elif not isinstance(error, PoolFull):
            self.availability.note_unreachable(str(error))

    def _note_reply(self, refusal: Refused | None, is_probe: bool) -> None:
        if refusal is not None and (refusal.status >= 500 or not refusal.is_dynamodbs):
            self.availability.note_failure(f"it answers with status {refusal.status}", is_probe)
            return
        if self.availability.hung_since is not None:  # free the connections that the hang took
            self._pools[TABLES].abandon(before=self.availability.hung_since)
        self.availability.note_reply(None if refusal is None else refusal.code)


async def _send_trial(pool: Pool, head: bytes, body: bytes) -> HttpReply:
    """Send a call to a hung upstream, with a short time-out.

    With the usual one, a caller that makes one call at a time would wait it out on every call.
    """
    with trio.move_on_after(_TRIAL_TIMEOUT):
        return await pool.send(head, body)
    raise ReplyTimeout(f"{pool.host} has stopped answering")


def decoded(operation: str, reply: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(reply, type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise unreadable(operation) from None


def _relayed(reply: HttpReply) -> tuple[tuple[str, str], ...]:
    """The reply's headers that go to the caller. If there are any, a request id comes first."""
    found = {name: reply.headers.get(name, "") for name in _RELAYED}
    kept = {name: value for name, value in found.items() if value and value.isprintable()}
    if kept and _REQUEST_ID not in kept:
        kept = {_REQUEST_ID: secrets.token_hex(16)} | kept
    return tuple(kept.items())
