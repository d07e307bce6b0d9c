"""A node's store, apart from PostgreSQL: here it follows another store's memory."""

import time

import pytest

from daxstore.engine.memory import MemoryEngine
from daxstore.store import open_store
from tests.support.store import table_definition


async def test_a_follower_tells_a_later_listener_of_a_deleted_table():
    pytest.importorskip("psycopg")
    from daxstore.cluster.freshness import Freshness
    from daxstore.cluster.node_store import NodeStore

    engine, deleted = MemoryEngine(), []
    async with open_store(engine) as leader:
        node = NodeStore(leader.settings, Freshness(time.monotonic))
        async with node.following(engine.committed) as apply:
            leader.follow_commits(apply)
            node.follow_deletions(lambda name, _: deleted.append(name))
            await leader.call("CreateTable", **table_definition())
            await leader.call("PutItem", TableName="things", Item={"id": {"S": "a"}})
            await node.call("GetItem", TableName="things", Key={"id": {"S": "a"}})
            await leader.call("DeleteTable", TableName="things")
    assert deleted == ["things"]
