"""A read that pauses tells the slicer how much memory it holds, so that the limit applies to it."""

import msgspec
import pytest

from daxstore.protocol.operations import request_type
from daxstore.protocol.pending import wait
from tests.support import streams
from tests.support.store import Storage, table_definition

KEYS = [{"S": str(number)} for number in range(20)]


@pytest.mark.parametrize("operation", ["Scan", "ExecuteStatement", "GetRecords"])
async def test_what_is_read_before_a_pause_is_counted(operation):
    async with Storage().open() as store:
        made = await store.call("CreateTable", **table_definition() | streams.streamed())
        position = await streams.iterator(store, made["TableDescription"]["LatestStreamArn"])
        for key in KEYS:
            item = {"id": key, "text": {"S": "x" * 30_000}}
            await store.call("PutItem", TableName="things", Item=item)
        select = f"SELECT * FROM things WHERE id IN [{', '.join('?' * len(KEYS))}]"
        members = {
            "Scan": {"TableName": "things"},
            "ExecuteStatement": {"Statement": select, "Parameters": KEYS},
            "GetRecords": {"ShardIterator": position},
        }
        reply = store.submit(request_type(operation).parse(msgspec.json.encode(members[operation])))
        assert store.database.slicer.held > 100_000
        await wait(reply)
        assert store.database.slicer.held == 0
