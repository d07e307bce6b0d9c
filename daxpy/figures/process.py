"""What one process has counted, as a plain value. The values of a server's processes add up."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

import msgspec

from daxpy.figures.latency import Histogram

Kind = Literal["read", "write"]
K = TypeVar("K")

RECENT_CALLS = 50


class CallRecord(msgspec.Struct, frozen=True, order=True, gc=False):
    """One call, without its keys or items."""

    time: float
    """The Unix time at which it was answered."""
    operation: str
    table: str
    outcome: str
    reason: str
    """Why a read was not a hit, or an error's code."""
    seconds: float
    request_id: str
    """The id that the upstream gave the request."""


class Sighting(msgspec.Struct, frozen=True, order=True, gc=False):
    """When a call last showed whether a table exists. Two add up to the later one."""

    time: float
    exists: bool

    def __add__(self, other: "Sighting") -> "Sighting":
        return max(self, other)


class ProcessFigures(msgspec.Struct, kw_only=True):
    """Each dict maps labels to something that can be added. The table "" stands for none."""

    calls: dict[tuple[str, str, str], int] = {}
    """By table, operation and outcome."""
    latency: dict[tuple[str, str, str], Histogram] = {}
    """By table, operation and outcome, the time from a complete request to its reply."""
    saved: dict[tuple[str, str], float] = {}
    """By table and operation, the read units that hits spared, less what the cache itself used."""
    reasons: dict[tuple[str, str], int] = {}
    """By table and reason, the reads that were not hits."""
    shadow: dict[tuple[str, str], int] = {}
    """By table, what the cache would have done under `cache.shadow`."""
    shadow_saved: dict[str, float] = {}
    """By table, the read units that those hits would have spared."""
    consumed: dict[tuple[str, Kind], float] = {}
    """The units that an upstream is known to have charged, or the store for deleted tables."""
    sightings: dict[str, Sighting] = {}
    invalidations: dict[str, int] = {}
    """By table, for those that the cache holds."""
    caches: dict[tuple[str, str], int] = {}
    """By cache, its bytes, budget, entries and evictions."""
    connections: dict[str, int] = {}
    """The fields of the socket server's statistics."""
    store: dict[str, int] = {}
    """Under "damage", the reads and writes that met damaged data."""
    hot_keys: dict[tuple[str, str, str], int] = {}
    """Recent uses by table, index and key. Keys are item data, which not everyone may see."""
    slow_calls: list[CallRecord] = []
    failed_calls: list[CallRecord] = []
    """The latest of each, oldest first."""

    def absorb(self, other: "ProcessFigures") -> None:
        """Add another process's figures to these. `other` is left as it was."""
        for name in self.__struct_fields__:
            own, more = getattr(self, name), getattr(other, name)
            if isinstance(own, dict):
                add_to(own, more)
            else:
                own[:] = sorted(own + more)[-RECENT_CALLS:]


def add_to(totals: dict[K, Any], more: Mapping[K, Any]) -> None:
    for key, value in more.items():
        totals[key] = totals[key] + value if key in totals else value
