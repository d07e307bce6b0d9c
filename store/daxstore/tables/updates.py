"""Applies an UpdateTable request, with the checks that need the table."""

from collections.abc import Iterable, Sized

from msgspec.structs import replace

from daxstore.core.transaction import Transaction
from daxstore.protocol.model.errors import (
    LimitExceededException,
    ValidationException,
    invalid_parameter,
)
from daxstore.protocol.model.table import Index, Table, TableClass
from daxstore.protocol.requests.table_rules import MAX_GLOBAL_INDEXES, check_projected_count
from daxstore.protocol.requests.table_schemas import Types, key_types
from daxstore.protocol.requests.table_shapes import (
    GlobalSecondaryIndex,
    SSESpecification,
    attribute_types,
)
from daxstore.protocol.requests.table_updates import IndexChange, UpdateTable
from daxstore.protocol.requests.throughput_rules import (
    ceilings,
    check_new_throughput,
    check_throughput_change,
    warmth,
)
from daxstore.streams.catalog import disable_stream, enable_stream
from daxstore.tables.backfill import begin_index_backfill
from daxstore.tables.lifecycle import kms_key, new_index, save_table
from daxstore.tables.lookup import global_indexes, no_such_index
from daxstore.tables.pacing import paced
from daxstore.tables.throughput import changed_throughput


def update_table(txn: Transaction, table: Table, request: UpdateTable) -> Table:
    """Returns the updated table."""
    _check_one_at_a_time(request.removed_indexes, request.new_indexes)
    table = _with_settings(table, request, txn.now())
    table = paced(txn, _with_throughput(table, request, txn.now()))
    _check_reshaping(table, request)
    for name in request.removed_indexes:
        txn.discard_space(_global_index(table, name).space)
        table = table.with_indexes(
            {key: each for key, each in table.indexes.items() if key != name}
        )
    for index in request.new_indexes:
        table = _with_new_index(txn, table, index, request)
    save_table(txn, table)
    if request.new_indexes:
        begin_index_backfill(txn, table)
    if stream := request.stream_specification:
        view_type = stream.stream_view_type
        return enable_stream(txn, table, view_type) if view_type else disable_stream(txn, table)
    return txn.table(table.name)


def with_class(table: Table, table_class: TableClass | None, now: int) -> Table:
    if table_class in (None, table.table_class or "STANDARD"):
        return table
    return replace(table, table_class=table_class, class_changed=now)


def _with_settings(table: Table, request: UpdateTable, now: int) -> Table:
    if request.deletion_protection_enabled is not None:
        table = replace(table, protected=request.deletion_protection_enabled)
    table = with_class(table, request.table_class, now)
    if request.sse_specification is not None:
        table = replace(table, kms_key=_changed_key(table, request.sse_specification))
    return table


def _changed_key(table: Table, sse: SSESpecification) -> str | None:
    key = kms_key(sse, table.region)
    if key is None and table.kms_key is None:
        raise invalid_parameter("Table is already encrypted by default")
    if key is not None and sse.kms_master_key_id == table.kms_key == key:
        raise invalid_parameter(
            "Table is already encrypted with given KMSMasterKeyId. Use KMSMasterKeyId parameter "
            "if you want to change Master Key"
        )
    return key


def _with_throughput(table: Table, request: UpdateTable, now: int) -> Table:
    """The table under its new billing mode, with its own and its indexes' new throughput."""
    mode = request.billing_mode or table.billing_mode
    if mode == "PAY_PER_REQUEST" != table.billing_mode:
        table = replace(table, on_demand_since=now)
    check_throughput_change(table.throughput, request, mode)
    throughput = changed_throughput(table.throughput, request, mode, now)
    table = replace(table, billing_mode=mode, throughput=throughput)
    changes = {change.index_name: change for change in request.index_changes}
    for change in changes.values():
        _check_index_change(table, change)
    indexes = table.indexes.copy()
    for name, index in global_indexes(table).items():
        if name in request.removed_indexes:
            continue
        change = changes.get(name) or IndexChange(name)
        throughput = changed_throughput(index.throughput, change, mode, now)
        if mode == "PROVISIONED" and not throughput.read:
            raise _needs_throughput(name)
        indexes[name] = replace(index, throughput=throughput)
    return table.with_indexes(indexes)


