"""The owner: an ordinary proxy whose port is served by workers."""

import os
import secrets
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import trio
from msgspec.structs import replace

from daxpy.app import NO_CACHE, Hosting, Proxy, open_proxy
from daxpy.cache.settings import CacheSettings
from daxpy.setting_values import SettingsError
from daxpy.settings import Settings
from daxpy.settings.changes import reloaded
from daxpy.workers.answering import Answering
from daxpy.workers.commits import Announcer, Flushed
from daxpy.workers.memory import SharedMemory, open_anonymous_file
from daxpy.workers.messages import Launch, SendReport, UseSettings
from daxpy.workers.roster import Roster
from daxpy.workers.shares import owner_share, reads_in_workers
from daxpy.workers.supervisor import Supervisor
from daxpy.workers.tickets import LendingTables
from daxstore.engine.directory import Key
from daxstore.following import add_reads

Reload = Callable[[Settings, dict[Path, str]], None]
"""Takes new settings, with the files that they name. Raises `SettingsError`."""


@asynccontextmanager
async def open_owner(
    settings: Settings, files: dict[Path, str]
) -> AsyncIterator[tuple[Proxy, Reload]]:
    """Serve through workers until the block ends, and then drain them."""
    if os.name != "posix":
        raise SettingsError("server.workers above 1 needs Linux, macOS or another Unix")
    with os.fdopen(open_anonymous_file(), "rb") as file:
        owner = _Owner(settings, files, SharedMemory(file.fileno(), settings.server.workers))
        async with open_proxy(owner_share(owner.settings), hosting=owner) as proxy:
            yield proxy, partial(owner.reload, proxy)


class _Owner(Hosting):
    _supervisor: Supervisor
    _listeners: list[socket.socket]

    def __init__(self, settings: Settings, files: dict[Path, str], memory: SharedMemory) -> None:
        self._session_secret = settings.auth.session_secret_text or secrets.token_hex(32)
        self.settings = self._with_session_secret(settings)
        self._files = files
        self._for_workers = UseSettings.of(self.settings, files)
        self._memory = memory
        self._roster = Roster(settings.caches)
        self._announcer = Announcer(memory, self._roster.feeds)
        self._shares_disk = reads_in_workers(settings)

    def tables(self, settings: Settings, clock: Callable[[], float]) -> LendingTables:
        return _OwnerTables(settings.cache, clock, self._memory, self._announcer)

    def other_processes(self) -> Roster:
        return self._roster

    async def renew_readers(self) -> None:
        if self._shares_disk:
            await self._roster.renew_snapshots()

    async def start(
        self,
        proxy: Proxy,
        listeners: list[socket.socket],
        tls: ssl.SSLContext | None,
        nursery: trio.Nursery,
    ) -> None:
        store = proxy.store
        key = self.settings.store.read_key() if self._shares_disk else None
        self._listeners = listeners
        answering = Answering(
            proxy, self._announcer, nursery, lambda: self._supervisor.refresh_figures()
        )
        self._supervisor = supervisor = Supervisor(
            self._roster,
            self._memory,
            partial(self._launch, proxy, key),
            answering.handle,
            lambda: SendReport(proxy.service.observers.hot_keys.interest()),
            partial(add_reads, store) if store else lambda _: None,
        )
        if store is not None and self._shares_disk:
            self._announcer.follow(store)
        route = partial(answering.with_latest_figures, proxy.route_admin)
        await nursery.start(proxy.admin.run, route, tls)
        await nursery.start(supervisor.run)

    async def drain(self, proxy: Proxy) -> None:
        for listener in self._listeners:
            listener.close()
        await self._supervisor.drain(self.settings.http.drain_timeout)

    def reload(self, proxy: Proxy, settings: Settings, files: dict[Path, str]) -> None:
        settings = self._with_session_secret(settings)
        merged = reloaded(self.settings, settings)
        if merged.caches and not self._roster.have_caches:
            raise SettingsError(NO_CACHE)
        proxy.reload(replace(settings, cache=owner_share(merged).cache))
        self.settings, self._files = merged, self._files | files
        self._session_secret = merged.auth.session_secret_text or self._session_secret
        self._for_workers = UseSettings.of(merged, self._files)
        self._roster.tell(self._for_workers)

    def _launch(self, proxy: Proxy, key: Key | None, index: int) -> Launch:
        return Launch(
            index=index,
            url=proxy.url,
            settings=self._for_workers,
            key=key,
            own_keys=proxy.own_keys.keys if proxy.own_keys else None,
            position=self._announcer.position(),
            listeners=[listener.fileno() for listener in self._listeners],
            memory=self._memory.descriptor,
        )

    def _with_session_secret(self, settings: Settings) -> Settings:
        """The owner issues temporary credentials, and workers must be able to check them."""
        if settings.auth.session_secret_text is not None:
            return settings
        return replace(settings, auth=replace(settings.auth, session_secret=self._session_secret))


class _OwnerTables(LendingTables):
    def __init__(
        self,
        settings: CacheSettings,
        clock: Callable[[], float],
        memory: SharedMemory,
        announcer: Announcer,
    ) -> None:
        super().__init__(settings, clock, memory)
        self._announcer = announcer

    def flush(self, name: str | None = None) -> None:
        super().flush(name)
        self._announcer.announce(Flushed(name))
