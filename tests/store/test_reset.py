from contextlib import aclosing
from functools import partial

import pytest
import trio

from daxstore.core.records import Records
from daxstore.engine import walk
from daxstore.protocol.model.errors import DynamoError
from daxstore.reset import reset, take_snapshot
from daxstore.streams.subscriptions import Subscription
from tests.support import replicas, streams
from tests.support.archive import arn_of, indexed_definition, item, put_all, scan, set_recovery
from tests.support.audit import audit
from tests.support.capacity import WRITE, definition, enforced, scale, with_index
from tests.support.store import Storage, table_definition
from tests.support.tables import provisioned, units, update

REGIONS = ("us-east-1", "eu-west-1")
MARK = "left-over"
BOTH = pytest.mark.parametrize("keep_tables", [False, True])


@pytest.fixture
async def store():
    async with Storage().open(regions=REGIONS) as store:
        yield store


def stored(store):
    view = store.database.read_view().view
    return [entry for entries in walk(view, (b"", b"\xff" * 9)) for entry in entries]


async def create(store, name="things"):
    members = indexed_definition(name) | streams.streamed()
    return (await store.call("CreateTable", **members))["TableDescription"]["LatestStreamArn"]


async def transact(store, number):
    put = {"Put": {"TableName": "things", "Item": item(number, colour=MARK)}}
    await store.call("TransactWriteItems", TransactItems=[put], ClientRequestToken=MARK)


async def use_everything(store):
    stream = await create(store)
    await set_recovery(store)
    expiry = {"Enabled": True, "AttributeName": "until"}
    await store.call("UpdateTimeToLive", TableName="things", TimeToLiveSpecification=expiry)
    await store.call("TagResource", ResourceArn=arn_of(), Tags=[{"Key": "team", "Value": "blue"}])
    await put_all(store, [item(n, colour=MARK) | {"until": {"N": "4e9"}} for n in range(100)])
    await transact(store, 100)
    await store.call("CreateBackup", TableName="things", BackupName=MARK)
    await create(store, MARK)
    await set_recovery(store, name=MARK)
    await store.call("DeleteTable", TableName=MARK)
    await store.call("CreateTable", REGIONS[1], **table_definition("abroad"))
    await store.call("PutItem", REGIONS[1], TableName="abroad", Item=item(1, colour=MARK))
    return stream


async def test_only_the_header_outlasts_a_reset_of_everything(store):
    stream = await use_everything(store)
    position = await streams.iterator(store, stream)
    await reset(store.database)
    assert [key for key, _ in stored(store) if b"header" not in key] == []
    for region in REGIONS:
        assert (await store.call("ListTables", region))["TableNames"] == []
    await create(store)
    with pytest.raises(DynamoError, match=r"not found|not exist"):
        await store.call("GetRecords", ShardIterator=position)


async def test_a_reset_of_items_keeps_tables_as_they_are_defined(store):
    stream = await use_everything(store)
    await reset(store.database, keep_tables=True)
    assert not any(MARK.encode() in key + value for key, value in stored(store))
    table = (await store.call("DescribeTable", TableName="things"))["Table"]
    assert (table["ItemCount"], table["GlobalSecondaryIndexes"][0]["ItemCount"]) == (0, 0)
    assert (await store.call("ListTagsOfResource", ResourceArn=arn_of()))["Tags"]
    assert (await store.call("ListBackups", BackupType="ALL"))["BackupSummaries"] == []
    assert [each["StreamArn"] for each in (await store.call("ListStreams"))["Streams"]] == [stream]

    await transact(store, 101)  # the same token, with another body
    assert await scan(store, "things", IndexName="by-colour") == [item(101, colour=MARK)]
    (record,) = await streams.records(store, stream)
    assert record["dynamodb"]["Keys"] == item(101)
    audit(store)


@BOTH
async def test_records_that_reset_has_never_heard_of_are_deleted(store, keep_tables):
    novel = Records("novel", str)
    await store.database.write(lambda txn: novel.put(txn, b"key", MARK))
    await reset(store.database, keep_tables)
    assert novel.get(store.database.read_view().view, b"key") is None


async def test_no_earlier_change_of_capacity_limits_the_next(autojump_clock):
    async def use_up_the_day(store):
        for _ in range(4):
            await update(store, BillingMode="PAY_PER_REQUEST")
            await update(store, **provisioned(50, 50), **lowered_index(50))
        for read in (49, 48, 47, 46):
            await update(store, ProvisionedThroughput=units(read, 50), **lowered_index(read))

    def lowered_index(read):
        change = {"IndexName": "by-g", "ProvisionedThroughput": units(read, 50)}
        return {"GlobalSecondaryIndexUpdates": [{"Update": change}]}

    async with enforced(definition(50, 50, **with_index(50, 50))) as things:
        await use_up_the_day(things.store)
        await reset(things.store.database, keep_tables=True)
        await use_up_the_day(things.store)
        table = (await things.call("DescribeTable"))["Table"]
    assert table["ProvisionedThroughput"]["NumberOfDecreasesToday"] == 4


