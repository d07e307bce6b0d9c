"""Background checks find what no stream reports."""

from functools import partial

import pytest

from tests.support.items import item
from tests.support.upstream import TABLE, empty_pages, failing, hurry, pass_time, query, sidecar_of

KEY = item(p="a", s="1")
READS = {
    "item": ("GetItem", {"TableName": TABLE, "Key": KEY}),
    "batch": ("BatchGetItem", {"RequestItems": {TABLE: {"Keys": [KEY]}}}),
    "query": ("Query", query(p="a")),
}


@pytest.fixture
async def checking(upstream):
    async with sidecar_of(upstream.url, {"check_interval": 2}) as sidecar:
        await sidecar.get(p="unused")
        await sidecar.catch_up()
        yield sidecar


def results(sidecar):
    return sidecar.origin.health().checks.get(TABLE, {})


@pytest.mark.parametrize("kind", READS)
async def test_a_stalled_stream_is_found_and_distrusted_until_it_moves(
    clock, upstream, checking, caplog, kind
):
    operation, members = READS[kind]

    async def read():
        await checking.call(operation, **members)
        await checking.catch_up()

    await read()
    upstream.faults["GetRecords"] = empty_pages
    polls = upstream.counts["GetRecords"]
    await hurry(clock, lambda: upstream.counts["GetRecords"] > polls)
    await upstream.put(p="a", s="1", v="new")
    read = partial(checking.call, operation, **members)
    assert await hurry(clock, lambda: "stale" in results(checking), read) < 10
    assert await read() == await upstream.store.call(operation, **members)
    await upstream.put(p="a", s="1", v="newer")
    await pass_time(clock, 1.1)
    assert await read() == await upstream.store.call(operation, **members)
    assert checking.origin.stream_lag()[TABLE] > 1
    assert checking.is_in("checks", "degraded")
    upstream.faults.clear()
    await checking.catch_up()
    assert checking.is_in("checks", "up")
    assert caplog.text.count("differed from the upstream") == 1


@pytest.mark.parametrize("kind", READS)
async def test_a_withdrawn_permission_ends_the_hits(clock, upstream, checking, kind):
    operation, members = READS[kind]
    read = partial(checking.send, operation, members)
    await read()
    upstream.faults[operation] = failing("AccessDeniedException")
    assert await hurry(clock, lambda: "denied" in results(checking), read) < 10
    await checking.put(p="a", s="1", v="written")
    assert b"AccessDeniedException" in (await read()).body
    upstream.faults.clear()
    await hurry(clock, partial(checking.is_in, "checks", "up"), read)
    await checking.catch_up()


async def test_a_write_whose_record_comes_in_time_is_no_finding(clock, upstream, checking):
    await checking.get()
    await pass_time(clock, 1.5, checking.get)
    gate = upstream.hold("GetRecords", applied=False)
    await gate.reached.wait()
    await upstream.put(p="a", s="1", v="new")
    reads = upstream.counts["GetItem"]
    await hurry(clock, lambda: upstream.counts["GetItem"] > reads, checking.get)
    gate.opened.set()
    await hurry(clock, lambda: results(checking), checking.get)
    assert results(checking).keys() == {"agreed"}


async def test_checks_are_few_and_come_off_the_savings(clock, upstream):
    cache = {"max_staleness": 100}
    async with sidecar_of(upstream.url, {"check_interval": 2}, cache=cache) as sidecar:
        await pass_time(clock, 9, sidecar.get)
        await hurry(clock, lambda: results(sidecar)["agreed"] == upstream.counts["GetItem"] - 1)
        counts, checks = sidecar.proxy.call_statistics[TABLE, "GetItem"], results(sidecar)["agreed"]
        assert 1 <= checks <= 4
        assert counts.saved == 0.5 * counts.counts()["hit"] - 0.5 - checks


@pytest.mark.parametrize(
    ("kind", "reply"), [("item", b'{"Item":{"p":{"S":"\xff"}}}'), ("query", b'{"Items":5}')]
)
async def test_a_garbled_reply_fails_only_its_check(clock, upstream, checking, kind, reply):
    async def garbled(members, answer):
        return 200, reply

    operation, members = READS[kind]
    read = partial(checking.call, operation, **members)
    expected = await read()
    upstream.faults[operation] = garbled
    await hurry(clock, lambda: "failed" in results(checking), read)
    assert await read() == expected
