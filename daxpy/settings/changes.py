"""Which settings a running server can take on."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from daxpy.cache.settings import CacheSettings
from daxpy.setting_values import SettingsError
from daxpy.settings.sections import Settings

_RELOADED = ("auth", "cache", "tls", "log.requests", "log.slow")


def reloaded(running: Settings, new: Settings) -> Settings:
    """`running`, with what can be reloaded from `new`. Raises `SettingsError`."""
    if (running.tls.certificate is None) != (new.tls.certificate is None):
        raise SettingsError("turning TLS on or off takes a restart")
    if running.auth.enabled != new.auth.enabled:
        change = "adding the first" if new.auth.enabled else "removing the last"
        raise SettingsError(f"{change} key or role takes a restart")
    if _sole_writers(running.cache) != _sole_writers(new.cache):
        raise SettingsError("changing cache.sole_writer takes a restart")
    log = replace(running.log, requests=new.log.requests, slow=new.log.slow)
    return replace(running, auth=new.auth, cache=new.cache, tls=new.tls, log=log)


def needing_restart(running: object, new: object, place: str = "") -> Iterator[str]:
    """The names of the settings that differ and cannot be reloaded."""
    if place in _RELOADED or running == new:
        return
    if isinstance(running, msgspec.Struct):
        for field in running.__struct_fields__:
            name = f"{place}.{field}" if place else field
            yield from needing_restart(getattr(running, field), getattr(new, field, None), name)
    else:
        yield place


def _sole_writers(cache: CacheSettings) -> tuple[bool, set[str]]:
    """The value of `cache.sole_writer`, and the tables that override it."""
    general = cache.sole_writer
    return general, {name for name in cache.tables if cache.for_table(name).sole_writer != general}
