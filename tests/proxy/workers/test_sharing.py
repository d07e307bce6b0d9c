"""The races and rules behind the workers, forced in one process."""

import os
import socket
from math import inf

import pytest
import trio

from daxpy.cache.settings import CacheSettings
from daxpy.http.connection import HttpProtocol
from daxpy.http.cores import usable_cores
from daxpy.http.messages import Response
from daxpy.net.pollers import maybe_open_poller
from daxpy.net.server import Limits, SocketServer
from daxpy.workers.commits import Announcer, CommitFeed, Committed, Flushed
from daxpy.workers.memory import SharedMemory, open_anonymous_file
from daxpy.workers.sockets import SocketChannel
from daxpy.workers.tickets import LendingTables, LentTicket, terms_of
from daxstore.engine.disk import DiskEngine
from daxstore.engine.reader import FileReader
from daxstore.following import follow_store
from daxstore.protocol.model.schema import KeyAttribute, KeySchema, TableSchema
from daxstore.store import open_store
from tests.support.admin import KEY
from tests.support.server import settings_of
from tests.support.store import table_definition

SCHEMA = TableSchema("things", "arn", KeySchema((KeyAttribute("id", "S"),)), {})


@pytest.fixture
def memory():
    with os.fdopen(open_anonymous_file(), "rb") as file:
        yield SharedMemory(file.fileno(), 2)


@pytest.mark.parametrize(
    "void",
    [
        lambda tables, table: table.items_changed([b"key"], [b"partition"]),
        lambda tables, table: table.trust_until(-inf),
        lambda tables, table: tables.flush(),
        lambda tables, table: tables.forget(table),
        lambda tables, table: (tables.forget(table), tables.open("", SCHEMA).trust_until()),
    ],
    ids=["written", "cut off", "flushed", "dropped", "cell reused"],
)
def test_a_lent_ticket_is_void_when_the_owners_is(memory, void):
    tables = LendingTables(CacheSettings(), lambda: 0.0, memory)
    table = tables.open("", SCHEMA)
    table.trust_until()
    lent = LentTicket(memory, terms_of(table.item_ticket(b"key")))
    assert lent.holds(5)
    assert not lent.holds(301)
    void(tables, table)
    assert not lent.holds(5)


async def test_a_snapshot_that_is_ahead_waits_for_its_notice(tmp_path, memory):
    """SQLite shows the put, but the owner has announced only the table."""
    near, far = socket.socketpair()
    async with open_store(DiskEngine(tmp_path)) as store:
        channel, held, applied = SocketChannel(near, None, print), [], []
        announcer = Announcer(memory, lambda: [channel])
        announcer.follow(store)
        reader = FileReader(tmp_path, None)
        async with follow_store(reader, store.settings) as copy:
            feed = CommitFeed(far, memory, announcer.position(), (copy, reader), applied.append)
            await store.call("CreateTable", **table_definition())
            announce, announcer.announce = announcer.announce, held.append
            await store.call("PutItem", TableName="things", Item=KEY)
            block_and_read = feed._channel.block_and_read

            def announce_when_awaited():
                if feed._received == memory.announced[0]:
                    announce(held.pop(0))
                block_and_read()

            feed._channel.block_and_read = announce_when_awaited
            feed.catch_up()
            for event in applied:
                if isinstance(event, Committed):
                    copy.apply(event.notice)
            assert [item.table for item in applied[-1].notice.items] == ["things"]
            assert await copy.call("GetItem", TableName="things", Key=KEY) == {"Item": KEY}
    for sock in near, far:
        sock.close()


@pytest.mark.parametrize("open_poller", [maybe_open_poller, lambda: None], ids=["plain", "as TLS"])
async def test_a_worker_catches_up_between_pipelined_requests(nursery, open_poller):
    """Otherwise a read could miss the write that was answered just before it."""
    steps = []
    server = SocketServer(
        [HttpProtocol(lambda _: lambda _: steps.append("answer") or Response(b""))],
        Limits(),
        open_poller=open_poller,
        before_answering=lambda: steps.append("catch up"),
    )
    listener, head = socket.create_server(("127.0.0.1", 0)), b"GET / HTTP/1.1\r\nHost: a\r\n"
    await nursery.start(server.serve, [listener])
    async with await trio.open_tcp_stream(*listener.getsockname()) as stream:
        await stream.send_all((head + b"\r\n") * 2 + head + b"Connection: close\r\n\r\n")
        while await stream.receive_some():
            pass
    assert " ".join(steps).count("catch up answer") == 3


async def test_a_worker_that_fails_to_apply_an_event_answers_nothing_more_and_ends(memory):
    def apply(event):
        if isinstance(event, Flushed):
            raise OSError

    near, far = socket.socketpair()
    with near:
        announcer = Announcer(memory, lambda: [SocketChannel(near, None, print)])
        feed = CommitFeed(far, memory, announcer.position(), None, apply)
        announcer.announce(Flushed(None))
        with pytest.raises(OSError):  # noqa: PT011
            feed.catch_up()
        with pytest.raises(EOFError):
            feed.catch_up()
        with pytest.raises(EOFError):
            await feed.run()


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"pod/cpu.max": "300000 100000", "pod/own/cpu.max": "max 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_auto_keeps_within_a_containers_quota(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": "0::/pod/own\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


def test_auto_is_a_number_once_loaded():
    assert settings_of(server={"workers": "auto"}).server.workers == usable_cores()
