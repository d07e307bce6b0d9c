"""ExecuteStatement, BatchExecuteStatement and ExecuteTransaction.

A statement is translated to a Get, Put, Update, Delete or Check action, and then runs through the
same code as the other item operations.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import msgspec

from daxstore.core.database import Database
from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Transaction
from daxstore.items.costs import by_table, metered_row, write_cost
from daxstore.items.single import returned
from daxstore.items.statement_pages import select_page
from daxstore.items.transactions import reason, transact_get_items, transact_write_items
from daxstore.items.writes import LocatedWrite, locate, metered_write
from daxstore.protocol.model.capacity import Consumed
from daxstore.protocol.model.errors import DynamoError, ValidationException
from daxstore.protocol.model.schema import TableSchema
from daxstore.protocol.model.table import Table
from daxstore.protocol.pending import Later
from daxstore.protocol.replies import projected
from daxstore.protocol.requests.actions import Get
from daxstore.protocol.requests.items import ReturnValues
from daxstore.protocol.requests.keys import check_distinct, checked_key
from daxstore.protocol.requests.statement_actions import BoundStatement
from daxstore.protocol.requests.statements import (
    BatchExecuteStatement,
    ExecuteStatement,
    ExecuteTransaction,
    refusal_in_transaction,
)
from daxstore.protocol.requests.transactions import TransactGetItems, TransactWriteItems
from daxstore.protocol.slices import Sliced

T = TypeVar("T")

# A batch pauses only after statements that cost more than this. 25 cheaper ones fit one slice.
_UNITS_WITHOUT_PAUSE = 1

_encode = msgspec.json.Encoder().encode


class _Lookup(msgspec.Struct):
    """A read of one item, with the table and the encoded key that it is for."""

    get: Get
    table: Table
    key: bytes


_Outcome = tuple[object, Consumed]
"""The item that a statement returns (ready to encode, or None), and the capacity it consumed."""


def execute_statement(database: Database, region: str, request: ExecuteStatement) -> Later[bytes]:
    (bound,) = request.statements

    def write(txn: Transaction) -> bytes:
        return _single_reply(request, *_write(txn, bound, _target(txn, bound)))

    if not bound.only_reads:
        return database.submit(write, region)
    read_view = database.read_view(region)
    table = read_view.table(bound.table)
    get = bound.get(table.schema)
    if get is None or request.next_token is not None:
        return database.slicer.start(_select(read_view, bound, request))
    return _single_reply(request, *_read(read_view, bound, _look_up(table, get)))


def _select(read_view: ReadView, bound: BoundStatement, request: ExecuteStatement) -> Sliced[bytes]:
    selected = yield from select_page(read_view, bound, request)
    items = msgspec.Raw(b"[%b]" % b",".join(selected.items))
    return _reply(request, {"Items": items, **selected.cursor}, selected.consumed)


def _single_reply(request: ExecuteStatement, item: object, consumed: Consumed) -> bytes:
    return _reply(request, {"Items": [] if item is None else [item]}, consumed)


def _reply(request: ExecuteStatement, reply: dict[str, object], consumed: Consumed) -> bytes:
    if request.capacity != "NONE":
        reply["ConsumedCapacity"] = consumed.wire(request.statements[0].table, request.capacity)
    return _encode(reply)


def batch_execute(database: Database, region: str, request: BatchExecuteStatement) -> Later[bytes]:
    if all(bound.only_reads for bound in request.statements):
        return database.slicer.start(
            _batch(database.read_view(region), request, _batch_lookup, _read)
        )
    return database.submit(lambda txn: _batch(txn, request, _target, _write), region)


def _batch(
    read_view: ReadView,
    request: BatchExecuteStatement,
    find_place: Callable[[ReadView, BoundStatement], LocatedWrite | _Lookup],
    run: Callable[[Any, BoundStatement, Any], _Outcome],
) -> Sliced[bytes]:
    """Each statement fails separately. Its response has a `TableName` only if its key was valid."""
    responses: list[dict[str, object]] = [{} for _ in request.members]
    runnable = []
    for member, response in zip(request.members, responses, strict=True):
        if not isinstance(member, BoundStatement):
            response["Error"] = reason(member)
            continue
        try:
            runnable.append((member, find_place(read_view, member), response))
        except DynamoError as error:
            response["Error"] = reason(error)
    check_distinct([place.table.space + place.key for _, place, _ in runnable])
    costs = []
    for bound, place, response in runnable:
        response["TableName"] = bound.table
        try:
            item, consumed = run(read_view, bound, place)
        except DynamoError as error:
            response["Error"] = reason(error)
            yield
            continue
        costs.append((bound.table, consumed))
        if item is not None:
            response["Item"] = item
        if consumed.total > _UNITS_WITHOUT_PAUSE:
            yield len(item) if isinstance(item, msgspec.Raw) else 0
    if request.capacity == "NONE":
        return _encode({"Responses": responses})
    return _encode({"Responses": responses, "ConsumedCapacity": by_table(costs, request.capacity)})


def _batch_lookup(read_view: ReadView, bound: BoundStatement) -> _Lookup:
    table = read_view.table(bound.table)
    return _look_up(table, _sole_get(bound, table.schema, "BatchExecuteStatement"))


def execute_transaction(
    database: Database, region: str, request: ExecuteTransaction
) -> Later[bytes]:
    def write_all(txn: Transaction) -> Sliced[bytes]:
        writes = _actions(txn, request, BoundStatement.write)
        transaction = TransactWriteItems(writes, request.token, request.capacity)
        return _encode({"Responses": [], **(yield from transact_write_items(txn, transaction))})

    if not request.only_reads:
        return database.submit(write_all, region)
    return database.slicer.start(_read_all(database.read_view(region), request))


def _read_all(read_view: ReadView, request: ExecuteTransaction) -> Sliced[bytes]:
    gets = _actions(read_view, request, partial(_sole_get, operation="ExecuteTransaction"))
    reply = yield from transact_get_items(read_view, TransactGetItems(gets, request.capacity))
    return _encode(reply)


def _actions(
    read_view: ReadView,
    request: ExecuteTransaction,
    action: Callable[[BoundStatement, TableSchema], T],
) -> list[T]:
    actions = []
    for place, bound in enumerate(request.statements):
        try:
            actions.append(action(bound, read_view.table(bound.table).schema))
        except ValidationException as error:
            raise refusal_in_transaction(place, error) from None
    return actions


def _sole_get(bound: BoundStatement, schema: TableSchema, operation: str) -> Get:
    get = bound.get(schema)
    if get is None:
        raise ValidationException(
            f"Select statements within {operation} must specify the primary key in the where "
            "clause."
        )
    return get


def _look_up(table: Table, get: Get) -> _Lookup:
    return _Lookup(get, table, checked_key(table.schema, get.key))


def _read(read_view: ReadView, bound: BoundStatement, lookup: _Lookup) -> _Outcome:
    row, units = metered_row(read_view, lookup.table, lookup.key, bound.consistent)
    item = None if row is None else msgspec.Raw(projected(row, lookup.get.projection))
    return item, Consumed(units)


def _target(read_view: ReadView, bound: BoundStatement) -> LocatedWrite:
    table = read_view.table(bound.table)
    return locate(table, bound.write(table.schema))


def _write(txn: Transaction, bound: BoundStatement, target: LocatedWrite) -> _Outcome:
    change = metered_write(txn, target)
    wanted = cast(ReturnValues, bound.statement.returning)
    return returned(target.write, change, wanted) or None, write_cost(change)
