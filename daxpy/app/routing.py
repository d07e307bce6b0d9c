"""Decides which part answers an HTTP request: a probe, the console, an admin page or a call."""

from collections.abc import Callable
from functools import partial

import trio

from daxpy.admin.console.access import ConsoleAccess
from daxpy.admin.routes import Admin
from daxpy.auth.gate import Gate
from daxpy.auth.queries import is_query
from daxpy.auth.sts import Sts
from daxpy.aws.sigv4 import split_credential
from daxpy.http.browsers import refuse_web_pages
from daxpy.http.cors import shared_with_page
from daxpy.http.endpoint import call_handler, refusal
from daxpy.http.messages import Handler, Head
from daxpy.service import Service
from daxpy.settings import Settings
from daxstore.protocol.model.errors import DynamoError


class Routing:
    """`gate` is None if anyone may call. `service_of` finds the database of an access key."""

    def __init__(
        self,
        settings: Settings,
        gate: Gate | None,
        service_of: Callable[[str], Service],
        admin: Admin,
        nursery: trio.Nursery,
    ) -> None:
        self._server = settings.server
        self._has_keys = settings.auth.enabled
        self._gate = gate
        self._service_of = service_of
        self._admin = admin
        self._open_sts = Sts(None, (), nursery)
        self._console = ConsoleAccess(
            settings.server,
            settings.auth.enabled,
            settings.console_writes,
            calls=self._route_call,
            admin=self.route_admin,
            identify=None if gate is None else gate.identify,
        )

    def route(self, head: Head) -> Handler:
        """The handler for every request with this head. A refusal is a handler too."""
        try:
            return self._route(head)
        except DynamoError as error:
            response = refusal(head, error)
            return lambda _: response

    def _route(self, head: Head) -> Handler:
        if (probe := self._admin.probe(head)) is not None:
            return probe
        server = self._server
        is_call = (head.method == "POST" and bool(head.target)) or is_query(head)
        if head.origin in server.cors_origins and (is_call or head.method == "OPTIONS"):
            return shared_with_page(self._route_call, head)
        if (console := self._console.route(head)) is not None:
            return console
        # DNS rebinding: such a page sends no `Origin`, but a guard stops it, since it has no key.
        if not self._has_keys or head.origin:
            refuse_web_pages(head, server)
        return self._route_call(head) if is_call else self.route_admin(head)

    def route_admin(self, head: Head) -> Handler:
        if self._gate is None:
            return self._admin.handler(head)
        return self._gate.admin(head, self._admin.handler)

    def _route_call(self, head: Head) -> Handler:
        if self._gate is not None:
            return self._gate.calls(head)
        if not head.target:
            return partial(self._open_sts.answer, head)
        scope = split_credential(head.credential)
        return call_handler(self._service_of(scope.key if scope else ""), head)
