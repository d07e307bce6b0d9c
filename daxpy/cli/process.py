"""`daxpy serve` as a process: start, say where, reload on SIGHUP, and stop on a signal."""

import logging
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from daxpy.app import Proxy, open_proxy, tune_collector
from daxpy.aws.endpoint_variables import endpoint_variables
from daxpy.cli.commands import discard_output
from daxpy.observing import logs
from daxpy.setting_values import SettingsError, remembering_files
from daxpy.settings import Settings

_Files = dict[Path, str]
_Reload = Callable[[Settings, _Files], None]

_log = logging.getLogger(__name__)


def serve(load: Callable[[], Settings]) -> None:
    """`load` reads the settings: at the start, and again at each SIGHUP."""

    def load_with_files() -> tuple[Settings, _Files]:
        with remembering_files({}) as files:
            return load(), files

    trio.run(_serve, *load_with_files(), load_with_files)


async def _serve(
    settings: Settings, files: _Files, load: Callable[[], tuple[Settings, _Files]]
) -> None:
    logs.configure(settings.log)
    async with _open_server(settings, files) as (proxy, reload):
        tune_collector()
        stopped = _stop_on_signal()
        _reload_on_signal(lambda: reload(*load()))
        try:
            print(_banner(proxy), flush=True)
        except OSError:  # nobody reads it, which is no reason to stop serving
            discard_output()
        await stopped.wait()


@asynccontextmanager
async def _open_server(settings: Settings, files: _Files) -> AsyncIterator[tuple[Proxy, _Reload]]:
    if settings.server.workers > 1:
        from daxpy.workers.owner import open_owner

        async with open_owner(settings, files) as opened:
            yield opened
    else:
        async with open_proxy(settings) as proxy:
            yield proxy, lambda settings, _: proxy.reload(settings)


def _reload_on_signal(reload: Callable[[], None]) -> None:
    def try_to_reload() -> None:
        try:
            reload()
        except SettingsError as error:
            _log.error("The settings were not reloaded: %s", str(error))
        except Exception:
            _log.exception("The settings were not reloaded")
        else:
            _log.info("Reloaded the settings")

    loop = trio.lowlevel.current_trio_token()
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: loop.run_sync_soon(try_to_reload, idempotent=True))


def _stop_on_signal() -> trio.Event:
    """A second Ctrl-C cuts the drain short. A second SIGTERM does not: `timeout` sends two."""
    stopped, loop = trio.Event(), trio.lowlevel.current_trio_token()
    interrupt = signal.getsignal(signal.SIGINT)

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        loop.run_sync_soon(stopped.set)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    return stopped


def _banner(proxy: Proxy) -> str:
    settings = proxy.settings
    lines = [
        f"daxpy is listening on {proxy.url}",
        f"Data is {_data_location(settings)}",
        f"Console: {proxy.url}/console",
        f"DAX clients: {proxy.url.replace('http', 'dax', 1)}",
    ]
    if proxy.admin.url:
        lines.append(f"Health and metrics: {proxy.admin.url}")
    if settings.auth.enabled:
        lines.append("Every request must be signed")
    elif proxy.own_keys is not None:
        lines.append("Every request must be signed with this process's AWS credentials")
    variables = endpoint_variables(proxy.url, has_scaling=settings.upstream.url is None)
    if settings.upstream.url is None:
        variables |= dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), settings.store.regions[0])
        if not settings.auth.enabled:
            variables |= dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "local")
    exports = [f"  export {name}={value}" for name, value in variables.items()]
    return "\n".join([*lines, "", "To use it:", *exports, ""])


def _data_location(settings: Settings) -> str:
    store = settings.store
    if settings.upstream.url is not None:
        return f"upstream, at {settings.upstream.url}"
    if settings.postgres.url is not None:
        return f"in PostgreSQL, with a copy in {store.data.absolute()}"
    if store.isolate:
        return "in memory, with a database for each access key, and lost on exit"
    if store.memory:
        return "in memory, and lost on exit"
    return f"in {store.data.absolute()}{', encrypted' if store.key_file else ''}"
