"""TransactGetItems and TransactWriteItems.

Both are serializable: a read takes all its rows before it first pauses, so it sees one commit, and
a write is one job of the writer.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import msgspec

from daxstore.core.changes import Change
from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Transaction
from daxstore.items.costs import by_table, pay_for, write_cost
from daxstore.items.item_collections import metrics_by_table
from daxstore.items.tokens import is_replay
from daxstore.items.writes import LocatedWrite, carry_out, locate, pay_for_attempt
from daxstore.protocol.model.capacity import (
    TRANSACTION_FACTOR,
    CapacityDetail,
    Consumed,
    UnitKind,
    read_units,
)
from daxstore.protocol.model.errors import (
    ConditionalCheckFailedException,
    DuplicateItemException,
    DynamoError,
    ItemCollectionSizeLimitExceededException,
    TransactionCanceledException,
    ValidationException,
)
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.table import Table
from daxstore.protocol.model.throttling import Throttled
from daxstore.protocol.replies import all_projected
from daxstore.protocol.requests.actions import Get, Write
from daxstore.protocol.requests.keys import InvalidRequest, key_to_read
from daxstore.protocol.requests.transactions import (
    TransactGetItems,
    TransactWriteItems,
    check_transaction_size,
)
from daxstore.protocol.slices import SLICE_BYTES, Sliced

T = TypeVar("T")

_NO_ROW = Row(b"{}", 0)


def transact_get_items(read_view: ReadView, request: TransactGetItems) -> Sliced[dict[str, object]]:
    gets = request.gets
    tables = [read_view.table(get.table) for get in gets]
    places = _each_or_cancel(_place, tables, gets, first_only=True)
    _check_distinct(places)
    rows, costs, size = [], [], 0
    for row, cost in _read_all(read_view, places):
        rows.append(row or _NO_ROW)
        costs.append(cost)
        check_transaction_size(size := size + rows[-1].size)
    if (taken := sum(len(row.json) for row in rows)) > SLICE_BYTES:
        yield taken
    items = yield from all_projected(rows, (get.projection for get in gets))
    # Unlike GetItem, this leaves out an item of which the projection selects nothing.
    responses = [{} if item == b"{}" else {"Item": msgspec.Raw(item)} for item in items]
    return {"Responses": responses, **_capacity(gets, costs, request.capacity, "Read")}


def _place(table: Table, get: Get) -> tuple[Table, bytes]:
    return table, key_to_read(table.schema, get.key, get.projection)


def transact_write_items(
    txn: Transaction, request: TransactWriteItems
) -> Sliced[dict[str, object]]:
    actions = request.writes
    tables = [txn.table(write.table) for write in actions]
    targets = _each_or_cancel(locate, tables, actions, first_only=True)
    places = [(target.table, target.key) for target in targets]
    _check_distinct(places)
    if is_replay(txn, request.token):
        costs = []
        for _, cost in _read_all(txn, places):
            costs.append(cost)
            yield
        return _capacity(actions, costs, request.capacity, "Read")
    changes = yield from _carry_out_all(txn, targets)
    reply = metrics_by_table(txn, targets) if request.collection_metrics else {}
    if request.capacity == "NONE":
        return reply
    costs = [write_cost(change, TRANSACTION_FACTOR) for change in changes]
    return reply | _capacity(actions, costs, request.capacity, "Write")


def _carry_out_all(txn: Transaction, targets: Sequence[LocatedWrite]) -> Sliced[list[Change]]:
    """Apply every write. If one fails, the exception rolls back the job, and so all the others.

    Throttling is checked for all writes first. After that each is charged, even if cancelled.
    """
    _each_or_cancel(lambda target: txn.meter.admit_write(target.table, target.key), targets)
    outcomes = []
    for target in targets:
        outcomes.append(_outcome(carry_out, txn, target))
        yield
    try:
        changes = _all_or_cancel(outcomes)
    except TransactionCanceledException:
        for target in targets:
            pay_for_attempt(txn, target, TRANSACTION_FACTOR)
            yield
        raise
    for change in changes:
        pay_for(txn, change, TRANSACTION_FACTOR)
    return changes


def _each_or_cancel(
    step: Callable[..., T], *arguments: Sequence[object], first_only: bool = False
) -> list[T]:
    """Like `map`, but if any call fails it cancels the transaction, with a reason for each call.

    With `first_only`, the calls that fail after the first one are reported as sound.
    """
    outcomes = [_outcome(step, *each) for each in zip(*arguments, strict=True)]
    return _all_or_cancel(outcomes, first_only)


def _outcome(step: Callable[..., T], *arguments: object) -> T | DynamoError:
    """The step's result, or its error if that is a reason to cancel."""
    try:
        return step(*arguments)
    except InvalidRequest:
        raise
    except (
        ValidationException,
        ConditionalCheckFailedException,
        DuplicateItemException,
        ItemCollectionSizeLimitExceededException,
        Throttled,
    ) as error:
        return error.with_traceback(None)  # its frames hold a decoded item


def _all_or_cancel(outcomes: list[T | DynamoError], first_only: bool = False) -> list[T]:
    results = [each for each in outcomes if not isinstance(each, DynamoError)]
    if len(results) == len(outcomes):
        return results
    errors = [each if isinstance(each, DynamoError) else None for each in outcomes]
    if first_only:
        first = next(filter(None, errors))
        errors = [each if each is first else None for each in errors]
    raise TransactionCanceledException.of(list(map(reason, errors)))


def reason(error: DynamoError | None) -> dict[str, object]:
    if error is None:
        return {"Code": "None"}
    if isinstance(error, Throttled):
        return {"Code": error.entry_code, "Message": error.message}
    is_invalid = isinstance(error, ValidationException)
    code = "ValidationError" if is_invalid else error.code.removesuffix("Exception")
    return {"Code": code, "Message": error.message, **error.members}


def _check_distinct(places: Sequence[tuple[Table, bytes]]) -> None:
    if len({table.space + key for table, key in places}) < len(places):
        raise ValidationException(
            "Transaction request cannot include multiple operations on one item"
        )


def _read_all(
    read_view: ReadView, places: Sequence[tuple[Table, bytes]]
) -> Iterator[tuple[Row | None, Consumed]]:
    meter = read_view.meter
    _each_or_cancel(lambda place: meter.admit_read(place[0], *place), places)
    for table, key in places:
        row = read_view.row(table, key)
        units = read_units(row.size if row else 0, consistent=True) * TRANSACTION_FACTOR
        meter.pay_read(table, table, key, units)
        yield row, Consumed(units)


def _capacity(
    actions: Sequence[Get | Write], costs: list[Consumed], detail: CapacityDetail, kind: UnitKind
) -> dict[str, object]:
    if detail == "NONE":
        return {}
    names = (action.table for action in actions)
    return {"ConsumedCapacity": by_table(zip(names, costs, strict=True), detail, kind)}
