"""Each type of operation: the request that it makes, and what a right reply holds. No I/O."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from daxload.scenarios import OperationSpec, OperationType
from daxload.table import ITEMS_PER_PARTITION, STAGES, Json, LoadTable


class LoadCall(NamedTuple):
    """A request before it is signed. `numbers` are the items that it names."""

    operation: OperationSpec
    action: str
    body: bytes
    numbers: Sequence[int]


class _CallKind(NamedTuple):
    action: str
    request: Callable[[LoadTable, OperationSpec, Sequence[int]], Json]
    is_right: Callable[[LoadTable, LoadCall, Json], bool]
    batch: int | None = None  # the default number of keys in a call, if more than one


def key_count(operation: OperationSpec) -> int:
    """How many distinct keys one call needs."""
    batch = _KINDS[operation.type].batch
    return 1 if batch is None else operation.items or batch


def make_call(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> LoadCall:
    kind = _KINDS[operation.type]
    body = msgspec.json.encode(kind.request(table, operation, numbers))
    return LoadCall(operation, kind.action, body, numbers)


def is_right(table: LoadTable, call: LoadCall, body: bytes) -> bool:
    """Whether the body of a successful reply is what the call should have got."""
    try:
        reply = msgspec.json.decode(body, type=Json)
        return _KINDS[call.operation.type].is_right(table, call, reply)
    except (msgspec.MsgspecError, UnicodeDecodeError, KeyError, TypeError):
        return False


def put_requests(table: LoadTable, numbers: Sequence[int]) -> Json:
    """A BatchWriteItem request that writes a new revision of each item."""
    puts = [{"PutRequest": {"Item": table.item(n, table.next_revision())}} for n in numbers]
    return {"RequestItems": {table.name: puts}}


# Requests


def _read(operation: OperationSpec, request: Json) -> Json:
    if operation.consistent:
        request["ConsistentRead"] = True
    return request


def _page(table: LoadTable, operation: OperationSpec, request: Json) -> Json:
    if operation.items:
        request["Limit"] = operation.items
    return _read(operation, {"TableName": table.name, **request})


def _get(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> Json:
    return _read(operation, {"TableName": table.name, "Key": table.key(numbers[0])})


def _get_absent(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> Json:
    return _get(table, operation, [table.keys + table.next_revision()])


def _query(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> Json:
    values = {":customer": table.key_values(numbers[0])[0]}
    condition = {"KeyConditionExpression": "pk = :customer", "ExpressionAttributeValues": values}
    return _page(table, operation, condition)


def _scan(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> Json:
    request = {
        "ExclusiveStartKey": table.key(numbers[0]),
        "FilterExpression": "stage = :stage",
        "ExpressionAttributeValues": {":stage": {"S": f"stage-{numbers[0] % STAGES}"}},
    }
    return _page(table, operation, request)


def _batch_get(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> Json:
    keys = {"Keys": [table.key(number) for number in numbers]}
    return {"RequestItems": {table.name: _read(operation, keys)}}


def _transact_get(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> Json:
    return {"TransactItems": [{"Get": _get(table, operation, [number])} for number in numbers]}


def _partiql_select(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> Json:
    statement = f'SELECT * FROM "{table.name}" WHERE pk = ? AND sk = ?'
    return _read(operation, {"Statement": statement, "Parameters": table.key_values(numbers[0])})


def _put(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> Json:
    return {"TableName": table.name, "Item": table.item(numbers[0], table.next_revision())}


def _update(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> Json:
    return {
        "TableName": table.name,
        "Key": table.key(numbers[0]),
        "UpdateExpression": "SET revision = :revision",
        "ExpressionAttributeValues": {":revision": {"N": str(table.next_revision())}},
    }


def _batch_write(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> Json:
    return put_requests(table, numbers)


def _transact_write(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> Json:
    exists = {"ConditionExpression": "attribute_exists(pk)"}
    puts = [{"Put": _put(table, operation, [n])} for n in numbers[::2]]
    updates = [{"Update": _update(table, operation, [n]) | exists} for n in numbers[1::2]]
    return {"TransactItems": puts + updates}


def _partiql_update(table: LoadTable, operation: OperationSpec, numbers: Sequence[int]) -> Json:
    return {
        "Statement": f'UPDATE "{table.name}" SET revision = ? WHERE pk = ? AND sk = ?',
        "Parameters": [{"N": str(table.next_revision())}, *table.key_values(numbers[0])],
    }


# Replies


def _items_are(table: LoadTable, items: Sequence[Json], numbers: Sequence[int]) -> bool:
    return [table.number_of(item) for item in items] == list(numbers)


def _has_item(table: LoadTable, call: LoadCall, reply: Json) -> bool:
    return _items_are(table, [reply["Item"]], call.numbers)


def _has_no_item(table: LoadTable, call: LoadCall, reply: Json) -> bool:
    return "Item" not in reply


def _has_items(table: LoadTable, call: LoadCall, reply: Json) -> bool:
    return _items_are(table, reply["Items"], call.numbers)


def _has_partition(table: LoadTable, call: LoadCall, reply: Json) -> bool:
    first = call.numbers[0] - call.numbers[0] % ITEMS_PER_PARTITION
    expected = range(first, min(first + ITEMS_PER_PARTITION, table.keys))[: call.operation.items]
    if "LastEvaluatedKey" in reply:  # a page may stop early, at 1 MB
        expected = expected[: max(1, len(reply["Items"]))]
    return _items_are(table, reply["Items"], expected)


def _has_one_stage(table: LoadTable, call: LoadCall, reply: Json) -> bool:
    numbers = [table.number_of(item) for item in reply["Items"]]
    stage = call.numbers[0] % STAGES
    kept = all(number is not None and number % STAGES == stage for number in numbers)
    return kept and reply["Count"] == len(numbers)


def _has_batch(table: LoadTable, call: LoadCall, reply: Json) -> bool:
    found = [table.number_of(item) for item in reply["Responses"][table.name]]
    return len(found) == len(call.numbers) and set(found) == set(call.numbers)


def _has_responses(table: LoadTable, call: LoadCall, reply: Json) -> bool:
    return _items_are(table, [response["Item"] for response in reply["Responses"]], call.numbers)


def _all_processed(table: LoadTable, call: LoadCall, reply: Json) -> bool:
    return not reply.get("UnprocessedItems")


_KINDS: dict[OperationType, _CallKind] = {
    "get": _CallKind("GetItem", _get, _has_item),
    "get-absent": _CallKind("GetItem", _get_absent, _has_no_item),
    "query": _CallKind("Query", _query, _has_partition),
    "scan": _CallKind("Scan", _scan, _has_one_stage),
    "batch-get": _CallKind("BatchGetItem", _batch_get, _has_batch, batch=25),
    "transact-get": _CallKind("TransactGetItems", _transact_get, _has_responses, batch=2),
    "partiql-select": _CallKind("ExecuteStatement", _partiql_select, _has_items),
    "put": _CallKind("PutItem", _put, _all_processed),
    "update": _CallKind("UpdateItem", _update, _all_processed),
    "batch-write": _CallKind("BatchWriteItem", _batch_write, _all_processed, batch=25),
    "transact-write": _CallKind("TransactWriteItems", _transact_write, _all_processed, batch=2),
    "partiql-update": _CallKind("ExecuteStatement", _partiql_update, _all_processed),
}
