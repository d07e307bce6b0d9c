import json
import re
from pathlib import Path

import msgspec
import pytest
import trio

from daxpy.admin import exposition
from daxpy.figures import call_statistics
from daxpy.figures.process import ProcessFigures
from daxpy.http.messages import Head
from daxstore.protocol.pending import gather, wait
from tests.support.admin import KEY, fetch, get, scrape, table_with_item
from tests.support.server import proxy_and_client
from tests.support.store import table_definition
from tests.support.streams import streamed

PRICES = {"currency": "EUR", "million_read_units": 2e6, "million_write_units": 10e6}


async def test_calls_are_counted_by_table_operation_and_outcome():
    async with proxy_and_client() as (_, client):
        await table_with_item(client)
        await fetch(client, "POST", "/admin/flush")
        assert [await get(client) for _ in range(60)] == ["miss", *["hit"] * 59]
        await get(client, ConsistentRead=True)
        await client.send("GetItem", {"TableName": "things", "Key": {"wrong": {"S": "a"}}})
        metrics = await scrape(client)
    reads = {"table": "things", "operation": "GetItem"}
    for outcome, count in {"hit": 59, "miss": 1, "bypass": 1, "error": 1}.items():
        assert metrics.total("requests_total", **reads, outcome=outcome) == count
        timed = reads | {"outcome": outcome}
        assert metrics.total("request_duration_seconds_count", **timed) == count
        assert metrics.total("request_duration_seconds_bucket", **timed, le="+Inf") == count
        assert metrics.total("request_duration_seconds_sum", **timed) > 0
    assert metrics.total("cache_invalidations_total", table="things") == 2
    assert metrics.total("table_items", table="things", region="us-east-1") == 1
    assert metrics.total("table_bytes") == len("id") + len("a")
    assert metrics.total("table_partitions") == 1
    assert metrics.total("http_connections") == 1


async def test_memory_and_evictions():
    async with proxy_and_client(cache={"item_memory": 4096}) as (_, client):
        await client.call("CreateTable", **table_definition())
        for number in range(20):
            await client.call("PutItem", TableName="things", Item={"id": {"S": f"k{number}"}})
        metrics = await scrape(client)
    assert 0 < metrics.total("cache_bytes") <= metrics.total("cache_budget_bytes", cache="item")
    assert metrics.total("cache_evictions_total") == 20 - metrics.total("cache_entries") > 0


async def test_capacity_and_money_for_the_bundled_store():
    async with proxy_and_client(prices=PRICES) as (_, client):
        await table_with_item(client)
        await get(client, ConsistentRead=True)
        assert [await get(client) for _ in range(3)] == ["hit"] * 3
        metrics = await scrape(client)
    assert metrics.total("consumed_capacity_units_total", table="things", kind="read") == 1
    assert metrics.total("consumed_capacity_units_total", table="things", kind="write") == 1
    assert metrics.total("saved_read_units", table="things", operation="GetItem") == 1.5
    assert metrics.total("estimated_cost_total", table="things", currency="EUR") == 2 + 10
    assert metrics.total("estimated_savings", table="things", currency="EUR") == 3


async def test_consumed_capacity_does_not_fall_when_a_replica_or_a_table_goes():
    async def change_replica(action):
        updates = [{action: {"RegionName": "eu-west-1"}}]
        await client.call("UpdateTable", TableName="things", ReplicaUpdates=updates)

    async def written():
        return (await scrape(client)).total("consumed_capacity_units_total", kind="write")

    store = {"memory": True, "regions": ["us-east-1", "eu-west-1"]}
    async with proxy_and_client(store=store) as (_, client):
        await table_with_item(client)
        await change_replica("Create")
        await client.call("DeleteItem", TableName="things", Key=KEY)
        with trio.fail_after(10):
            while await written() < 3:
                pass
        await change_replica("Delete")
        assert await written() == 3
        await fetch(client, "POST", "/admin/reset")
        await table_with_item(client)
        assert await written() == 4


async def test_capacity_and_stream_lag_in_front_of_an_upstream():
    async with proxy_and_client() as (upstream, direct):
        await table_with_item(direct, **streamed())
        sections = {
            "upstream": {"url": upstream.url, "check_interval": 0},
            "cache": {"max_staleness": 60},
        }
        async with proxy_and_client(**sections, prices=PRICES) as (_, client):
            assert await get(client) == "miss"
            assert (await scrape(client)).total("saved_read_units") == -0.5
            assert [await get(client) for _ in range(3)] == ["hit"] * 3
            await get(client, ConsistentRead=True, ReturnConsumedCapacity="TOTAL")
            await client.call(
                "DeleteItem", TableName="things", Key=KEY, ReturnConsumedCapacity="TOTAL"
            )
            metrics = await scrape(client)
    polls = metrics.total("stream_polls_total", table="things")
    assert polls > 0
    assert metrics.total("saved_read_units", table="things") == 1
    assert metrics.total("consumed_capacity_units_total", table="things", kind="read") == 2
    assert metrics.total("consumed_capacity_units_total", table="things", kind="write") == 1
    assert metrics.total("estimated_cost_total") == pytest.approx(
        2 * 2 + 10 + polls * 0.2e-6, abs=1e-9
    )
    assert 0 < metrics.total("stream_lag_seconds", table="things") < 60


async def test_throttling_is_an_outcome_of_its_own():
    units = {"ReadCapacityUnits": 1, "WriteCapacityUnits": 1}
    provisioned = {"BillingMode": "PROVISIONED", "ProvisionedThroughput": units}
    put = {"TableName": "things", "Item": KEY | {"text": {"S": "x" * 390_000}}}
    async with proxy_and_client(store={"enforce_capacity": True}) as (_, client):
        await client.call("CreateTable", **table_definition() | provisioned)
        statuses = [(await client.send("PutItem", put)).status for _ in range(3)]
        metrics = await scrape(client)
    assert metrics.total("requests_total", outcome="throttled") == statuses.count(400) > 0
    assert metrics.total("throttle_events_total", kind="write") == statuses.count(400)


