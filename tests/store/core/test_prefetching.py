"""Reads that would wait for the disk are made in a thread first."""

import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from functools import partial
from itertools import count

import msgspec
import psutil
import pytest
import trio
import trio.testing

from daxpy.app import open_proxy
from daxpy.settings import Settings
from daxstore.core import prefetcher
from daxstore.engine.directory import DATABASE_FILE, Key
from daxstore.engine.disk import DiskEngine
from daxstore.engine.entries import CheckedReads
from daxstore.engine.reader import FileReader
from daxstore.protocol.model.errors import (
    ResourceNotFoundException,
    ThrottlingException,
    ValidationException,
)
from daxstore.protocol.model.keys import item_key
from daxstore.protocol.operations import request_type
from daxstore.protocol.pending import Pending, wait
from daxstore.store import open_store
from tests.support.plain import PlainClient
from tests.support.store import table_definition


def key(number):
    return {"id": {"S": "p"}, "n": {"N": str(number)}}


LONG = 100_000  # seconds
GET = {"TableName": "things", "Key": key(1)}
PARTITION = {"KeyConditionExpression": "id = :p", "ExpressionAttributeValues": {":p": {"S": "p"}}}
CALLS = {
    "GetItem": GET,
    "BatchGetItem": {"RequestItems": {"things": {"Keys": [key(1), key(150), key(999)]}}},
    "TransactGetItems": {"TransactItems": [{"Get": GET}]},
    "ExecuteStatement": {"Statement": "SELECT * FROM things WHERE id = 'p' AND n = 1"},
    "Query": {"TableName": "things", "ScanIndexForward": False, "Limit": 100, **PARTITION},
    "Scan": {"TableName": "things"},
    "UpdateItem": GET | {"ReturnValues": "ALL_NEW"},
}


class Disk:
    """A disk that the test makes busy or slow. It notes which items each thread reads."""

    def __init__(self, monkeypatch):
        self.blocks = 0
        self.is_ready = threading.Event()
        self.is_ready.set()
        self.on_loop, self.in_threads = set(), set()
        self._monkeypatch = monkeypatch
        unlocked, get, read_range = FileReader.unlocked, CheckedReads.get, CheckedReads.range

        @contextmanager
        def when_ready(reader):
            self.is_ready.wait()
            with unlocked(reader) as view:
                yield view

        def noting_get(view, stored_key):
            self._note([stored_key])
            return get(view, stored_key)

        def noting_range(view, *arguments):
            entries, more = read_range(view, *arguments)
            self._note(stored_key for stored_key, _ in entries)
            return entries, more

        monkeypatch.setattr(prefetcher, "blocks_read", lambda: self.blocks)
        monkeypatch.setattr(prefetcher, "CHECK_EVERY", 1)
        monkeypatch.setattr(prefetcher, "HIT_SECONDS", LONG)
        monkeypatch.setattr(FileReader, "unlocked", when_ready)
        monkeypatch.setattr(CheckedReads, "get", noting_get)
        monkeypatch.setattr(CheckedReads, "range", noting_range)

    def stay_busy(self):
        self._monkeypatch.setattr(prefetcher, "blocks_read", count(1000, 1000).__next__)

    def _note(self, stored_keys):
        is_loop = threading.current_thread() is threading.main_thread()
        items = (each for each in stored_keys if any(each[:4]))
        (self.on_loop if is_loop else self.in_threads).update(items)


@pytest.fixture
def disk(monkeypatch):
    return Disk(monkeypatch)


@pytest.fixture
async def store(disk, tmp_path):
    async with open_store(DiskEngine(tmp_path)) as store:
        await store.call("CreateTable", **table_definition(id="S", n="N"))
        for first in range(0, 200, 25):
            puts = [{"PutRequest": {"Item": key(n)}} for n in range(first, first + 25)]
            await store.call("BatchWriteItem", RequestItems={"things": puts})
    async with open_store(DiskEngine(tmp_path)) as store:  # The items are now out of the WAL.
        await trio.testing.wait_all_tasks_blocked()
        store.expect_hits()
        try:
            yield store
        finally:
            disk.is_ready.set()


def submit(store, operation):
    return store.submit(request_type(operation).parse(msgspec.json.encode(CALLS[operation])))


