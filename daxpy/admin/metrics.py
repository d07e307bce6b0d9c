"""/metrics. docs/operations.md lists what is here.

Nothing is counted here: the values are read from `Figures` when they are asked for.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from prometheus_client import generate_latest

from daxpy import __version__
from daxpy.admin.exposition import Family, MetricSeries, render
from daxpy.admin.figures import Figures, TableFigures
from daxpy.admin.process_metrics import ServerCollector
from daxpy.figures.health import Health
from daxpy.figures.latency import LATENCY_BOUNDS
from daxpy.figures.process import ProcessFigures
from daxstore.protocol.slices import Sliced

_BOUNDS = (*(float(f"{scale}e{power}") for power in range(-6, 1) for scale in (1, 2.5, 5)), 10.0)
_BUCKETS = {str(bound): LATENCY_BOUNDS.index(bound) for bound in _BOUNDS} | {"+Inf": -1}
"""The bounds that are published, each with its place among a histogram's finer ones."""

_ByTable = dict[str, TableFigures]


def exposition(figures: Figures) -> Sliced[bytes]:
    totals = yield from figures.totals()
    tables = yield from figures.tables(totals)
    tables.pop("", None)
    health = figures.health()
    families = [
        *_calls(totals),
        *_caches(totals, tables),
        *_capacity(tables, figures.prices.currency),
        *_stored(tables),
        *_origin(health, tables),
        *_server(totals),
    ]
    calls = {name: sum(table.calls.values()) for name, table in tables.items()}
    figures.unnamed_tables &= tables.keys()
    parts = yield from render(families, calls, figures.unnamed_tables)
    return b"".join([generate_latest(ServerCollector(figures.others.pids())), *parts])


def _calls(totals: ProcessFigures) -> Iterator[Family]:
    yield _counter(
        "requests",
        "DynamoDB calls, by what the cache did or how they failed.",
        "table operation outcome",
        totals.calls.items(),
    )
    yield Family(
        "request_duration_seconds",
        "histogram",
        "From a whole request to its reply.",
        "table operation outcome",
        _histograms(totals),
    )
    yield _counter(
        "cache_misses", "Reads that were not hits, by why.", "table reason", totals.reasons.items()
    )
    yield _gauge(
        "saved_read_units",
        "Read units that hits spared the origin, less the cost of filling and checking the cache.",
        "table operation",
        totals.saved.items(),
    )


def _histograms(totals: ProcessFigures) -> Iterator[MetricSeries]:
    for at, histogram in totals.latency.items():
        counts = list(accumulate(histogram.counts))
        for bound, place in _BUCKETS.items():
            yield (*at, "_bucket", bound), counts[place]
        yield (*at, "_count", ""), counts[-1]
        yield (*at, "_sum", ""), histogram.seconds


def _caches(totals: ProcessFigures, tables: _ByTable) -> Iterator[Family]:
    for family, name, figure, meaning in (
        (_gauge, "cache_bytes", "bytes", "Memory in use."),
        (_gauge, "cache_budget_bytes", "budget", "Memory allowed."),
        (_gauge, "cache_entries", "entries", "Items or pages, and the replies rendered from them."),
        (_counter, "cache_evictions", "evictions", "Entries dropped to make room."),
    ):
        values = [((cache,), n) for (cache, each), n in totals.caches.items() if each == figure]
        yield family(name, meaning, "cache", values)
    yield _counter(
        "cache_invalidations",
        "Changes to an item or a whole table that the cache has applied.",
        "table",
        _each(tables, "invalidations"),
    )
    yield _counter(
        "shadow_reads",
        "What the cache would have done, under cache.shadow.",
        "table result",
        totals.shadow.items(),
    )


def _capacity(tables: _ByTable, currency: str) -> Iterator[Family]:
    yield _counter(
        "consumed_capacity_units",
        "Capacity that the origin is known to have charged.",
        "table kind",
        _each_by_label(tables, "consumed"),
    )
    for family, name, figure, meaning in (
        (_counter, "estimated_cost", "cost", "The consumed capacity and polls"),
        (_gauge, "estimated_savings", "savings", "The saved capacity less polls"),
        (_gauge, "shadow_savings", "shadow_savings", "What the cache would have saved"),
    ):
        meaning += ", at the prices in the settings."
        yield family(name, meaning, "table currency", _each(tables, figure, currency))


def _stored(tables: _ByTable) -> Iterator[Family]:
    stored = [
        ((name, each.region), each) for name, table in tables.items() for each in table.stored
    ]
    for figure, meaning in (
        ("items", "Items stored."),
        ("bytes", "Their size, without indexes."),
        ("partitions", "Partitions."),
    ):
        values = [(at, getattr(each, figure)) for at, each in stored]
        yield _gauge(f"table_{figure}", meaning, "table region", values)
    yield _counter(
        "throttle_events",
        "Items and pages refused for want of capacity, those within batches too.",
        "table region kind",
        (((*at, kind), count) for at, each in stored for kind, count in each.throttled.items()),
    )


def _origin(health: Health, tables: _ByTable) -> Iterator[Family]:
    yield _gauge("origin_up", "Whether the origin answers.", "", [((), int(health.ready))])
    yield _gauge(
        "component_up",
        "Whether something that the cache depends on is well.",
        "table component",
        [((each.table, each.kind), int(each.state == "up")) for each in health.components],
    )._replace(combine=min)
    yield _gauge(
        "stream_lag_seconds",
        "How long ago the time was up to which an upstream table's stream has been read.",
        "table",
        _each(tables, "stream_lag"),
    )._replace(combine=max)
    yield _counter("stream_polls", "GetRecords calls.", "table", _each(tables, "polls"))
    yield _counter(
        "checks",
        "Hits that were checked against the upstream.",
        "table result",
        _each_by_label(tables, "checks"),
    )


def _server(totals: ProcessFigures) -> Iterator[Family]:
    http, damage = totals.connections, totals.store.get("damage", 0)
    yield _counter("store_damage", "Reads and writes that met damaged data.", "", [((), damage)])
    yield _gauge("build_info", "The release.", "version", [((__version__,), 1)])
    for family, name, figure, meaning in (
        (_gauge, "connections", "connections", "Open connections."),
        (_gauge, "requests_waiting", "requests_waiting", "Requests not yet answered."),
        (_gauge, "buffered_bytes", "buffered_bytes", "Requests and replies in memory."),
        (_counter, "accepted_connections", "connections_accepted", "Connections opened."),
        (_counter, "replies", "replies", "Replies of every kind in HTTP."),
        (_counter, "refusals", "refusals", "Requests malformed, stalled or past a limit."),
        (_counter, "timeouts", "timeouts", "Connections that timed out."),
    ):
        yield family(f"http_{name}", meaning, "", [((), http[figure])])
    yield _counter("dax_replies", "Replies in DAX's protocol.", "", [((), http["dax_replies"])])


def _each(tables: _ByTable, figure: str, *labels: str) -> Iterator[MetricSeries]:
    """One figure of each table that has it."""
    for name, table in tables.items():
        if (value := getattr(table, figure)) is not None:
            yield (name, *labels), value


def _each_by_label(tables: _ByTable, figure: str) -> Iterator[MetricSeries]:
    for name, table in tables.items():
        for label, value in getattr(table, figure).items():
            yield (name, label), value


def _counter(name: str, meaning: str, labels: str, series: Iterable[MetricSeries]) -> Family:
    return Family(f"{name}_total", "counter", meaning, labels, series)


def _gauge(name: str, meaning: str, labels: str, series: Iterable[MetricSeries]) -> Family:
    return Family(name, "gauge", meaning, labels, series)
