"""The process stays within its cache's budget, however much is read and for however long."""

import json
import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.plain import PlainClient, Refused
from tests.support.server import serving
from tests.support.store import table_definition
from tests.support.workload import DEFINITION, Workload

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
    pytest.mark.timeout(1800),
]

MEGABYTE = 1024 * 1024
BUDGET = 64 * MEGABYTE


def memory(server, field):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def with_budgets(items, pages):
    budgets = {"DAXPY_CACHE__ITEM_MEMORY": str(items), "DAXPY_CACHE__QUERY_MEMORY": str(pages)}
    return os.environ | budgets


def load(directory, count, item_size):
    """Fill a data directory, and return the keys."""
    keys = [{"id": {"S": str(n)}} for n in range(count)]
    with serving("--data", directory) as server, closing(PlainClient(server.url)) as call:
        call("CreateTable", **table_definition())
        for start in range(0, len(keys), 25):
            items = [key | {"text": {"S": "x" * item_size}} for key in keys[start : start + 25]]
            puts = [{"PutRequest": {"Item": item}} for item in items]
            call("BatchWriteItem", RequestItems={"things": puts})
    return keys


@contextmanager
def sidecar_of(*arguments):
    environment = os.environ | {"DAXPY_CACHE__SOLE_WRITER": "true"}
    environment = {name: value for name, value in environment.items() if "ACCESS_KEY" not in name}
    with serving(*arguments) as origin, serving("--upstream", origin.url, env=environment) as proxy:
        yield proxy


@pytest.mark.parametrize("start", [serving, sidecar_of])
def test_a_hot_item_takes_no_more_memory_than_it_is_charged(tmp_path, start):
    """The head is as long as an SDK's. A socket's buffer must leave no hole beside an entry."""
    head = b"POST / HTTP/1.1\r\nHost: localhost\r\nX-Amz-Target: DynamoDB_20120810.GetItem\r\n"
    head += b"User-Agent: %b\r\nContent-Length: %%d\r\n\r\n" % (b"x" * 600)
    keys = load(tmp_path, 5000, 920)
    with start("--data", tmp_path) as server:
        address = urlsplit(server.url)
        with socket.create_connection((address.hostname, address.port)) as client:

            def read_all(**members):
                for key in keys:
                    body = json.dumps({"TableName": "things", "Key": key, **members}).encode()
                    client.sendall(head % len(body) + body)
                    assert client.recv(4096).endswith(b'x"}}}')

            read_all(ConsistentRead=True)  # This fills SQLite's cache.
            before = memory(server, "VmRSS")
            read_all()
            read_all()
            assert 1000 < (memory(server, "VmRSS") - before) / len(keys) <= 2000


@pytest.mark.parametrize("item_size", [64 * 1024, 1024])
def test_reading_ten_budgets_grows_the_process_by_at_most_one_and_a_quarter(
    tmp_path, item_size, long
):
    if item_size < 64 * 1024 and not long:
        pytest.skip("takes minutes: pass --long")
    keys = load(tmp_path, 10 * BUDGET // item_size, item_size)
    with (
        serving("--data", tmp_path, env=with_budgets(BUDGET, BUDGET)) as server,
        closing(PlainClient(server.url)) as call,
    ):
        before = memory(server, "VmRSS")
        for key in keys:
            for _ in ("an entry", "a cached reply"):
                assert "Item" in call("GetItem", TableName="things", Key=key)
        growth = (memory(server, "VmHWM") - before) / BUDGET
    (tmp_path / "daxpy.sqlite").unlink()
    print(f"{item_size}-byte items: grew by {growth:.2f} budgets")
    assert 0.5 < growth <= 1.25


def _churn(url, seed, deadline):
    """Every kind of request, ever new keys, and clients that vanish in mid-request."""
    workload, address = Workload(seed), urlsplit(url)
    step = 0
    while time.monotonic() < deadline:
        step += 1
        with closing(PlainClient(url)) as call:
            for n in range(50):
                operation, members = next(workload)
                with suppress(Refused):
                    call(operation, **members)
                call("GetItem", TableName="absent", Key={"id": {"S": f"{seed}-{step}-{n}"}})
                call("Scan", TableName="absent", FilterExpression=f"size(a{step}) > size(b{n})")
        with socket.create_connection((address.hostname, address.port)) as vanishing:
            vanishing.sendall(b"POST / HTTP/1.1\r\nContent-Length: 99999\r\n\r\n" + bytes(50_000))
    return step


def test_memory_is_flat_through_a_ten_minute_soak(tmp_path, long):
    if not long:
        pytest.skip("takes ten minutes: pass --long")
    environment = with_budgets(16 * MEGABYTE, 8 * MEGABYTE)
    with serving("--data", tmp_path, env=environment) as server, ThreadPoolExecutor(4) as pool:
        with closing(PlainClient(server.url)) as call:
            call("CreateTable", **DEFINITION)
            call("CreateTable", **table_definition("absent"))
        deadline = time.monotonic() + 600
        clients = [pool.submit(_churn, server.url, seed, deadline) for seed in range(4)]
        samples = []
        for _ in range(10):
            time.sleep(60)
            samples.append(memory(server, "VmRSS") / MEGABYTE)
        requests = 150 * sum(client.result() for client in clients)
    print(f"{requests} requests; MB each minute: {json.dumps([round(each) for each in samples])}")
    assert samples[-1] <= 1.05 * samples[2]
