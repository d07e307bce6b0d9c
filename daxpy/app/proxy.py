"""A running server: the parts that serve clients, and how they take on new settings."""

import logging
import ssl
from collections.abc import Callable
from typing import TYPE_CHECKING

import trio

from daxpy.admin.console.state import ConsoleState
from daxpy.admin.controls import Controls
from daxpy.admin.figures import Figures, Mode, OtherProcesses
from daxpy.admin.routes import Admin
from daxpy.app.routing import Routing
from daxpy.auth.gate import Gate
from daxpy.auth.own_keys import OwnKeys
from daxpy.dax.protocol import DaxProtocol
from daxpy.http.connection import HttpProtocol
from daxpy.http.messages import Handler, Head
from daxpy.net.server import SocketServer
from daxpy.net.tls import hand_over, maybe_tls_context
from daxpy.observing.insights import follow_insights
from daxpy.sandbox.databases import Databases
from daxpy.service import Service
from daxpy.settings import Settings, SettingsError
from daxpy.settings.changes import needing_restart, reloaded
from daxstore.store import Store

if TYPE_CHECKING:
    from daxpy.auth.guard import Guard
    from daxpy.auth.resources import Resources

NO_CACHE = "a server that started without a cache takes a restart to have one"

_log = logging.getLogger(__name__)


class Proxy:
    """A running server. It joins the protocols, the gate and the admin pages to a service."""

    def __init__(
        self,
        settings: Settings,
        url: str,
        store: Store | None,
        service: Service,
        nursery: trio.Nursery,
        tls: ssl.SSLContext | None,
        wall_clock: Callable[[], float],
        own_keys: OwnKeys | None,
        others: OtherProcesses,
        databases: Databases | None = None,
        make_server: Callable[..., SocketServer] = SocketServer,
    ) -> None:
        """Calls must be signed with a key of the settings or, if they have none, of `own_keys`.

        With neither, anyone may call.
        """
        self.settings = settings
        self.url = url
        self.store = store
        """There is no store in front of an upstream."""
        self.databases = databases
        self.origin = service.origin
        self.regions = list(settings.store.regions) if store else [self.origin.region("")]
        self.tables = service.tables
        self.call_statistics = service.call_statistics
        self.service = service
        service.observers.configure(settings.log)
        if store is not None and settings.caches:
            follow_insights(store, service.observers.hot_keys)
            service.observers.of_hits.append(lambda _: store.expect_hits())
        self.own_keys = own_keys
        self._tls = tls
        self._gate = (
            self._make_gate(nursery, wall_clock) if settings.auth.enabled or own_keys else None
        )
        dax = DaxProtocol(settings.dax, self.service_of, self.origin, self._gate, nursery)
        self.server = make_server([dax, HttpProtocol(self.route)], settings.http, tls)
        self.figures = self._make_figures(others)
        self.admin = self._make_admin()
        self._routing = Routing(settings, self._gate, self.service_of, self.admin, nursery)

    @property
    def guard(self) -> "Guard | None":
        """The guard in force, unless anyone may call. A reload or a rotation replaces it."""
        return None if self._gate is None else self._gate.guard

    def reload(self, settings: Settings) -> None:
        """Take on new keys, policies, certificates and cache settings.

        Raises `SettingsError`, and then nothing has changed.
        """
        merged = reloaded(self.settings, settings)
        if merged.caches and not self.service.caches:
            raise SettingsError(NO_CACHE)
        tls = maybe_tls_context(merged.tls)
        if self._gate is not None:
            self._gate.reload(merged.auth)
        if self._tls is not None and tls is not None:
            hand_over(self._tls, tls)
        self.tables.reconfigure(merged.cache)
        self.service.observers.configure(merged.log)
        if left := list(needing_restart(self.settings, settings)):
            _log.warning("These settings take a restart to change: %s", ", ".join(left))
        self.settings = merged

    def route(self, head: Head) -> Handler:
        return self._routing.route(head)

    def route_admin(self, head: Head) -> Handler:
        return self._routing.route_admin(head)

    def service_of(self, access_key: str) -> Service:
        return self.service if self.databases is None else self.databases.of(access_key).service

    def _make_figures(self, others: OtherProcesses) -> Figures:
        settings, store, tables = self.settings, self.store, self.tables
        mode = Mode(
            settings.upstream.url, settings.store.memory, settings.caches or others.have_caches
        )
        return Figures(
            mode,
            settings.prices,
            self.origin,
            store,
            tables,
            self.service.observers,
            self.server.statistics,
            others,
        )

    def _make_admin(self) -> Admin:
        settings, tables = self.settings, self.tables
        controls = Controls(tables, self.databases)
        console = ConsoleState(
            self.figures,
            tables,
            self.databases,
            self.regions,
            may_write=settings.console_writes,
            needs_signature=self._gate is not None,
        )
        return Admin(
            settings.admin, settings.server, self.figures, controls, console, settings.auth.enabled
        )

    def _make_gate(self, nursery: trio.Nursery, wall_clock: Callable[[], float]) -> Gate:
        auth, resources, has_tls = self.settings.auth, self._resources(), self._tls is not None
        return Gate(auth, self.own_keys, self.service, resources, has_tls, nursery, wall_clock)

    def _resources(self) -> "Resources":
        from daxpy.auth.resources import BundledResources, RemoteResources

        store = self.store
        return BundledResources(store) if store else RemoteResources(self.origin, self.tables)
