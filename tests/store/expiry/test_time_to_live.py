"""Time to live: its settings, what expires and when, and what that costs."""

import pytest
import trio.testing

from daxstore.checking import find_faults
from daxstore.core import changelog
from daxstore.engine import walk
from daxstore.protocol.model.errors import ResourceNotFoundException, ValidationException
from daxstore.protocol.model.keys import prefix_bounds
from tests.support.store import EPOCH, table_definition
from tests.support.streams import DAY, advance, create, item, keys, put, records, settle

pytestmark = pytest.mark.usefixtures("mock_clock")  # time moves only when a test moves it

YEAR = 365.25 * DAY


async def set_expiry(store, enabled=True, attribute="expires", table="things"):
    wanted = {"Enabled": enabled, "AttributeName": attribute}
    reply = await store.call("UpdateTimeToLive", TableName=table, TimeToLiveSpecification=wanted)
    assert reply == {"TimeToLiveSpecification": wanted}


async def described(store):
    return (await store.call("DescribeTimeToLive", TableName="things"))["TimeToLiveDescription"]


async def left(store, table="things", **members):
    items = (await store.call("Scan", TableName=table, **members))["Items"]
    return sorted(each["id"]["S"] for each in items)


async def test_enabling_and_disabling(store):
    await create(store)
    assert await described(store) == {"TimeToLiveStatus": "DISABLED"}
    with pytest.raises(ValidationException, match="TimeToLive is already disabled"):
        await set_expiry(store, False)
    await set_expiry(store)
    assert await described(store) == {"TimeToLiveStatus": "ENABLED", "AttributeName": "expires"}
    with pytest.raises(ValidationException, match="TimeToLive is already enabled"):
        await set_expiry(store)
    for enabled in (True, False):
        with pytest.raises(ValidationException, match="current AttributeName is expires"):
            await set_expiry(store, enabled, "other")
    await set_expiry(store, False)
    assert await described(store) == {"TimeToLiveStatus": "DISABLED"}


async def test_a_missing_table_or_an_empty_name_is_refused(store):
    with pytest.raises(ValidationException, match=r"'timeToLiveSpecification\.attributeName'"):
        await set_expiry(store, attribute="")
    with pytest.raises(ResourceNotFoundException):
        await set_expiry(store)
    with pytest.raises(ResourceNotFoundException):
        await described(store)


async def test_only_past_numbers_under_five_years_old_expire(mock_clock, store):
    arn = await create(store)
    await set_expiry(store)
    kept = [
        item("ancient", expires=EPOCH - 5.01 * YEAR),
        item("future", expires=EPOCH + DAY),
        item("huge", expires="9e125"),
        item("milliseconds", expires=EPOCH * 1000),
        item("negative", expires=-1),
        item("none"),
        item("set") | {"expires": {"NS": [str(EPOCH - 60)]}},
        item("text") | {"expires": {"S": str(EPOCH - 60)}},
        item("zero", expires=0),
    ]
    gone = [item("old", expires=EPOCH - int(4.99 * YEAR)), item("recent", expires=EPOCH - 60)]
    await put(store, *kept, *gone)
    await advance(store, mock_clock, 1)
    assert await left(store) == [each["id"]["S"] for each in kept]

    await store.call("DeleteItem", TableName="things", Key=item("none"))
    *expired, deleted = [
        each for each in await records(store, arn) if each["eventName"] == "REMOVE"
    ]
    assert [record["dynamodb"]["OldImage"] for record in expired] == gone
    assert expired[0]["userIdentity"] == {
        "PrincipalId": "dynamodb.amazonaws.com",
        "Type": "Service",
    }
    assert "userIdentity" not in deleted


async def test_an_item_goes_at_its_latest_time(mock_clock, store):
    await create(store)
    await set_expiry(store)
    await put(store, *(item(key, expires=EPOCH + 100.5) for key in ("due", "renewed", "unset")))
    await put(store, item("hastened", expires=EPOCH + DAY))
    await advance(store, mock_clock, 1)
    await put(store, item("renewed", expires=EPOCH + 200), item("unset"))
    await put(store, item("hastened", expires=EPOCH + 50))
    for seconds, expected in [
        (48.9, ["due", "hastened", "renewed", "unset"]),
        (0.5, ["due", "renewed", "unset"]),
        (50, ["due", "renewed", "unset"]),
        (0.5, ["renewed", "unset"]),
        (100, ["unset"]),
    ]:
        await advance(store, mock_clock, seconds)
        assert await left(store) == expected


