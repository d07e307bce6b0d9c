"""The owner's answers to what workers forward."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import msgspec
import trio
from msgspec.structs import replace

from daxpy.admin import console
from daxpy.app import Proxy
from daxpy.cache.answers import Answer
from daxpy.calls import Call, Caller, Route
from daxpy.head_templates import find_values
from daxpy.http.messages import Handler, Head, HttpRequest, Layout, Response, Router
from daxpy.net.errors import HangUp
from daxpy.origin.forwarding import error_fields
from daxpy.service import Answerer
from daxpy.workers import messages
from daxpy.workers.commits import Announcer
from daxpy.workers.messages import CallOutcome, ForwardedCaller
from daxpy.workers.tickets import LentSchema, terms_of
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.operations import request_type
from daxstore.protocol.pending import Later, Pending, spawn, then
from daxstore.protocol.requests.names import table_name
from daxstore.protocol.requests.shapes import LARGE_BODY

_MAX_ANSWERERS = 1024  # one for each route and caller, which clients choose
_PAGES_OF_FIGURES = ("/metrics", console.STATE)


class Answering:
    """`refresh_figures` fetches the workers' latest figures."""

    def __init__(
        self,
        proxy: Proxy,
        announcer: Announcer,
        nursery: trio.Nursery,
        refresh_figures: Callable[[], Awaitable[None]],
    ) -> None:
        self._proxy = proxy
        self._announcer = announcer
        self._nursery = nursery
        self._refresh_figures = refresh_figures
        self._answerer = lru_cache(_MAX_ANSWERERS)(self._make_answerer)
        self._handlers: dict[type, Callable[[Any], Later[object]]] = {
            messages.Send: self._send,
            messages.Submit: self._submit,
            messages.AnswerCall: self._answer_call,
            messages.OpenCachedTable: self._open_table,
            messages.PermitTable: self._permit_table,
            messages.FetchOwnKey: self._fetch_own_key,
            messages.AnswerHttp: self._answer_http,
            messages.NoteHit: self._note_hit,
            messages.NoteUse: self._note_use,
        }

    def handle(self, message: messages.ToOwner) -> Later[object]:
        return self._handlers[type(message)](message)

    def with_latest_figures(self, route: Router, head: Head) -> Handler:
        handler = route(head)
        if head.bare_path not in _PAGES_OF_FIGURES:
            return handler
        return lambda request: spawn(self._nursery, self._refresh_figures).then(
            lambda _: handler(request)
        )

    def _send(self, message: messages.Send) -> Later[bytes]:
        service = self._proxy.service_of(message.database)
        call = Call(self._resolved(message.route), message.body)
        if len(call.body) <= LARGE_BODY:
            return service.origin.send(call)
        return then(service.run_sliced(call.parse_in_slices()), lambda _: service.origin.send(call))

    def _submit(self, message: messages.Submit) -> Later[bytes]:
        assert self._proxy.store is not None
        request = msgspec.msgpack.decode(message.request, type=request_type(message.operation))
        return self._proxy.store.submit(request, message.region, message.request)

    def _answer_call(self, message: messages.AnswerCall) -> Later[CallOutcome]:
        route, answer_call = self._answerer(
            message.database, message.route, message.caller, self._proxy.guard
        )
        call = Call(route, message.body, message.headers.get)
        try:
            answer = answer_call(call)
        except Exception as error:
            return self._refused(call, error)
        if isinstance(answer, Pending):
            return answer.then(partial(_answered, call), partial(self._refused, call))
        return _answered(call, answer)

    def _make_answerer(
        self, database: str, route: Route, forwarded: ForwardedCaller | None, guard: object
    ) -> tuple[Route, Answerer]:
        """`guard` is part of the memo's key, because a reload replaces it."""
        route = self._resolved(route)
        caller = self._caller(forwarded, route.region) if forwarded else None
        return route, self._proxy.service_of(database).answerer(route, caller)

    def _refused(self, call: Call, error: Exception) -> CallOutcome:
        if isinstance(error, HangUp):
            return CallOutcome(None)
        table = table_name(call.table())
        known = table if self._proxy.call_statistics.exists(table) else ""
        return CallOutcome(error_fields(error), None, call.reply_headers, known)

    def _open_table(self, message: messages.OpenCachedTable) -> Later[list[LentSchema]]:
        service = self._proxy.service_of(message.database)
        region = service.origin.region(message.region)
        table = service.tables.find(region, message.table)
        opened = table or service.origin.open_table(region, message.table)
        return then(opened, lambda table: [LentSchema.of(table)] if table else [])

    def _permit_table(self, message: messages.PermitTable) -> Later[None]:
        caller = self._caller(message.caller, self._proxy.origin.region(message.region))
        return caller.permit_table(message.table, message.indexes)

    def _fetch_own_key(self, message: messages.FetchOwnKey) -> Pending[object]:
        assert self._proxy.own_keys is not None
        return spawn(self._nursery, self._proxy.own_keys.fetch, message.afresh)

    def _answer_http(self, message: messages.AnswerHttp) -> Later[object]:
        def render(response: Response) -> object:
            self._announcer.set_intercepting(self._proxy.service.interceptor is not None)
            return response.status, response.opening, response.body

        layout = Layout(find_values(message.raw_head))
        request = HttpRequest(message.body, message.sent_body, message.raw_head, layout)
        return then(self.with_latest_figures(self._proxy.route, message.head)(request), render)

    def _note_hit(self, message: messages.NoteHit) -> None:
        for observer in self._proxy.service.observers.of_hits:
            observer(Call(self._resolved(message.route), message.body))

    def _note_use(self, message: messages.NoteUse) -> None:
        service = self._proxy.service
        with suppress(DynamoError):
            call = Call(self._resolved(message.route), message.body)
            service.observers.hot_keys.note(
                call, message.weight, service.clock(), message.throttled
            )

    def _caller(self, forwarded: ForwardedCaller, region: str) -> Caller:
        assert self._proxy.guard is not None
        return self._proxy.guard.forwarded_caller(forwarded.key, forwarded.token, region)

    def _resolved(self, route: Route) -> Route:
        """A worker that has no store passes on the region that the call was signed for."""
        region = self._proxy.origin.region(route.region)
        return route if region == route.region else replace(route, region=region)


def _answered(call: Call, answer: Answer) -> CallOutcome:
    if answer.ticket is None:
        return CallOutcome(answer, None, call.reply_headers)
    return CallOutcome(replace(answer, ticket=None), terms_of(answer.ticket), call.reply_headers)