@pytest.mark.parametrize("behind_proxy", [False, True])
async def test_made_up_names_take_no_labels(behind_proxy, monkeypatch):
    monkeypatch.setattr(call_statistics, "MAX_TABLES", 2)
    async with proxy_and_client() as (upstream, _):
        sections = {"upstream": {"url": upstream.url}} if behind_proxy else {}
        async with proxy_and_client(**sections) as (_, client):
            for number in range(5):
                await get(client, f"absent-{number}")
                await client.call("ListBackups", TableName=f"absent-{number}")
                await client.send(f"Invented{number}", {})
            await table_with_item(client, "real")
            metrics = await scrape(client)
    assert metrics.values_of("table") == {"", "(other)", "real"}
    assert metrics.total("requests_total", operation="(other)") == 5
    assert metrics.total("requests_total", table="real", operation="PutItem") == 1


@pytest.mark.one_process("it patches a limit in this process")
async def test_deleted_tables_give_way_and_no_total_falls(monkeypatch):
    monkeypatch.setattr(call_statistics, "MAX_TABLES", 2)
    async with proxy_and_client() as (_, client):
        await table_with_item(client, "lasting")
        for number in range(5):
            await table_with_item(client, f"passing-{number}")
            await client.call("DeleteTable", TableName=f"passing-{number}")
        await table_with_item(client, "latest")
        await table_with_item(client, "one-too-many")
        metrics = await scrape(client)
    for name in ("requests_total", "request_duration_seconds_count"):
        puts = {
            table: metrics.total(name, table=table, operation="PutItem")
            for table in ("lasting", "latest", "(other)")
        }
        assert puts == {"lasting": 1, "latest": 1, "(other)": 6}


async def test_a_long_page_has_each_family_once_and_each_is_documented():
    async with proxy_and_client() as (_, client):
        for number in range(60):
            await table_with_item(client, f"table-{number}")
        text = (await fetch(client, "GET", "/metrics")).body.decode()
        metrics = await scrape(client)
    assert metrics.total("request_duration_seconds_count") == metrics.total("requests_total") == 120
    names = re.findall(r"^# TYPE (daxpy_\w+)", text, re.MULTILINE)
    assert len(names) == len(set(names))
    manual = (Path(__file__).parents[3] / "docs/operations.md").read_text()
    assert set(re.findall(r"daxpy_\w+", manual.replace("_bucket", ""))) == set(names)


async def test_scrapes_that_overlap_share_one_rendering():
    async with proxy_and_client() as (proxy, _):
        handler = proxy.admin.handler(Head(method="GET", path="/metrics"))
        first, second = await wait(gather([handler(None), handler(None)]))
        later = await wait(handler(None))
    assert first.body is second.body is not later.body


@pytest.mark.one_process("it stands in for the workers")
async def test_the_figures_of_other_processes_are_added():
    async with proxy_and_client() as (other, other_client), proxy_and_client() as (proxy, client):
        for each in (client, other_client):
            await table_with_item(each)
            await get(each)
        figures = await wait(other.admin._slicer.start(other.admin._figures.of_this_process()))
        received = msgspec.msgpack.decode(msgspec.msgpack.encode(figures), type=ProcessFigures)
        proxy.admin._figures.others.figures = lambda: [received] * 2
        metrics = await scrape(client)
    assert metrics.total("requests_total", table="things", outcome="hit") == 3
    assert metrics.total("request_duration_seconds_count", table="things", outcome="hit") == 3
    assert metrics.total("saved_read_units") == 1.5
    assert metrics.total("http_connections") == 3


async def test_the_quietest_tables_share_a_label_when_the_page_is_too_long(monkeypatch):
    monkeypatch.setattr(exposition, "MAX_BYTES", 60_000)
    async with proxy_and_client() as (_, client):
        for number in range(30):
            await table_with_item(client, f"table-{number}")
        await get(client, "table-7")
        page = (await fetch(client, "GET", "/metrics")).body
        metrics = await scrape(client)
        for number in range(30):
            await get(client, f"table-{number}")
        later = await scrape(client)
    assert len(page) < 62_000
    assert {"table-7", "(other)"} <= metrics.values_of("table")
    assert metrics.total("requests_total") == metrics.total("request_duration_seconds_count") == 61
    assert metrics.total("table_items") == 30
    others = [each.total("requests_total", table="(other)") for each in (metrics, later)]
    assert others[1] > others[0]


@pytest.mark.parametrize("behind_proxy", [False, True])
async def test_a_deleted_table_is_not_listed_and_its_savings_stay(behind_proxy):
    async def figures():
        tables = json.loads((await fetch(client, "GET", "/console/state")).body)["tables"]
        listed = [name for name, table in tables if table["exists"]]
        return listed, sum(table["savings"] for _, table in tables)

    async with proxy_and_client() as (upstream, _):
        sections = {"upstream": {"url": upstream.url, "check_interval": 0}} if behind_proxy else {}
        async with proxy_and_client(**sections, cache={"sole_writer": True}) as (_, client):
            await table_with_item(client)
            for _ in range(5):
                await get(client)
            listed, savings = await figures()
            assert (listed, savings > 0) == (["things"], True)
            await client.call("DeleteTable", TableName="things")
            assert await figures() == ([], savings)
            await table_with_item(client)
            assert await figures() == (["things"], savings)
