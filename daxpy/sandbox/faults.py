"""Makes calls fail as DynamoDB's can, by the rules that a test has set."""

from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import trio

from daxpy.cache.answers import Answer
from daxpy.calls import Call
from daxpy.net.errors import HangUp
from daxpy.sandbox.fault_rules import FaultRule
from daxpy.service import Answerer
from daxstore.protocol.model.errors import (
    DynamoError,
    InternalServerError,
    ThrottlingException,
    TransactionCanceledException,
)
from daxstore.protocol.model.table import table_arn
from daxstore.protocol.model.throttling import (
    OVER_PROVISIONED,
    ProvisionedThroughputExceededException,
)
from daxstore.protocol.pending import Later, spawn, then, wait
from daxstore.protocol.requests.base import STREAMS, TABLES
from daxstore.protocol.requests.names import table_name
from daxstore.protocol.requests.statements import StatementRequest

_CONFLICT = "Transaction is ongoing for the item"


class TransactionConflictException(DynamoError):
    pass


class Faults:
    """Each call takes every `latency` rule that strikes it, and the first other one."""

    def __init__(self, rules: list[FaultRule], nursery: trio.Nursery) -> None:
        self._rules = rules
        self._nursery = nursery

    def answer(self, answer: Answerer, call: Call) -> Later[Answer]:
        if call.route.service not in (TABLES, STREAMS):
            return answer(call)
        tables = [table_name(each.resource or "") for each in call.request().accesses()]
        delay, struck = 0.0, None
        for rule in self._rules:
            applies = rule.covers(call.route.operation) and rule.table in (None, *tables)
            if applies and (rule.seconds or struck is None) and rule.strikes():
                delay += rule.seconds or 0
                struck = struck if rule.seconds else rule
        if struck is not None:
            answer = partial(self._strike, struck, tables, answer)
        return spawn(self._nursery, _delayed, delay, answer, call) if delay else answer(call)

    def _strike(
        self, rule: FaultRule, tables: list[str], answer: Answerer, call: Call
    ) -> Later[Answer]:
        match rule.fault:
            case "throttle":
                raise _throttle(call, rule)
            case "conflict":
                raise _conflict(call, rule, tables)
            case "unprocessed":
                return _leave_unprocessed(call, rule, answer)
            case "drop":
                return spawn(self._nursery, _drop_reply, answer, call)
        raise InternalServerError("Internal server error")


async def _delayed(seconds: float, answer: Answerer, call: Call) -> Answer:
    await trio.sleep(seconds)
    return await wait(answer(call))


async def _drop_reply(answer: Answerer, call: Call) -> Answer:
    with suppress(DynamoError):
        await wait(answer(call))
    raise HangUp


def _throttle(call: Call, rule: FaultRule) -> DynamoError:
    traits = call.route.traits
    if traits.reads_items or traits.changes == "items":
        request = call.request()
        is_select = isinstance(request, StatementRequest) and request.only_reads
        kind = "Read" if traits.changes == "nothing" or is_select else "Write"
        arn = table_arn(call.route.region, rule.table or table_name(request.subject()))
        reason = {"reason": f"Table{kind}ProvisionedThroughputExceeded", "resource": arn}
        return ProvisionedThroughputExceededException(OVER_PROVISIONED, ThrottlingReasons=[reason])
    return ThrottlingException("Rate of requests exceeds the allowed throughput.")


def _conflict(call: Call, rule: FaultRule, tables: list[str]) -> DynamoError:
    """A transaction's conflict is on its first action, or its first one on the rule's table."""
    if "Transact" not in call.route.operation:
        return TransactionConflictException(_CONFLICT)
    reasons: list[dict[str, object]] = [{"Code": "None"} for _ in tables]
    place = tables.index(rule.table) if rule.table else 0
    reasons[place] = {"Code": "TransactionConflict", "Message": _CONFLICT}
    return TransactionCanceledException.of(reasons)


def _leave_unprocessed(call: Call, rule: FaultRule, answer: Answerer) -> Later[Answer]:
    """Carry out a batch without the later half of each struck table's part, rounded up."""
    members = msgspec.json.decode(call.body)
    is_read = call.route.traits.reads_items
    kept: dict[str, Any] = {}
    left: dict[str, Any] = {}
    for table, part in members["RequestItems"].items():
        listed = part["Keys"] if is_read else part
        count = len(listed) // 2 if rule.table in (None, table_name(table)) else len(listed)
        for side, share in (kept, listed[:count]), (left, listed[count:]):
            if share:
                side[table] = part | {"Keys": share} if is_read else share
    if not kept:
        raise _throttle(call, rule)  # DynamoDB does so when it can process nothing of a batch.

    def add_left(served: Answer) -> Answer:
        reply = msgspec.json.decode(served.body)
        unprocessed = reply["UnprocessedKeys" if is_read else "UnprocessedItems"]
        for table, part in left.items():
            if is_read:
                reply["Responses"].setdefault(table, [])
                part["Keys"] += unprocessed.get(table, {}).get("Keys", ())
            unprocessed[table] = part if is_read else part + unprocessed.get(table, [])
        return msgspec.structs.replace(served, body=msgspec.json.encode(reply))

    smaller = Call(call.route, msgspec.json.encode(members | {"RequestItems": kept}))
    return then(answer(smaller), add_left)
