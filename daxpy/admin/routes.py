"""Everything on the port that is not a DynamoDB call, and the listener of `admin.listen`."""

import ssl
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlsplit

import trio

from daxpy.admin.console import HOT_KEYS, STATE
from daxpy.admin.console.files import find_file
from daxpy.admin.console.state import ConsoleState
from daxpy.admin.controls import Controls
from daxpy.admin.figures import Figures
from daxpy.admin.replies import Refusal, page, text
from daxpy.admin.settings import AdminSettings
from daxpy.aws.hosts import UPSTREAM_HEADER, is_aws_host
from daxpy.aws.settings import AWS
from daxpy.http.browsers import refuse_web_pages
from daxpy.http.connection import HttpProtocol
from daxpy.http.messages import Handler, Head, HttpRequest, Response, Router
from daxpy.http.settings import ServerSettings
from daxpy.net.listening import listen, url_of
from daxpy.net.server import Limits, SocketServer
from daxpy.service import NOT_SERVED
from daxstore.protocol.pending import Later, Pending, then
from daxstore.protocol.slices import Sliced, Slicer

_NO_PAGE = "There is no such page: try /console, /metrics, /healthz or /readyz"
_JSON = "application/json"
_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"
_HEALTHY = text("healthy")
_HEALTHY_AT_AWS = Response(b"healthy\n", 200, "text/plain", [(UPSTREAM_HEADER, AWS)])
_READY = text("ready")
_DRAINING = text("not ready: shutting down", 503)

# The second listener has a few probes and scrapers for clients, and they send no bodies.
_LISTENER_LIMITS = Limits(connections=64, body_size=1024)

_Renderer = Callable[[], Sliced[bytes]]


def _is_aws(upstream: str) -> bool:
    return upstream == AWS or is_aws_host(urlsplit(upstream).hostname or "")


class Admin:
    """Serves the probes, the metrics, the console and the admin calls, while `run` is running."""

    def __init__(
        self,
        settings: AdminSettings,
        server: ServerSettings,
        figures: Figures,
        controls: Controls,
        console: ConsoleState,
        has_keys: bool,
    ) -> None:
        self.is_draining = False
        self.url: str | None = None
        """The URL of the `admin.listen` listener, once it is open."""
        self._address = settings.address()
        self._allowed_hosts = server.allowed_hosts
        self._has_keys = has_keys
        self._controls = controls.by_path
        self._console = console
        self._figures = figures
        self._healthy = _HEALTHY_AT_AWS if _is_aws(figures.mode.upstream or "") else _HEALTHY
        self._slicer = Slicer()
        self._rendering: dict[_Renderer, Pending[bytes]] = {}

    async def run(
        self,
        guarded: Router,
        tls: ssl.SSLContext | None,
        task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    ) -> None:
        """Serve until cancelled. `guarded` is `handler` behind access control.

        Raises `SettingsError` if `admin.listen` cannot be listened on.
        """
        with ExitStack() as stack:
            address = self._address
            listeners = listen(stack, *address) if address else []
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._slicer.run)
                if address:
                    own = ServerSettings(host=address[0], allowed_hosts=self._allowed_hosts)
                    server = SocketServer(
                        [HttpProtocol(partial(self._route_listener, own, guarded))],
                        _LISTENER_LIMITS,
                        tls,
                    )
                    await nursery.start(server.serve, listeners)
                    self.url = url_of(listeners[0], has_tls=tls is not None)
                task_status.started()

    def probe(self, head: Head) -> Handler | None:
        """The handler of a health or readiness check, which anyone may make."""
        path = head.bare_path if head.method == "GET" else ""
        if path in ("/", "/healthz"):
            return lambda _: self._healthy
        return self._readiness if path == "/readyz" else None

    def handler(self, head: Head) -> Handler:
        """The handler of an admin request that has passed the browser and key checks."""
        path, _, query = head.path.partition("?")
        if methods := self._controls.get(path):
            if head.method not in methods:
                raise Refusal(405, f"{path} takes {' or '.join(methods)}")
            return partial(methods[head.method], query)
        if path.startswith("/admin"):
            raise Refusal(404, f"There is no such admin call, only {', '.join(self._controls)}")
        if (head.method, path) == ("POST", HOT_KEYS):
            return self._rendered(self._console.hot_keys, _JSON, head)
        if head.method != "GET":
            raise Refusal(400, NOT_SERVED)
        if path == "/metrics":
            return self._rendered(self._exposition, _PROMETHEUS_TEXT, head)
        if path == STATE:
            return self._rendered(self._console.totals, _JSON, head)
        if (file := find_file(path)) is not None:
            return lambda _: file
        raise Refusal(404, NOT_SERVED if head.credential else _NO_PAGE)

    def _route_listener(self, settings: ServerSettings, guarded: Router, head: Head) -> Handler:
        if (probe := self.probe(head)) is not None:
            return probe
        if head.origin or not self._has_keys:
            refuse_web_pages(head, settings)
        if head.method == "GET" and head.bare_path == "/metrics":
            return guarded(head)
        raise Refusal(404, "This listener serves only /healthz, /readyz and /metrics")

    def _readiness(self, _: HttpRequest) -> Response:
        if self.is_draining:
            return _DRAINING
        if self._figures.origin_is_ready():
            return _READY
        down = [each for each in self._figures.health().components if each.state == "down"]
        why = " ".join(f"{each.message}. {each.advice}" for each in down)
        return text(f"not ready: {why or 'the upstream does not answer'}", 503)

    def _exposition(self) -> Sliced[bytes]:
        from daxpy.admin.metrics import exposition

        return exposition(self._figures)

    def _rendered(self, renderer: _Renderer, content_type: str, head: Head) -> Handler:
        as_page = partial(page, content_type=content_type, gzip=head.gzip)
        return lambda _: then(self._render(renderer), as_page)

    def _render(self, renderer: _Renderer) -> Later[bytes]:
        """Requests that overlap share one rendering, so that many cost no more memory than one."""
        if renderer in self._rendering:
            return self._rendering[renderer]

        def forget(_: object) -> None:
            del self._rendering[renderer]

        body = self._slicer.start(renderer())
        if isinstance(body, Pending):
            self._rendering[renderer] = body
            body.subscribe(forget, forget)
        return body
