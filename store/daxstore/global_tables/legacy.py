"""The operations on global tables of version 2017.11.29. UpdateTable serves the current version.

These global tables link existing tables, which keep their own settings.
"""

from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Transaction
from daxstore.global_tables.backfill import begin_backfill
from daxstore.global_tables.description import replica_status
from daxstore.global_tables.groups import (
    GROUPS,
    Group,
    acting_in,
    begin_group,
    check_region,
    group_of,
    join,
    leave,
    open_feed,
    replicas,
)
from daxstore.global_tables.updates import check_settled
from daxstore.protocol.model.errors import (
    DynamoError,
    TableNotFoundException,
    ValidationException,
    invalid_parameter,
)
from daxstore.protocol.model.keys import prefix_bounds
from daxstore.protocol.model.members import Members, first_page, present
from daxstore.protocol.model.table import BillingMode, Table, Throughput
from daxstore.protocol.model.times import seconds
from daxstore.protocol.requests.global_tables import (
    CreateGlobalTable,
    DescribeGlobalTable,
    DescribeGlobalTableSettings,
    ListGlobalTables,
    ReplicaSettingsUpdate,
    UpdateGlobalTable,
    UpdateGlobalTableSettings,
    global_table_arn,
)
from daxstore.protocol.requests.table_shapes import ProvisionedThroughput
from daxstore.protocol.requests.table_updates import IndexChange, IndexUpdate, UpdateTable
from daxstore.streams.catalog import enabled_stream
from daxstore.tables.description import index_status, summaries
from daxstore.tables.lookup import global_indexes
from daxstore.tables.updates import update_table


class GlobalTableNotFoundException(DynamoError):
    pass


class GlobalTableAlreadyExistsException(DynamoError):
    pass


class ReplicaAlreadyExistsException(DynamoError):
    pass


class ReplicaNotFoundException(DynamoError):
    pass


class IndexNotFoundException(DynamoError):
    pass


def create(txn: Transaction, request: CreateGlobalTable) -> object:
    name = request.global_table_name
    if _find_group(txn, name):
        raise GlobalTableAlreadyExistsException(f"Global table already exists: {name}")
    group = begin_group(txn, name, legacy=True)
    for region in request.regions:
        group = _link(txn, group, region)
    return _description(txn, group, "CREATING")


def update(txn: Transaction, request: UpdateGlobalTable) -> object:
    name = request.global_table_name
    for region in request.added:
        begin_backfill(txn, _link(txn, _named_group(txn, name), region), region)
    group = _named_group(txn, name)
    for table in [_replica_in(txn, group, region) for region in request.removed]:
        check_settled(group)
        leave(txn, table)
    return _description(txn, group, "UPDATING" if replicas(txn, group) else "DELETING")


def describe(read_view: ReadView, request: DescribeGlobalTable) -> object:
    group = _named_group(read_view, request.global_table_name)
    return _description(read_view, group, "UPDATING" if group.backfills else "ACTIVE")


def list_global_tables(read_view: ReadView, request: ListGlobalTables) -> object:
    wanted, after = request.region_name, request.exclusive_start_global_table_name or ""
    if wanted is not None:
        check_region(read_view, wanted)
    regions = {
        group.name: [table.region for table in replicas(read_view, group)]
        for _, group in GROUPS.items(read_view.view)
        if group.legacy and group.name > after
    }
    names = sorted(name for name in regions if wanted is None or wanted in regions[name])
    page, more = first_page(names, request.limit)
    return present(
        GlobalTables=[
            {
                "GlobalTableName": name,
                "ReplicationGroup": [{"RegionName": region} for region in regions[name]],
            }
            for name in page
        ],
        LastEvaluatedGlobalTableName=page[-1] if more else None,
    )


def describe_settings(read_view: ReadView, request: DescribeGlobalTableSettings) -> Members:
    return _settings(read_view, _named_group(read_view, request.global_table_name))


def update_settings(txn: Transaction, request: UpdateGlobalTableSettings) -> Members:
    group = _named_group(txn, request.global_table_name)
    for region in request.regions:
        _replica_in(txn, group, region)
    for table in replicas(txn, group):
        _update_replica(txn, table, request)
    return _settings(txn, group)


def _description(read_view: ReadView, group: Group, status: str) -> Members:
    return {
        "GlobalTableDescription": {
            "GlobalTableName": group.name,
            "GlobalTableArn": global_table_arn(group.name),
            "GlobalTableStatus": status,
            "CreationDateTime": seconds(group.created),
            "ReplicationGroup": [
                replica_status(group, each) for each in replicas(read_view, group)
            ],
        }
    }


def _settings(read_view: ReadView, group: Group) -> Members:
    settings = [
        replica_status(group, table) | _replica_settings(table)
        for table in replicas(read_view, group)
    ]
    return {"GlobalTableName": group.name, "ReplicaSettings": settings}