async def test_expiry_reaches_indexes_and_is_announced(mock_clock, store):
    index = {
        "IndexName": "by-time",
        "KeySchema": [{"AttributeName": "expires", "KeyType": "HASH"}],
        "Projection": {"ProjectionType": "ALL"},
    }
    types = table_definition(id="S", expires="N")["AttributeDefinitions"]
    await create(store, AttributeDefinitions=types, GlobalSecondaryIndexes=[index])
    await set_expiry(store)
    await put(store, item("a", expires=EPOCH + 10), item("b", expires=EPOCH + DAY))
    announced = []
    store.database.listen(lambda commit: announced.extend(commit.changes))
    await advance(store, mock_clock, 11)
    assert await left(store, IndexName="by-time") == ["b"]
    assert [(change.old.item()["id"], change.new) for change in announced] == [({"S": "a"}, None)]


async def test_a_backfill_goes_on_after_a_restart(mock_clock, storage):
    async with storage.open() as store:
        await store.call("CreateTable", **table_definition())
        await put(store, *(item(key, expires=EPOCH + 100 + key % 2 * DAY) for key in range(600)))
        await set_expiry(store)
        assert (await described(store))["TimeToLiveStatus"] == "ENABLING"
    async with storage.open() as store:
        await put(store, *(item(key) for key in range(0, 20, 2)))
        await settle(store)
        assert (await described(store))["TimeToLiveStatus"] == "ENABLED"
        await advance(store, mock_clock, 101)
        assert await left(store) == sorted(map(str, [*range(0, 20, 2), *range(1, 600, 2)]))


async def test_a_check_does_not_miss_the_entries_that_a_backfill_has_yet_to_add(store):
    await store.call("CreateTable", **table_definition())
    await put(store, *(item(key, expires=EPOCH + DAY) for key in range(600)))
    await set_expiry(store)
    assert list(find_faults(store.database.read_view().view, lambda _: None)) == []
    assert (await described(store))["TimeToLiveStatus"] == "ENABLING"


async def test_disabling_stops_expiry_and_frees_the_order(mock_clock, store):
    await create(store)
    await put(store, *(item(key, expires=EPOCH + 10) for key in range(300)))
    await set_expiry(store)
    read_view = store.database.read_view()
    space = read_view.table("things").expiry.space
    await set_expiry(store, False)
    await advance(store, mock_clock, 20)
    assert len(await left(store)) == 300
    assert list(walk(read_view.view, prefix_bounds(space))) == []


async def test_a_deleted_table_does_not_disturb_the_others(mock_clock, store, caplog):
    arns = [await create(store, name) for name in ("things", "other")]
    for name in ("things", "other"):
        await set_expiry(store, table=name)
        await put(store, item("a", expires=EPOCH + 10), table=name)
    await advance(store, mock_clock, 1)
    await store.call("DeleteTable", TableName="other")
    await advance(store, mock_clock, 10)
    assert [keys(await records(store, arn)) for arn in arns] == [["a", "a"], ["a"]]
    assert caplog.records == []


async def test_nothing_is_committed_while_nothing_is_due(mock_clock, store):
    await store.call("CreateTable", **table_definition())
    await set_expiry(store)
    await put(store, item("a", expires=EPOCH + DAY), item("b", expires=0))
    await advance(store, mock_clock, 1)
    view = store.database.read_view().view
    before, commits = changelog.last_sequence(view), []
    store.database.listen(commits.append)
    for _ in range(20):
        mock_clock.jump(60)
        await trio.testing.wait_all_tasks_blocked()
    assert (commits, changelog.last_sequence(view)) == ([], before)


async def test_a_delay_keeps_an_expired_item_readable(storage, mock_clock):
    async with storage.open(expiry_delay=DAY) as store:
        await create(store)
        await set_expiry(store)
        await put(store, item("a", expires=EPOCH + 10))
        await advance(store, mock_clock, DAY)
        assert await left(store) == ["a"]
        await advance(store, mock_clock, 20)
        assert await left(store) == []