@pytest.mark.parametrize("operation", CALLS)
async def test_a_thread_first_reads_all_that_the_loop_will(store, disk, operation):
    expected = await wait(submit(store, operation))
    assert not disk.in_threads
    disk.on_loop.clear()
    disk.stay_busy()
    disk.is_ready.clear()
    reply = submit(store, operation)
    await trio.testing.wait_all_tasks_blocked()
    assert not disk.on_loop
    disk.is_ready.set()
    assert await wait(reply) == expected
    assert set() < disk.on_loop <= disk.in_threads


async def test_prefetching_ends_when_the_disk_is_quiet(store, disk):
    disk.blocks += 8
    replies = [submit(store, "GetItem") for _ in range(20)]
    assert [isinstance(reply, Pending) for reply in replies] == [True] * 8 + [False] * 12
    assert len({await wait(reply) for reply in replies}) == 1


async def test_only_so_many_requests_wait_for_a_slow_disk(store, disk, monkeypatch):
    monkeypatch.setattr(prefetcher, "MAX_QUEUED", 3)
    disk.stay_busy()
    replies = [submit(store, "GetItem") for _ in range(3)]
    with pytest.raises(ThrottlingException, match="waiting for the disk"):
        submit(store, "GetItem")
    assert len({await wait(reply) for reply in replies}) == 1
    assert await store.call("GetItem", **GET) == {"Item": key(1)}


async def test_a_read_is_answered_when_no_thread_can_start(store, disk, monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't start new thread")

    disk.stay_busy()
    monkeypatch.setattr(trio.lowlevel, "start_thread_soon", refuse)
    assert await store.call("GetItem", **GET) == {"Item": key(1)}


async def test_prefetching_ends_when_there_are_no_hits_to_protect(store, disk, mock_clock):
    mock_clock.jump(LONG)
    disk.stay_busy()
    assert not isinstance(submit(store, "GetItem"), Pending)


async def test_a_hit_through_the_server_starts_prefetching(disk, tmp_path):
    settings = msgspec.convert({"server": {"port": 0}, "store": {"data": tmp_path}}, Settings)
    async with open_proxy(settings) as proxy:
        store = proxy.store
        await store.call("CreateTable", **table_definition(id="S", n="N"))
        await store.call("PutItem", TableName="things", Item=key(1))
        disk.stay_busy()
        assert not isinstance(submit(store, "GetItem"), Pending)
        with closing(PlainClient(proxy.url)) as call:
            await trio.to_thread.run_sync(partial(call, "GetItem", **GET))
        assert isinstance(submit(store, "GetItem"), Pending)


async def test_a_prefetched_read_sees_the_latest_write(store, disk):
    item = key(1) | {"only": {"S": "in the WAL"}}
    await store.call("PutItem", TableName="things", Item=item)
    disk.stay_busy()
    assert await store.call("GetItem", **GET) == {"Item": item}


async def test_a_bad_request_gets_its_usual_error(store, disk):
    disk.stay_busy()
    with pytest.raises(ValidationException, match="does not match the schema"):
        await store.call("GetItem", TableName="things", Key={"id": {"S": "p"}})


async def test_keys_are_not_read_from_a_table_that_replaced_theirs(store, disk):
    encoded = item_key(store.find_table("", "things").schema.key, key(1))
    disk.stay_busy()
    disk.is_ready.clear()
    rows = store.read_items("", "things", [encoded])
    await store.call("DeleteTable", TableName="things")
    await store.call("CreateTable", **table_definition())
    disk.is_ready.set()
    with pytest.raises(ResourceNotFoundException):
        await wait(rows)


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_unlocked_views_leave_the_lock_and_the_descriptors_as_they_were(tmp_path, is_encrypted):
    """On POSIX, closing any descriptor of a file would drop the process's locks on it."""
    (tmp_path / "key").write_text("ab" * 32)
    secret = Key(tmp_path / "key") if is_encrypted else None
    take_lock = "from fcntl import *; import sys; lockf(open(sys.argv[1], 'r+'), LOCK_EX | LOCK_NB)"
    with closing(DiskEngine(tmp_path / "data", secret)) as engine:
        descriptors = psutil.Process().num_fds()
        for _ in range(20):
            with engine.committed.unlocked() as view:
                assert view.get(b"absent") is None
        assert psutil.Process().num_fds() <= descriptors + 1
        command = [sys.executable, "-c", take_lock, tmp_path / "data" / DATABASE_FILE]
        assert "BlockingIOError" in subprocess.run(command, capture_output=True, text=True).stderr
