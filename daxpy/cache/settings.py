"""The [cache] section."""

import msgspec

from daxstore.protocol.requests.names import TableName
from daxstore.protocol.units import MEGABYTE, Seconds, Size


class TableSettings(msgspec.Struct, frozen=True, kw_only=True):
    """One table's own values. What is left out comes from the section."""

    item_ttl: Seconds | None = None
    query_ttl: Seconds | None = None
    max_staleness: Seconds | None = None
    stale_if_error: Seconds | None = None
    scans: bool | None = None
    sole_writer: bool | None = None


class CacheSettings(msgspec.Struct, frozen=True, kw_only=True):
    enabled: bool = True
    item_ttl: Seconds = 300
    query_ttl: Seconds = 300
    item_memory: Size = 256 * MEGABYTE
    query_memory: Size = 128 * MEGABYTE
    max_staleness: Seconds = 1
    stale_if_error: Seconds = 0
    """While the origin fails, an entry may be served this long after its life or trust ended."""
    shadow: bool = False
    """Answer from the origin, and count what the cache would have done."""
    scans: bool = False
    """Cache a remote table's scans, although each fill costs twice the capacity."""
    sole_writer: bool = False
    """Every write to a remote table passes through this process, so no stream is needed."""
    tables: dict[str, TableSettings] = {}

    def __post_init__(self) -> None:
        for name in self.tables:
            try:
                msgspec.convert(name, TableName)
            except msgspec.ValidationError:
                raise ValueError(
                    f"tables.{name!r} can match no table: give a table's exact name, of 3 to 255"
                    " letters, digits or characters of _.- (not a pattern or an ARN)"
                ) from None

    def for_table(self, name: str) -> "CacheSettings":
        own = msgspec.structs.asdict(self.tables.get(name, TableSettings()))
        given = {key: value for key, value in own.items() if value is not None}
        if not self.enabled:
            given |= {"item_ttl": 0, "query_ttl": 0}
        return msgspec.structs.replace(self, tables={}, **given)