def _replica_settings(table: Table) -> Members:
    described = summaries(table)
    indexes = [
        present(
            IndexName=name,
            IndexStatus=index_status(table, index),
            ProvisionedReadCapacityUnits=index.throughput.read or None,
            ProvisionedWriteCapacityUnits=index.throughput.write or None,
        )
        for name, index in global_indexes(table).items()
    ]
    return present(
        ReplicaBillingModeSummary=described.get(
            "BillingModeSummary", {"BillingMode": "PROVISIONED"}
        ),
        ReplicaProvisionedReadCapacityUnits=table.throughput.read,
        ReplicaProvisionedWriteCapacityUnits=table.throughput.write,
        ReplicaGlobalSecondaryIndexSettings=indexes or None,
        ReplicaTableClassSummary=described.get("TableClassSummary"),
    )


def _find_group(read_view: ReadView, name: str) -> Group | None:
    """As in DynamoDB, these calls do not see global tables of the current version."""
    tables = (read_view.catalog.get((region, name)) for region in read_view.settings.regions)
    groups = (group_of(read_view, table) for table in tables if table)
    return next((group for group in groups if group and group.legacy), None)


def _named_group(read_view: ReadView, name: str) -> Group:
    group = _find_group(read_view, name)
    if group is None:
        raise GlobalTableNotFoundException(
            f"Global table not found: Global table with name: '{name}' does not exist."
        )
    return group


def _replica_in(read_view: ReadView, group: Group, region: str) -> Table:
    check_region(read_view, region)
    table = read_view.catalog.get((region, group.name))
    if table is None or table.replica is None or table.replica.group != group.key:
        raise ReplicaNotFoundException(f"Global table {group.name} has no replica in {region}")
    return table


def _link(txn: Transaction, group: Group, region: str) -> Group:
    """Add the region's table, which must be empty and have the others' keys and indexes."""
    check_region(txn, region)
    table = txn.catalog.get((region, group.name))
    if table is None or table.status != "ACTIVE":
        raise TableNotFoundException(f"Table not found: {group.name} in region {region}")
    if table.replica is not None and table.replica.group == group.key:
        raise ReplicaAlreadyExistsException(f"Global table {group.name} has a replica in {region}")
    if fault := _why_not_a_replica(txn, table, next(iter(replicas(txn, group)), table)):
        raise ValidationException(f"Table {table.name} in {region} cannot be a replica: {fault}")
    join(txn, group, table)
    return open_feed(txn, group, table.log)


def _update_replica(txn: Transaction, table: Table, request: UpdateGlobalTableSettings) -> None:
    """Apply the part of the request that concerns one replica, as UpdateTable would."""
    given = {each.region_name: each for each in request.replica_settings_update or ()}
    own = given.get(table.region) or ReplicaSettingsUpdate(table.region)
    mode = request.global_table_billing_mode or table.billing_mode
    read = own.replica_provisioned_read_capacity_units
    write = request.global_table_provisioned_write_capacity_units
    update = UpdateTable(
        table_name=table.name,
        billing_mode=None if mode == table.billing_mode else mode,
        provisioned_throughput=_units(table.throughput, read, write, mode),
        global_secondary_index_updates=_index_updates(table, request, own, mode),
        table_class=own.replica_table_class,
    )
    with acting_in(txn, table.region):
        update_table(txn, table, update)


def _why_not_a_replica(txn: Transaction, table: Table, like: Table) -> str | None:
    if table.replica is not None:
        return "it is already part of a global table of version 2019.11.21"
    stream = enabled_stream(txn, table)
    if stream is None or stream.view_type != "NEW_AND_OLD_IMAGES":
        return "it needs a stream of NEW_AND_OLD_IMAGES"
    if txn.range(prefix_bounds(table.space), limit=1)[0]:
        return "it is not empty"
    if table.schema.key != like.schema.key:
        return f"its primary key differs from the one in {like.region}"
    if _index_keys(table) != _index_keys(like):
        return f"its indexes differ from those in {like.region}"
    return None


def _index_keys(table: Table) -> object:
    return {name: (index.local, index.key) for name, index in table.schema.indexes.items()}


def _index_updates(
    table: Table, request: UpdateGlobalTableSettings, own: ReplicaSettingsUpdate, mode: BillingMode
) -> list[IndexUpdate]:
    reads = {
        each.index_name: each.provisioned_read_capacity_units
        for each in own.replica_global_secondary_index_settings_update or ()
    }
    writes = {
        each.index_name: each.provisioned_write_capacity_units
        for each in request.global_table_global_secondary_index_settings_update or ()
    }
    updates = []
    for name in reads | writes:
        index = global_indexes(table).get(name)
        if index is None:
            raise IndexNotFoundException(
                f"Table {table.name} in {table.region} has no index {name}"
            )
        if units := _units(index.throughput, reads.get(name), writes.get(name), mode):
            updates.append(IndexUpdate(update=IndexChange(name, units)))
    return updates


def _units(
    old: Throughput, read: int | None, write: int | None, mode: BillingMode
) -> ProvisionedThroughput | None:
    """The capacity to ask for, if it is to change."""
    units = read or old.read, write or old.write
    if mode == "PROVISIONED" and not all(units):
        raise invalid_parameter(
            "Read and write capacity must be specified for each replica when BillingMode is "
            "PROVISIONED"
        )
    if units == (old.read, old.write):
        return None
    return ProvisionedThroughput(read_capacity_units=units[0], write_capacity_units=units[1])