def _check_index_change(table: Table, change: IndexChange) -> None:
    name = change.index_name
    old = _global_index(table, name).throughput
    is_empty = not (change.provisioned_throughput or ceilings(change) or warmth(change))
    if table.billing_mode == "PAY_PER_REQUEST" and (is_empty or change.provisioned_throughput):
        raise invalid_parameter(
            f"The only Updates for index: {name} when TableThroughputMode is PAY_PER_REQUEST can "
            "be to OnDemandThroughput, WarmThroughput"
        )
    if is_empty:
        raise _needs_throughput(name)
    check_throughput_change(old, change, table.billing_mode, name)


def _check_reshaping(table: Table, request: UpdateTable) -> None:
    """No index may come or go during another's backfill. Deleting that index cancels it."""
    for name in request.removed_indexes:
        _global_index(table, name)
    check_names_unused(table, [index.index_name for index in request.new_indexes])
    names = {*request.removed_indexes, *(index.index_name for index in request.new_indexes)}
    if names and table.backfilling:
        _check_one_at_a_time(names | {table.backfilling.schema.name})


def check_names_unused(table: Table, names: Iterable[str]) -> None:
    """Secondary and vector indexes share their names."""
    if any(name in table.indexes or name in table.vectors for name in names):
        raise ValidationException("Attempting to create an index which already exists")


def too_many_index_changes() -> LimitExceededException:
    return LimitExceededException(
        "Subscriber limit exceeded: Only 1 online index can be created or deleted "
        "simultaneously per table"
    )


def _check_one_at_a_time(*changed_indexes: Sized) -> None:
    if sum(map(len, changed_indexes)) > 1:
        raise too_many_index_changes()


def _with_new_index(
    txn: Transaction, table: Table, given: GlobalSecondaryIndex, request: UpdateTable
) -> Table:
    name, mode = given.index_name, table.billing_mode
    if mode == "PROVISIONED" and given.provisioned_throughput is None:
        raise invalid_parameter(
            f"Both ReadCapacityUnits and WriteCapacityUnits must be specified for index: {name}"
        )
    check_new_throughput(given, mode, name)
    if len(global_indexes(table)) >= MAX_GLOBAL_INDEXES:
        raise LimitExceededException(
            "Subscriber limit exceeded: Number of global secondary indexes exceeds per-table "
            f"limit of {MAX_GLOBAL_INDEXES}"
        )
    types = attribute_types(request.attribute_definitions or [])
    _check_same_types(given, key_types(table.schema), types)
    index = replace(new_index(txn, given, table.schema.key, types, mode), backfill=table.space)
    indexes = table.indexes | {name: index}
    check_projected_count(sum(len(each.included) for each in indexes.values()))
    return table.with_indexes(indexes)


def _check_same_types(index: GlobalSecondaryIndex, old: Types, new: Types) -> None:
    """DynamoDB ignores another type for an attribute that the new index does not use."""
    for element in index.key_schema:
        name = element.attribute_name
        if old.get(name, new[name]) != new[name]:
            raise invalid_parameter(
                "Attributes cannot be redefined. Please check that your attribute has the same "
                f"type as previously defined. Existing schema: {name}:{old[name]} "
                f"New schema: {name}:{new[name]}"
            )


def _global_index(table: Table, name: str) -> Index:
    index = global_indexes(table).get(name)
    if index is None:
        raise no_such_index(table, name)
    return index


def _needs_throughput(index: str) -> ValidationException:
    return invalid_parameter(f"ProvisionedThroughput must be specified for index: {index}")
