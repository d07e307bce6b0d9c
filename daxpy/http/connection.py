"""The server's side of HTTP/1.1: keep-alive, routing, and the headers that every reply has."""

from __future__ import annotations

import base64
import os
import time
from functools import lru_cache
from wsgiref.handlers import format_date_time

from daxpy.head_templates import Templates
from daxpy.http.errors import response_for
from daxpy.http.heads import Envelope
from daxpy.http.messages import Handler, Head, HttpRequest, Layout, Response, Router
from daxpy.http.reader import RequestReader
from daxpy.net.connection import ALLOWANCE, INPUT, LINGER, Connection, Need, SharedState, Transport
from daxstore.protocol.model.errors import DynamoError

# A Head is a few hundred bytes, and at worst as large as the limit on heads.
_MAX_ROUTES = 1024
# A request id has DynamoDB's 52 characters: 40 random ones, then a serial number of 12 digits.
_RANDOM_BYTES = 25
_FIRST_SERIAL = 10**11

# A refused request may have no envelope of its own. This one sends the body, and then lingers.
_REFUSED = Envelope(
    Head(),
    Layout({}),
    window=None,
    has_plain_body=True,
    keep_alive=True,
    omit_body=False,
    is_http_1_0=False,
)


def _only_reads(head: Head) -> bool:
    return head.method == "GET" or head.traits.changes == "nothing"


class HttpProtocol:
    """HTTP for one SocketServer. It holds what that server's HTTP connections share."""

    def __init__(self, router: Router) -> None:
        self.route = lru_cache(_MAX_ROUTES)(router)
        self.templates: Templates[Envelope] = Templates()
        self.second = -1  # The server's tick at which `date_and_id` was rendered.
        self.date_and_id = b""

    def recognises(self, first_bytes: bytes) -> bool:
        return first_bytes[:1].isupper()

    def connect(self, shared: SharedState, transport: Transport) -> HttpConnection:
        return HttpConnection(self, shared, transport)

    def renew_date_and_id(self, second: int) -> None:
        """Render the Date header, and the request id's header up to the serial number."""
        self.second = second
        self.date_and_id = b"Date: %b\r\nx-amzn-requestid: %b" % (
            format_date_time(time.time()).encode(),
            base64.b32encode(os.urandom(_RANDOM_BYTES)),
        )


class HttpConnection(Connection[Response]):
    __slots__ = ("_protocol", "_reader", "_request")

    def __init__(self, protocol: HttpProtocol, shared: SharedState, transport: Transport) -> None:
        super().__init__(shared, transport)
        self._protocol = protocol
        self._reader = RequestReader(shared.limits, protocol.templates)
        self._request: HttpRequest | None = None  # It is kept while it may have to be repeated.

    def receive(self, data: bytes) -> bytes:
        if self.need is LINGER:
            self._count_progress(len(data))
            return b""
        reader = self._reader
        try:
            request = self._request or reader.read(data)
            if request is None:
                self._await_rest(len(data), reader.missing)
                if reader.parser is None:
                    return b""
                if reader.parser.needs_turn and self.need is INPUT:
                    self.need = Need.TURN
                return reader.parser.interim_reply()
            if len(request.body) > ALLOWANCE or self._received:
                self._admit(len(request.body))
        except DynamoError as error:
            return self.refuse(error)
        try:
            answer = (reader.envelope.handler or self._route())(request)
        except Exception as error:
            answer = response_for(error)
        if not isinstance(answer, Response):
            self._request = request
            return self._await_answer(answer)
        if (size := len(answer.body)) <= ALLOWANCE or self._shared.budget.has_room(size):
            self._request = None
            return self._reply(answer)
        self._request = request
        return self._offer(answer)

    @property
    def _buffered(self) -> int:
        return self._reader.buffered

    def _drop_input(self) -> None:
        self._request = None
        self._reader = RequestReader(self._shared.limits, self._protocol.templates)

    def _route(self) -> Handler:
        envelope = self._reader.envelope
        handler = envelope.handler = self._protocol.route(envelope.head)
        return handler

    def _offer(self, answer: Response) -> bytes:
        size = len(answer.body)
        try:
            if size > ALLOWANCE and self._holds_back(size, _only_reads(self._reader.envelope.head)):
                return b""
        except DynamoError as error:
            answer = response_for(error)
        self._request = None
        return self._reply(answer)

    def _reply(self, answer: Response) -> bytes:
        reader = self._reader
        envelope = reader.envelope
        if self._charged or reader.surplus:
            self._release()
        shared, protocol = self._shared, self._protocol
        opening = answer.opening
        if envelope.keep_alive and not shared.draining and self.need is not LINGER:
            self.need = Need.TURN if reader.surplus else INPUT
            if envelope.is_http_1_0:
                opening += b"Connection: keep-alive\r\n"
        else:
            # Only a client that itself asked to close can be trusted to have sent nothing more.
            self.need = LINGER if envelope.keep_alive or reader.surplus else Need.CLOSE
            opening += b"Connection: close\r\n"
        self._since = second = shared.seconds
        if second != protocol.second:
            protocol.renew_date_and_id(second)
        shared.replies = count = shared.replies + 1
        body = b"" if envelope.omit_body else answer.body
        if answer.has_request_id:
            date = protocol.date_and_id.partition(b"\r")[0]
            return b"".join((opening, answer.checks, date, b"\r\n\r\n", body))
        serial = b"%d\r\n\r\n" % (_FIRST_SERIAL + count)
        return b"".join((opening, answer.checks, protocol.date_and_id, serial, body))

    def _error_answer(self, error: Exception) -> Response:
        return response_for(error)

    def _last_reply(self, error: DynamoError) -> bytes:
        self._reader.envelope = _REFUSED
        return self._reply(response_for(error))
