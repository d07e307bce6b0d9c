"""A node's store, apart from PostgreSQL: here it follows another store's engine."""

import time
from itertools import count

import pytest

from daxstore.core import prefetcher
from daxstore.engine.disk import DiskEngine
from daxstore.engine.memory import MemoryEngine
from daxstore.protocol.model.errors import InternalServerError
from daxstore.protocol.pending import wait
from daxstore.protocol.requests.pages import Scan
from daxstore.store import open_store
from tests.support.store import table_definition


def node_of(leader):
    pytest.importorskip("psycopg")
    from daxstore.cluster.freshness import Freshness
    from daxstore.cluster.node_store import NodeStore

    return NodeStore(leader.settings, Freshness(time.monotonic))


async def test_a_follower_tells_a_later_listener_of_a_deleted_table():
    engine, deleted = MemoryEngine(), []
    async with open_store(engine) as leader:
        node = node_of(leader)
        async with node.following(engine.committed) as apply:
            leader.follow_commits(apply)
            node.follow_deletions(lambda name, _: deleted.append(name))
            await leader.call("CreateTable", **table_definition())
            await leader.call("PutItem", TableName="things", Item={"id": {"S": "a"}})
            await node.call("GetItem", TableName="things", Key={"id": {"S": "a"}})
            await leader.call("DeleteTable", TableName="things")
    assert deleted == ["things"]


async def test_a_change_of_role_fails_the_reads_that_wait_for_a_prefetch(tmp_path, monkeypatch):
    engine = DiskEngine(tmp_path)
    async with open_store(engine) as leader:
        await leader.call("CreateTable", **table_definition())
        monkeypatch.setattr(prefetcher, "blocks_read", count(0, 1000).__next__)
        monkeypatch.setattr(prefetcher, "HIT_SECONDS", 100_000)
        node = node_of(leader)
        scan = Scan.parse(b'{"TableName": "things"}')
        async with node.following(engine.committed):
            node.expect_hits()
            reads = [
                node.submit(scan),
                node.read_page("", scan),
                node.read_items("", "things", [b"key"]),
            ]
        for read in reads:
            with pytest.raises(InternalServerError, match="role changed"):
                await wait(read)
