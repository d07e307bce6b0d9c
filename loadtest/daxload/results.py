"""Statistics: rounds become results, and results become ratios. This is also the JSON format."""

import statistics
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate

import msgspec

from daxload.measurement import Measurement, SeriesKey
from daxload.scenarios import Scenario

# Above this share of its core the generator, not the server, sets the pace.
BUSY_LIMIT = 0.9
# Points of the latency plot, evenly spaced in nines: 1 is the 90th percentile, 2 the 99th.
_CURVE = [100 - 100 / 10 ** (step / 10) for step in range(51)]


class Latency(msgspec.Struct):
    """In milliseconds. `curve` pairs percentiles with latencies, as far as the count allows."""

    count: int
    p50: float
    p90: float
    p99: float
    p999: float
    max: float
    curve: list[tuple[float, float]]


class Series(msgspec.Struct):
    """The replies to one operation that the cache treated in one way."""

    operation: str
    cache: str | None
    background: bool
    rate: float | None
    latency_ms: Latency


class Result(msgspec.Struct, kw_only=True):
    """One scenario on one endpoint.

    `rate` and `cpu_us`, the server's CPU time for a request in microseconds, are the medians of
    the rounds. Latencies pool all rounds.
    """

    scenario: Scenario
    endpoint: str
    driver: str
    rate: float | None
    round_rates: list[float]
    cpu_us: float | None
    round_cpu_us: list[float]
    latency_ms: Latency | None
    hit_share: float | None
    series: list[Series]
    errors: dict[str, int]
    checked: int
    server_bytes: int | None
    generator_busy: float | None
    generator_bound: bool
    timeline: list[tuple[float, float]]


class Ratio(msgspec.Struct):
    """The first endpoint's figures divided by those of `against`.

    `rate_per_cpu` compares requests for each second of CPU time: 2 means half the CPU time.
    """

    scenario: str
    endpoint: str
    against: str
    rate: float | None
    rate_per_cpu: float | None
    p50: float | None
    p99: float | None
    memory: float | None


class Omission(msgspec.Struct):
    """A scenario that was not measured on an endpoint: skipped, or else `failed`."""

    scenario: str
    endpoint: str
    reason: str
    failed: bool


class Report(msgspec.Struct, kw_only=True):
    started: str
    machine: str
    pinned: bool
    same_core: bool
    duration: float
    warmup: float
    target_rate: float | None
    rounds: int
    floor_ms: float | None
    results: list[Result]
    ratios: list[Ratio]
    omissions: list[Omission]


def summarise(
    scenario: Scenario, endpoint: str, rounds: Sequence[Measurement], memory: int | None
) -> Result:
    counts: defaultdict[SeriesKey, Counter[int]] = defaultdict(Counter)
    timeline: list[tuple[float, float]] = []
    seconds = 0.0
    for measurement in rounds:
        for key, latencies in measurement.latencies.items():
            counts[key].update(latencies)
        timeline += [(round(seconds + at, 3), rate) for at, rate in measurement.timeline]
        seconds += measurement.seconds
    on_time = sum((each.on_time for each in rounds), Counter[SeriesKey]())
    series = []
    for key in sorted(counts, key=lambda key: (key[2], key)):  # background series go last
        label, cache, background = key
        if latency := _latency([counts[key]]):
            rate = _divide(on_time[key], seconds)
            series.append(Series(label, cache or None, background, rate, latency))
    measured = [counted for (_, _, background), counted in counts.items() if not background]
    rates = [rate for each in rounds if (rate := each.rate) is not None]
    cpu_us = [cost for each in rounds if (cost := each.cpu_us) is not None]
    busy = _median(each.busy for each in rounds)
    return Result(
        scenario=scenario,
        endpoint=endpoint,
        driver=rounds[0].driver,
        rate=_median(rates),
        round_rates=rates,
        cpu_us=_median(cpu_us),
        round_cpu_us=cpu_us,
        latency_ms=_latency(measured),
        hit_share=_median(each.hit_share for each in rounds),
        series=series,
        errors=dict(sum((each.errors for each in rounds), Counter())),
        checked=sum(each.checked for each in rounds),
        server_bytes=memory,
        generator_busy=busy,
        generator_bound=busy is not None and busy > BUSY_LIMIT,
        timeline=timeline,
    )


def ratios(results: Sequence[Result], subjects: dict[str, str]) -> list[Ratio]:
    """Each scenario's subject against the other endpoints, and against its own base scenario.

    A base is compared only if it differs in its data, such as a smaller table or no index.
    """
    found = []
    for subject in results:
        scenario = subject.scenario
        if subjects[scenario.name] != subject.endpoint:
            continue
        for other in results:
            if other.scenario.name == scenario.name and other is not subject:
                found.append(_ratio(subject, other, other.endpoint))
            elif other.endpoint == subject.endpoint and _varies_data(scenario, other.scenario):
                found.append(_ratio(subject, other, f"itself on {other.scenario.name}"))
    return found


def _varies_data(scenario: Scenario, base: Scenario) -> bool:
    data, base_data = ((each.keys, each.item_size, each.index) for each in (scenario, base))
    return scenario.base == base.name and data != base_data


def _ratio(subject: Result, other: Result, against: str) -> Ratio:
    ours, theirs = subject.latency_ms, other.latency_ms
    return Ratio(
        subject.scenario.name,
        subject.endpoint,
        against,
        rate=_divide(subject.rate, other.rate),
        rate_per_cpu=_divide(other.cpu_us, subject.cpu_us),
        p50=_divide(ours.p50, theirs.p50) if ours and theirs else None,
        p99=_divide(ours.p99, theirs.p99) if ours and theirs else None,
        memory=_divide(subject.server_bytes, other.server_bytes),
    )


def _latency(counts: Iterable[Counter[int]]) -> Latency | None:
    """Exact percentiles, by nearest rank. `counts` are of microseconds."""
    merged = sum(counts, Counter[int]())
    if not merged:
        return None
    values = sorted(merged)
    ranks = list(accumulate(merged[value] for value in values))
    total = ranks[-1]

    def at(percentile: float) -> float:
        return values[bisect_left(ranks, round(total * percentile / 100, 6))] / 1000

    curve = [percentile for percentile in _CURVE if (100 - percentile) * total >= 100]
    p50, p90, p99, p999, most = map(at, (50, 90, 99, 99.9, 100))
    return Latency(total, p50, p90, p99, p999, most, [(round(p, 5), at(p)) for p in curve])


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def _divide(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator is not None and denominator else None
