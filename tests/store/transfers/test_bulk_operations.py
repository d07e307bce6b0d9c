import gzip
import json

import pytest
import trio

from daxstore.long_tasks import pages, runner
from tests.support.archive import (
    by_id,
    indexed_definition,
    item,
    json_lines,
    put_all,
    scan,
    spaces_in_use,
)
from tests.support.store import Storage, table_definition
from tests.support.tables import refusal, update

IF_NEW = {"ConditionExpression": "attribute_not_exists(id)"}


def lines(*records):
    return "".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records).encode()


async def start(store, source=(), **members):
    source = {"S3Bucket": "pail", "S3KeyPrefix": "in", "InputFormat": "DYNAMODB_JSON"} | dict(
        source
    )
    output = {"S3KeyPrefix": "out", "OutputType": ["ERROR", "CONDITION_CHECK_FAILURE"]}
    members = {
        "TableName": "things",
        "InputS3Configuration": source,
        "OutputS3Configuration": output,
    } | members
    reply = await store.call("StartBulkPutItems", **members)
    return {"BulkOperationArn": reply["BulkOperationDescription"]["BulkOperationArn"]}


async def described(store, named):
    return (await store.call("DescribeBulkOperation", **named))["BulkOperationDescription"]


async def ended(store, named):
    while "EndTime" not in (found := await described(store, named)):
        await trio.lowlevel.checkpoint()
    return found


def counts(found):
    return found["BulkOperationStatus"], found["ProcessedItemCount"], found["FailedItemCount"]


def report(bucket):
    """The lines of each kind, found through the manifest."""
    (manifest,) = bucket.glob("out/AWSDynamoDB/*/manifest.json")
    return [
        [json.loads(line) for line in (bucket / each["S3Key"]).read_bytes().splitlines()]
        for each in json.loads(manifest.read_bytes())["Files"]
    ]


async def test_good_items_are_put_and_the_rest_are_reported(store, bucket):
    await store.call("CreateTable", **indexed_definition())
    await put_all(store, [item(0, v="kept"), item(1, v="old")])
    (bucket / "in1").write_bytes(lines({"Item": item(0)} | IF_NEW, "", "{", {"Item": item(1)}))
    bad = [
        {"Item": {"other": {"S": "a"}}},
        {"Item": item(3), "TableName": "x"},
        {"Item": item(4), "ConditionExpression": "?"},
    ]
    (bucket / "in2").write_bytes(lines({"Item": item(2, colour="red")} | IF_NEW, *bad))
    done = await described(store, await start(store))
    assert counts(done) == ("COMPLETED_WITH_ERRORS", 7, 4)
    size = sum(path.stat().st_size for path in bucket.glob("in*"))
    assert done["ProcessedInputBytes"] == done["TotalInputBytes"] == size
    (usage,) = done["BulkOperationUsage"]
    assert (usage["BulkPutBytes"], usage["Table"]["BulkPutBytes"]) == (30, 17)
    assert usage["GlobalSecondaryIndexes"] == {"by-colour": {"BulkPutBytes": 13}}
    expected = [item(0, v="kept"), item(1), item(2, colour="red")]
    assert by_id(await scan(store, "things")) == by_id(expected)
    errors, unmet = report(bucket)
    assert [(each["S3Key"], each["Line"]) for each in errors] == [
        ("in1", 3),
        ("in2", 2),
        ("in2", 3),
        ("in2", 4),
    ]
    assert "Missing the key id" in errors[1]["Message"]
    assert unmet == [{"S3Key": "in1", "Line": 1, "Item": item(0), "ExistingItem": expected[0]}]
    await store.call("DeleteTable", TableName="things")
    assert await spaces_in_use(store) == set()


