"""DynamoDB's JSON protocol: the head names the operation, and the body is the call."""

from typing import get_args

from daxpy.aws.sigv4 import split_credential
from daxpy.cache.answers import Answer, CacheOutcome
from daxpy.cache.reasons import CURES, Reason
from daxpy.calls import AMZ_JSON, Call, Caller, Route
from daxpy.http.errors import response_for
from daxpy.http.messages import Handler, Head, HttpRequest, RelayedResponse, Response
from daxpy.service import Service

_Headers = dict[tuple[CacheOutcome, Reason | None], tuple[tuple[str, str], ...]]
_CACHE_HEADERS: _Headers = {
    (outcome, reason): (("x-daxpy-cache", outcome), ("x-daxpy-reason", reason))
    for outcome in get_args(CacheOutcome)
    for reason in CURES
} | {("hit", None): (("x-daxpy-cache", "hit"),)}
_NO_HEADERS: _Headers = {("bypass", None): (), ("bypass", "error"): ()}


def call_handler(service: Service, head: Head, caller: Caller | None = None) -> Handler:
    """The handler for calls with this head. With no caller, anyone may do anything."""
    prefix, _, operation = head.target.partition(".")
    scope = split_credential(head.credential)
    route = service.route(prefix, operation, scope.region if scope else "", head.host)
    return service.handler(route, caller, _JsonCodec(_headers_of(head), head.gzip))


def refusal(head: Head, error: Exception) -> Response:
    """The reply to a call with this head that is turned away before it reaches the service."""
    return response_for(error, _headers_of(head)["bypass", "error"])


def _headers_of(head: Head) -> _Headers:
    """By the cache's outcome and its reason. Only replies to reads say what the cache did."""
    return _CACHE_HEADERS if head.traits.reads_items else _NO_HEADERS


class _JsonCodec:
    def __init__(self, headers: _Headers, gzip: bool) -> None:
        self.name = "gzip" if gzip else "json"
        self._headers = headers
        self._gzip = gzip

    def call(self, route: Route, message: HttpRequest) -> Call:
        return Call(route, message.body, message.header)

    def reply(self, call: Call, answer: Answer) -> Response:
        headers = self._headers[answer.outcome, answer.reason]
        reply = Response(answer.body, 200, AMZ_JSON, headers, self._gzip)
        return RelayedResponse(reply, call.reply_headers) if call.reply_headers else reply

    def refusal(self, call: Call, error: Exception) -> Response:
        reply = response_for(error, self._headers["bypass", "error"])
        return RelayedResponse(reply, call.reply_headers) if call.reply_headers else reply
