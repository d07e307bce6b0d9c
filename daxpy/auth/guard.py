"""Authenticates every request before its handler runs."""

import base64
from collections.abc import Callable
from hashlib import sha256
from hmac import compare_digest
from itertools import count
from typing import TYPE_CHECKING

from daxpy.auth.errors import (
    ExpiredTokenException,
    MissingAuthenticationTokenException,
    UnrecognizedClientException,
)
from daxpy.auth.own_keys import OwnKey
from daxpy.auth.permits import Permits
from daxpy.auth.principals import Principal, key_principal
from daxpy.auth.resources import Resources
from daxpy.auth.settings import AuthSettings, KeySettings
from daxpy.auth.signatures import TOKEN_HEADER, Verifier, check_scope, credential_of
from daxpy.calls import Caller
from daxpy.http.endpoint import call_handler, refusal
from daxpy.http.messages import Handler, Head, HttpRequest, Response, Router
from daxpy.service import Service
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.pending import Later
from daxstore.protocol.requests.base import SCALING_SERVICE

if TYPE_CHECKING:
    from daxpy.auth.sessions import Sessions

_CHALLENGE = Response(
    b"Sign in with the id and secret of an admin key.\n",
    401,
    "text/plain",
    [("WWW-Authenticate", 'Basic realm="daxpy", charset="UTF-8"')],
)
_NOT_ADMIN = Response(b"That key is not an admin key.\n", 403, "text/plain")
_WAYS_OUT = (
    " This daxpy sidecar accepts only requests that are signed with its own AWS credentials."
    " If the application has others, give it a key in daxpy's auth.keys,"
    " or start daxpy with --allow-anonymous."
)

_numbers = count()


class Guard:
    """`clock` gives wall time, which signatures and sessions are dated in.

    Whoever signs with one of `own_keys` may do anything.
    """

    def __init__(
        self,
        settings: AuthSettings,
        own_keys: tuple[OwnKey, ...],
        session_secret: str,
        service: Service,
        resources: Resources,
        has_tls: bool,
        clock: Callable[[], float],
    ) -> None:
        self.clock = clock
        self._service = service
        self._has_tls = has_tls
        self._keys = {key.id: key for key in settings.keys}
        self._own_keys = {key.id: key for key in own_keys}
        self._number = next(_numbers)
        self.resources = resources
        self.account = resources.account
        self.sessions: Sessions | None = None
        if settings.roles:
            from daxpy.auth import sessions  # here, because PyJWT is slow to import

            self.sessions = sessions.Sessions(settings, self.account, session_secret)

    def calls(self, head: Head) -> Handler:
        """The handler of DynamoDB calls with this head."""
        is_scaling = head.target.startswith(f"{SCALING_SERVICE}.")
        service = "application-autoscaling" if is_scaling else "dynamodb"
        authenticate = self._authenticator(head, service)
        handler: Handler | None = None

        def enter(request: HttpRequest) -> Later[Response]:
            nonlocal handler
            try:
                principal = authenticate(request)
                if handler is None:  # an access key always stands for the same principal
                    handler = call_handler(self._service, head, self.caller(head, principal))
            except DynamoError as error:
                return refusal(head, error)
            return handler(request)

        return enter

    def identify(self, head: Head, request: HttpRequest, service: str | None) -> Principal:
        """Who signed a request for `service`, or with None for any. Raises `DynamoError`."""
        return self._authenticator(head, service)(request)

    def admin(self, head: Head, route: Router) -> Handler:
        """The handler of console, metrics and admin calls. Browsers and Prometheus cannot sign, so
        HTTP Basic is accepted too. `route` is called only for an authorised caller."""

        def answer(key: KeySettings | None, request: HttpRequest) -> Later[Response]:
            is_scrape = head.method == "GET" and head.bare_path == "/metrics"
            if key is None or not (key.permissions is None or (key.metrics and is_scrape)):
                return _NOT_ADMIN
            return route(head)(request)

        def by_password(request: HttpRequest) -> Later[Response]:
            key = self._key_of_password(request.header(b"authorization"))
            return _CHALLENGE if key is None else answer(key, request)

        def by_signature(request: HttpRequest) -> Later[Response]:
            try:
                self.identify(head, request, None)
            except DynamoError as error:
                return Response(error.body(), 403)
            return answer(self._keys.get(credential_of(head).key), request)

        return by_signature if head.credential else by_password

    def _authenticator(self, head: Head, service: str | None) -> Callable[[HttpRequest], Principal]:
        if self._own_keys and not head.credential:
            raise MissingAuthenticationTokenException(f".{_WAYS_OUT}")
        credential = credential_of(head)
        key = self._keys.get(credential.key)
        own = self._own_keys.get(credential.key)
        if self._own_keys and own is None:
            raise UnrecognizedClientException(_WAYS_OUT)
        check_scope(credential, service)
        if own is not None:
            principal = key_principal(own.id, None, self.account)
            return Verifier(head, own.secret, own.token, principal, self.clock).verify
        if key is not None and key.secret_text:
            principal = key_principal(key.id, key.permissions, self.account)
            return Verifier(head, key.secret_text, None, principal, self.clock).verify
        if self.sessions is None:
            raise UnrecognizedClientException
        return _SessionAuthenticator(head, self.sessions, self.clock).authenticate

    def caller(self, head: Head, principal: Principal) -> Caller:
        credential = credential_of(head)
        region = self._service.origin.region(credential.region)
        caller = self._caller(credential.key, principal, region)
        return self._service.adopt(caller, principal.token, region)

    def forwarded_caller(self, key: str, token: bytes, region: str) -> Caller:
        """The caller whose signature a worker checked. Raises `DynamoError` if its key is gone."""
        if token and self.sessions is not None:
            return self._caller(key, self.sessions.open(key, token), region)
        if key not in self._keys:
            raise UnrecognizedClientException
        principal = key_principal(key, self._keys[key].permissions, self.account)
        return self._caller(key, principal, region)

    def _caller(self, key: str, principal: Principal, region: str) -> Caller:
        permits = Permits(principal, self.resources, region, self._has_tls)
        return Caller(key, permits.permit, permits.permit_table, self._number)

    def _key_of_password(self, authorization: bytes) -> KeySettings | None:
        scheme, _, encoded = authorization.partition(b" ")
        try:
            name, _, password = base64.b64decode(encoded).partition(b":")
        except ValueError:
            return None
        key = self._keys.get(name.decode("latin-1")) if scheme.lower() == b"basic" else None
        secret = (key and key.secret_text) or ""
        # Digests are compared, so that timing does not reveal the secret's length.
        matches = compare_digest(sha256(password).digest(), sha256(secret.encode()).digest())
        return key if matches else None


class _SessionAuthenticator:
    """A temporary key belongs to one session, so its token is decoded only once."""

    def __init__(self, head: Head, sessions: "Sessions", clock: Callable[[], float]) -> None:
        self._head = head
        self._key = credential_of(head).key
        self._sessions = sessions
        self._clock = clock
        self._opened: tuple[bytes, Verifier] | None = None

    def authenticate(self, request: HttpRequest) -> Principal:
        token = request.header(TOKEN_HEADER)
        if self._opened is None or self._opened[0] != token:
            principal = self._sessions.open(self._key, token)
            secret, text = self._sessions.secret(self._key), token.decode("latin-1")
            self._opened = token, Verifier(self._head, secret, text, principal, self._clock)
        principal = self._opened[1].verify(request)
        if self._clock() >= principal.expires:
            raise ExpiredTokenException
        return principal