async def test_auto_scaling_keeps_its_policies_and_forgets_its_activities(store):
    async def listed(what):
        return (await store.call(f"Describe{what}", ServiceNamespace="dynamodb"))[what]

    await store.call("CreateTable", **definition(5, 5))
    await scale(store, WRITE, 10, 20)
    assert await listed("ScalingActivities")
    await reset(store.database, keep_tables=True)
    assert await listed("ScalingPolicies")
    assert await listed("ScalingActivities") == []


async def test_writes_in_the_same_commit_leave_the_totals_right(store):
    await create(store)
    async with trio.open_nursery() as nursery:
        for number in range(40):
            nursery.start_soon(put_all, store, [item(number, colour="red")])
            if number == 20:
                nursery.start_soon(partial(reset, store.database, keep_tables=True))
    audit(store)


@BOTH
async def test_a_backup_that_is_under_way_does_not_come_back(store, keep_tables):
    await create(store)
    await put_all(store, [item(number, text=MARK) for number in range(2000)])
    async with trio.open_nursery() as nursery:
        nursery.start_soon(partial(store.call, "CreateBackup", TableName="things", BackupName=MARK))
        while not (await store.call("ListBackups"))["BackupSummaries"]:
            pass
        await reset(store.database, keep_tables)
    assert not any(MARK.encode() in key + value for key, value in stored(store))


@BOTH
async def test_a_global_table_delivers_nothing_from_before(keep_tables, autojump_clock):
    async def make_global():
        await create(store)
        replica = {"Create": {"RegionName": REGIONS[1]}}
        await store.call("UpdateTable", TableName="things", ReplicaUpdates=[replica])
        await trio.sleep(10)

    async with Storage().open(regions=REGIONS, global_table_lag=1) as store:
        await make_global()
        await put_all(store, [item(1)])
        await reset(store.database, keep_tables)
        if not keep_tables:
            await make_global()
        await put_all(store, [item(2)])
        await trio.sleep(10)
        assert await scan(store, "things", REGIONS[1]) == [item(2)]


async def test_a_store_on_disk_is_refused(tmp_path):
    async with Storage(tmp_path / "data").open() as store:
        await create(store)
        with pytest.raises(TypeError, match="in memory"):
            await reset(store.database)
        assert (await store.call("ListTables"))["TableNames"] == ["things"]


@BOTH
async def test_a_subscription_goes_on_with_the_records_that_follow(store, keep_tables):
    await create(store)
    subscription = Subscription(store.database, "trigger", "", "things")
    await subscription.open(latest=False)
    await put_all(store, [item(1)])
    await reset(store.database, keep_tables)
    if not keep_tables:
        assert await subscription.read(10) is None
        await create(store)
    await put_all(store, [item(2)])
    _, page = await subscription.read(10)
    assert [record.members["dynamodb"]["Keys"] for record in page.records] == [item(2)]


async def test_a_global_table_that_a_snapshot_brings_back_replicates(autojump_clock):
    async with Storage().open(regions=replicas.REGIONS) as store:
        east, west, _ = await replicas.global_table(store, [replicas.WEST])
        snapshot = await take_snapshot(store.database)
        await east.change("Delete", replicas.WEST)
        await trio.sleep(1)
        await reset(store.database, to=snapshot)
        await east.put(streams.item("a"))
        await trio.sleep(1)
        assert list(await west.items()) == ["a"]


async def test_a_write_that_is_on_its_way_to_a_replica_does_not_outlast_a_rewind(
    autojump_clock, monkeypatch
):
    async with Storage().open(regions=replicas.REGIONS, global_table_lag=1) as store:
        east, west, _ = await replicas.global_table(store, [replicas.WEST])
        await trio.sleep(10)
        snapshot, write = await take_snapshot(store.database), store.database.write
        await east.put(streams.item("a"))

        async def rewind_first(job):
            """The next job is the delivery, which has read its page by now."""
            monkeypatch.undo()
            await reset(store.database, to=snapshot)
            return await write(job)

        monkeypatch.setattr(store.database, "write", rewind_first)
        await trio.sleep(2)
        assert await east.items() == await west.items() == {}


async def test_the_followers_of_kinesis_destinations_hear_of_a_reset():
    stream = "arn:aws:kinesis:us-east-1:000000000000:stream/changes"
    async with (
        Storage().open(kinesis_url="http://127.0.0.1:1") as store,
        aclosing(store.destinations()) as changes,
    ):
        await create(store)
        await store.call("EnableKinesisStreamingDestination", TableName="things", StreamArn=stream)
        assert len(await anext(changes)) == len(await anext(changes)) == 1
        store.reset()
        assert await anext(changes) == {}


async def test_a_deleted_table_comes_back_whole(store, autojump_clock):
    await create(store)
    await put_all(store, [item(n) for n in range(1000)])
    snapshot = await take_snapshot(store.database)
    await store.call("DeleteTable", TableName="things")
    await reset(store.database, to=snapshot)
    await trio.sleep(1)
    assert len(await scan(store, "things")) == 1000
    audit(store)
