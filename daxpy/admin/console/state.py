"""What the console's script asks for every second. Only the hot keys hold any item data."""

import msgspec

from daxpy.admin.figures import Figures, latency_by_outcome
from daxpy.cache.reasons import CURES
from daxpy.cache.tables import Tables
from daxpy.figures.latency import LATENCY_BOUNDS
from daxpy.sandbox.databases import Databases
from daxstore.protocol.slices import Sliced

_HOT_KEYS_SHOWN = 20


class ConsoleState:
    """`databases` is None in front of an upstream."""

    def __init__(
        self,
        figures: Figures,
        tables: Tables,
        databases: Databases | None,
        regions: list[str],
        *,
        may_write: bool,
        needs_signature: bool,
    ) -> None:
        self._figures = figures
        self._tables = tables
        self._databases = databases
        self._regions = regions
        self._may_write = may_write
        self._needs_signature = needs_signature

    def totals(self) -> Sliced[bytes]:
        """The running totals. The page derives rates from two readings, so no history is kept."""
        figures, databases = self._figures, self._databases
        uptime, health = figures.uptime(), figures.health()
        totals = yield from figures.totals()
        tables = yield from figures.tables(totals)
        latency = latency_by_outcome(totals)
        caches: dict[str, dict[str, int]] = {}
        for (cache_name, figure), value in totals.caches.items():
            caches.setdefault(cache_name, {})[figure] = value
        return msgspec.json.encode(
            {
                "uptime": uptime,
                **msgspec.structs.asdict(figures.mode),
                "regions": self._regions,
                "may_write": self._may_write,
                "needs_signature": self._needs_signature,
                "isolated": databases is not None and databases.is_isolated,
                "databases": [{"key": key, "faults": each.rules} for key, each in databases or ()],
                "ready": figures.origin_is_ready(),
                "components": health.components,
                "cluster": health.role and {"role": health.role, "lag": health.lag},
                "nodes": health.nodes,
                "damage": totals.store.get("damage", 0),
                "cache_settings": self._tables.settings,
                "connections": totals.connections["connections"],
                "currency": figures.prices.currency,
                "caches": caches,
                "bounds": LATENCY_BOUNDS,
                "latency": {outcome: histogram.counts for outcome, histogram in latency.items()},
                "cures": CURES,
                "slow_calls": totals.slow_calls,
                "failed_calls": totals.failed_calls,
                "tables": list(tables.items()),
            }
        )

    def hot_keys(self) -> Sliced[bytes]:
        """Asking is what has them counted, for the next half minute."""
        self._figures.hot_keys.watch()
        totals = yield from self._figures.totals()
        hottest = sorted(totals.hot_keys.items(), key=lambda each: -each[1])[:_HOT_KEYS_SHOWN]
        return msgspec.json.encode(
            [
                {"table": table, "index": index, "key": msgspec.Raw(key), "uses": uses}
                for (table, index, key), uses in hottest
            ]
        )
