"""Batches, transactions and PartiQL with too little capacity."""

import pytest
import trio

from tests.support.capacity import definition, enforced, served, usage
from tests.support.items import item, refused
from tests.support.tables import ARN

EXCEEDED = "ProvisionedThroughputExceededException"
CANCELLED = "TransactionCanceledException"
KEYS = [item(id=f"k{number}") for number in range(8)]


@pytest.fixture
async def things():
    """It has four units of each kind. The table `roomy` has plenty."""
    async with enforced(definition(4, 4), burst_seconds=1) as things:
        await things.store.call("CreateTable", **definition(name="roomy"))
        yield things


async def test_a_batch_with_capacity_for_half_writes_half(autojump_clock, things):
    writes = [{"PutRequest": {"Item": key}} for key in KEYS[:7]]
    writes.append({"DeleteRequest": {"Key": KEYS[7]}})
    asked = {ARN: writes, "roomy": writes}
    call = things.store.call
    reply = await call("BatchWriteItem", RequestItems=asked, ReturnConsumedCapacity="TOTAL")
    assert reply["UnprocessedItems"] == {ARN: writes[4:]}
    assert [part["CapacityUnits"] for part in reply["ConsumedCapacity"]] == [4, 8]
    assert (await things.call("Scan"))["Count"] == 4
    await refused(call("BatchWriteItem", RequestItems=reply["UnprocessedItems"]), EXCEEDED)
    await trio.sleep(1)
    again = await call("BatchWriteItem", RequestItems=reply["UnprocessedItems"])
    assert again == {"UnprocessedItems": {}}
    assert (await things.call("Scan"))["Count"] == 7


async def test_a_batch_with_capacity_for_half_reads_half(autojump_clock, things):
    asked = {"things": {"Keys": KEYS, "ConsistentRead": True}}
    call = things.store.call
    reply = await call("BatchGetItem", RequestItems=asked, ReturnConsumedCapacity="TOTAL")
    assert reply["UnprocessedKeys"] == {"things": {"Keys": KEYS[4:], "ConsistentRead": True}}
    assert reply["ConsumedCapacity"] == [{"TableName": "things", "CapacityUnits": 4}]
    await refused(call("BatchGetItem", RequestItems=asked), EXCEEDED)
    reply = await call("BatchGetItem", RequestItems=asked | {"roomy": {"Keys": KEYS}})
    assert reply["UnprocessedKeys"] == asked


@pytest.mark.parametrize(
    ("operation", "action", "member"),
    [("TransactWriteItems", "Put", "Item"), ("TransactGetItems", "Get", "Key")],
)
async def test_a_transaction_costs_double_and_is_throttled_whole(
    autojump_clock, things, operation, action, member
):
    def transact(*places):
        actions = [{action: {"TableName": table, member: key}} for table, key in places]
        return things.store.call(operation, TransactItems=actions)

    await transact(("things", KEYS[0]), ("things", KEYS[1]))
    body = await refused(transact(("roomy", KEYS[0]), ("things", KEYS[2])), CANCELLED)
    spared, stopped = body["CancellationReasons"]
    assert spared == {"Code": "None"}
    assert stopped.keys() == {"Code", "Message"}
    assert stopped["Code"] == "ProvisionedThroughputExceeded"
    roomy = usage(things.store, "roomy")
    assert roomy.read + roomy.write == 0
    assert (await things.store.call("Scan", TableName="roomy"))["Count"] == 0


async def test_an_on_demand_tables_reason_is_a_throttling_error(autojump_clock, things):
    await things.store.call(
        "CreateTable", **definition(name="capped", OnDemandThroughput={"MaxWriteRequestUnits": 1})
    )
    statements = [{"Statement": "DELETE FROM capped WHERE id = 'a'"}]
    await things.store.call("ExecuteTransaction", TransactStatements=statements)
    call = things.store.call("ExecuteTransaction", TransactStatements=statements)
    assert (await refused(call, CANCELLED))["CancellationReasons"][0]["Code"] == "ThrottlingError"


@pytest.mark.parametrize(
    ("statement", "count"),
    [
        ("DELETE FROM things WHERE id = 'a'", 4),
        ("SELECT * FROM things WHERE id = 'a'", 8),
        ("SELECT * FROM things", 8),
        ("SELECT * FROM things WHERE id IN ['a', 'b', 'c']", 3),
    ],
)
async def test_a_statement_is_throttled_as_a_whole(autojump_clock, things, statement, count):
    def execute():
        return things.store.call("ExecuteStatement", Statement=statement)

    assert await served(execute, 12) == count
    await refused(execute(), EXCEEDED)


@pytest.mark.parametrize("verb", ["DELETE", "SELECT *"])
async def test_each_statement_of_a_batch_is_throttled_on_its_own(autojump_clock, things, verb):
    statements = [
        {"Statement": f"{verb} FROM things WHERE id = '{key}'", "ConsistentRead": True}
        for key in "abcdef"
    ]
    reply = await things.store.call("BatchExecuteStatement", Statements=statements)
    codes = [each.get("Error", {}).get("Code") for each in reply["Responses"]]
    assert codes == [None] * 4 + ["ProvisionedThroughputExceeded"] * 2


async def test_a_throttled_replay_has_a_reason_for_each_item(autojump_clock, things):
    places = [("roomy", KEYS[0]), ("things", KEYS[0])]
    actions = [{"Put": {"TableName": table, "Item": key}} for table, key in places]
    members = {"TransactItems": actions, "ClientRequestToken": "again"}
    for _ in range(3):  # the write, and two replays that use up the read units
        await things.store.call("TransactWriteItems", **members)
    body = await refused(things.store.call("TransactWriteItems", **members), CANCELLED)
    codes = [reason["Code"] for reason in body["CancellationReasons"]]
    assert codes == ["None", "ProvisionedThroughputExceeded"]