async def test_compressed_ion_with_a_condition(store, bucket):
    await store.call("CreateTable", **table_definition())
    condition = (
        'ConditionExpression:"#v = :v",ExpressionAttributeNames:{\'#v\':"v"},'
        "ExpressionAttributeValues:{':v':\"a\"}"
    )
    text = '{Item:{id:"k0",v:"a"}}' + "".join(
        f'{{Item:{{id:"k0",v:"{v}"}},{condition}}}' for v in "bc"
    )
    (bucket / "in").write_bytes(gzip.compress(text.encode()))
    named = await start(store, {"InputFormat": "ION", "InputCompressionType": "GZIP"})
    assert counts(await described(store, named)) == ("COMPLETED", 3, 0)
    assert await scan(store, "things") == [item(0, v="b")]


async def test_tokens_listings_and_refusals(store, bucket):
    assert (await refusal(start(store))).code == "ResourceNotFoundException"
    await store.call("CreateTable", **table_definition())
    first = await start(store, ClientToken="t")
    assert await start(store, ClientToken="t") == first
    error = await refusal(start(store, {"S3KeyPrefix": "x"}, ClientToken="t"))
    assert error.code == "IdempotentParameterMismatchException"
    assert "cannot have '..'" in (await refusal(start(store, {"S3KeyPrefix": "../x"}))).message
    assert "already ended" in (await refusal(store.call("CancelBulkOperation", **first))).message
    failed = await described(store, await start(store, {"S3Bucket": "none"}))
    assert (failed["BulkOperationStatus"], failed["FailureCode"]) == ("FAILED", "S3NoSuchBucket")
    page = await store.call("ListBulkOperations", MaxResults=1)
    rest = await store.call("ListBulkOperations", NextToken=page["NextToken"])
    listed = page["BulkOperationsSummaryList"] + rest["BulkOperationsSummaryList"]
    assert [each["BulkOperationStatus"] for each in listed] == ["FAILED", "COMPLETED"]
    await update(store, ReplicaUpdates=[{"Create": {"RegionName": "eu-west-1"}}])
    assert "global tables" in (await refusal(start(store))).message


@pytest.fixture
def slowly(monkeypatch):
    monkeypatch.setattr(runner, "HEAD_START", 0)
    monkeypatch.setattr(pages, "PAGE_ENTRIES", 4)


async def test_restarts_neither_skip_nor_repeat_a_record(storage, bucket, slowly):
    for name in ("in1", "in2"):
        (bucket / name).write_bytes(lines(*({"Item": item(n)} | IF_NEW for n in range(100))))
    async with storage.open(bucket_root=bucket.parent) as store:
        await store.call("CreateTable", **table_definition())
        named = await start(store)
    for reached in (10, 110):
        async with storage.open(bucket_root=bucket.parent) as store:
            while (found := await described(store, named))["ProcessedItemCount"] < reached:
                pass
            assert found["BulkOperationStatus"] == "IN_PROGRESS"
    async with storage.open(bucket_root=bucket.parent) as store:
        assert counts(await ended(store, named)) == ("COMPLETED", 200, 0)
        assert len(await scan(store, "things")) == 100
    assert [(e["S3Key"], e["Line"]) for e in report(bucket)[1]] == [
        ("in2", n + 1) for n in range(100)
    ]


@pytest.mark.parametrize("status", ["CANCELLED", "FAILED"])
async def test_a_paced_operation_stops_on_request_or_with_its_table(
    mock_clock, bucket, slowly, status
):
    (bucket / "in").write_bytes(json_lines(item(n) for n in range(40)))
    async with Storage().open(
        bucket_root=bucket.parent, regions=("us-east-1", "eu-west-1")
    ) as store:
        await store.call("CreateTable", **table_definition())
        named = await start(store, MaxWriteRequestUnits=1024)
        while not (await described(store, named))["ProcessedItemCount"]:
            pass
        for call in (
            start(store),
            update(store, ReplicaUpdates=[{"Create": {"RegionName": "eu-west-1"}}]),
        ):
            assert (await refusal(call)).code == "ResourceInUseException"
        if status == "CANCELLED":
            reply = await store.call("CancelBulkOperation", **named)
            assert reply["BulkOperationStatus"] == "CANCELLING"
            assert len(await scan(store, "things")) == 4
        else:
            await store.call("DeleteTable", TableName="things")
        mock_clock.jump(1)
        assert counts(await ended(store, named)) == (status, 4, 0)
