"""Sends each request through the guard that is in force, as keys and credentials change."""

import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING

import trio

from daxpy.auth.own_keys import OwnKeys
from daxpy.auth.settings import AuthSettings
from daxpy.auth.sts import Sts
from daxpy.aws.sigv4 import split_credential
from daxpy.http.endpoint import refusal
from daxpy.http.messages import Handler, Head, HttpRequest, Response, Router
from daxpy.service import Service
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.pending import Later, Pending

if TYPE_CHECKING:
    from daxpy.auth.guard import Guard
    from daxpy.auth.resources import Resources


class Gate:
    """A guard never changes: it is replaced, and the handlers that it made are made again.

    `own_keys` is given if there are no keys or roles. Calls must then be signed with one of them,
    and the admin pages are open. `clock` gives wall time. Raises `SettingsError`.
    """

    guard: "Guard"

    def __init__(
        self,
        settings: AuthSettings,
        own_keys: OwnKeys | None,
        service: Service,
        resources: "Resources",
        has_tls: bool,
        nursery: trio.Nursery,
        clock: Callable[[], float],
    ) -> None:
        self._own_keys = own_keys
        self._service = service
        self._resources = resources
        self._has_tls = has_tls
        self._nursery = nursery
        self._clock = clock
        self._session_secret = secrets.token_hex(32)
        self.reload(settings)
        if own_keys is not None:
            own_keys.on_change = lambda: self.reload(self._settings)

    def reload(self, settings: AuthSettings) -> None:
        """Raises `SettingsError`, and then nothing has changed. Sessions outlive a reload."""
        from daxpy.auth.guard import Guard

        own_keys = () if self._own_keys is None else self._own_keys.keys
        secret = settings.session_secret_text or self._session_secret
        resources = self._resources.under(settings)
        guard = Guard(
            settings, own_keys, secret, self._service, resources, self._has_tls, self._clock
        )
        self._sts = Sts(guard if settings.enabled else None, settings.roles, self._nursery)
        self.guard, self._settings, self._session_secret = guard, settings, secret

    def calls(self, head: Head) -> Handler:
        """The handler of DynamoDB and STS calls with this head."""
        if not head.target:
            return lambda request: self._sts.answer(head, request)
        guard: Guard | None = None
        handler: Handler

        def enter(request: HttpRequest, may_wait: bool = True) -> Later[Response]:
            nonlocal guard, handler
            if guard is not self.guard:
                try:
                    guard, handler = self.guard, self.guard.calls(head)
                except DynamoError as error:
                    if may_wait and (search := self.search_for_signer(head)) is not None:
                        return search.then(lambda _: enter(request, may_wait=False))
                    return refusal(head, error)
            return handler(request)

        return enter

    def identify(self, head: Head, request: HttpRequest) -> None:
        """Raises `DynamoError` unless the request is signed as calls must be, for any service."""
        self.guard.identify(head, request, None)

    def search_for_signer(self, head: Head) -> Pending[None] | None:
        """Look for the caller's key, since it may have renewed its credentials before we did."""
        credential = split_credential(head.credential)
        if self._own_keys is None or credential is None:
            return None
        return self._own_keys.search_for(credential.key)

    def admin(self, head: Head, route: Router) -> Handler:
        """The handler of admin requests. If there are keys, one is checked before `route`."""
        if self._own_keys is not None:
            return route(head)
        return lambda request: self.guard.admin(head, route)(request)
