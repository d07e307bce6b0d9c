"""A table as DescribeTable shows it, and as the replies to changes show it.

Changes take effect at once here. DynamoDB's take a while, so its reply to one shows the change as
under way. These replies do the same, and a program that works with them works with DynamoDB's.
"""

from msgspec.structs import replace

from daxstore.core.read_view import ReadView
from daxstore.protocol.model.members import Members, present
from daxstore.protocol.model.table import Index, Table, Throughput
from daxstore.protocol.model.times import seconds
from daxstore.protocol.requests.table_schemas import attribute_definitions, key_elements
from daxstore.protocol.requests.table_updates import UpdateTable
from daxstore.protocol.requests.tables import CreateTable
from daxstore.protocol.requests.throughput_rules import ThroughputMembers
from daxstore.streams.catalog import describe_stream_of
from daxstore.tables.definitions import projection_of
from daxstore.tables.throughput import decreases_today, on_demand_member

_GLOBAL = "GlobalSecondaryIndexes"
_LOCAL = "LocalSecondaryIndexes"
_GONE_WHEN_DELETING = (
    *("AttributeDefinitions", "KeySchema", "CreationDateTime", "WarmThroughput"),
    *(_GLOBAL, _LOCAL),
)


def describe_table(read_view: ReadView, table: Table) -> Members:
    """A `TableDescription`."""
    totals = read_view.totals(table.space)
    indexes: dict[str, list[Members]] = {}
    for index in table.indexes.values():
        kind = _LOCAL if index.schema.local else _GLOBAL
        indexes.setdefault(kind, []).append(_describe_index(read_view, table, index))
    members = present(
        TableName=table.name,
        TableArn=table.arn,
        TableId=table.id,
        TableStatus=table.status,
        CreationDateTime=seconds(table.created),
        AttributeDefinitions=attribute_definitions(table.schema),
        KeySchema=key_elements(table.schema.key),
        ItemCount=totals.items,
        TableSizeBytes=totals.size,
        DeletionProtectionEnabled=table.protected,
        **indexes,
        **_throughput(table.throughput, read_view.now()),
        **summaries(table),
        **describe_stream_of(read_view, table),
    )
    for hooks in read_view.table_hooks:
        members |= hooks.describe(read_view, table)
    return members


def describe_created(read_view: ReadView, table: Table, request: CreateTable) -> Members:
    members = describe_table(read_view, replace(table, status="CREATING"))
    for index in members.get(_GLOBAL, ()):
        del index["WarmThroughput"]
    if request.warm_throughput is None:
        del members["WarmThroughput"]
    if "BillingModeSummary" in members:
        del members["BillingModeSummary"]["LastUpdateToPayPerRequestDateTime"]
    return members


def describe_deleted(read_view: ReadView, table: Table) -> Members:
    members = describe_table(read_view, table) | {"TableStatus": "DELETING"}
    return {name: value for name, value in members.items() if name not in _GONE_WHEN_DELETING}


def describe_updated(read_view: ReadView, old: Table, new: Table, request: UpdateTable) -> Members:
    indexes = old.indexes | new.indexes
    if old.billing_mode == new.billing_mode:
        new = replace(new, throughput=_not_yet_provisioned(old.throughput, new.throughput))
        for name, index in old.indexes.items():
            throughput = _not_yet_provisioned(index.throughput, indexes[name].throughput)
            indexes[name] = replace(indexes[name], throughput=throughput)
    new = replace(new, throughput=_with_lifted_ceilings(new.throughput, request))
    for change in request.index_changes:
        index = indexes[change.index_name]
        throughput = _with_lifted_ceilings(index.throughput, change)
        indexes[change.index_name] = replace(index, throughput=throughput)
    members = describe_table(read_view, new.with_indexes(indexes))
    shown = {index["IndexName"]: index for index in members.get(_GLOBAL, ())}
    for change in request.index_changes:
        shown[change.index_name].update(IndexStatus="UPDATING")
    for added in request.new_indexes:
        shown[added.index_name].update(IndexStatus="CREATING", Backfilling=False)
    for name in request.removed_indexes:
        shown[name].update(IndexStatus="DELETING")
    if (
        request.billing_mode
        or request.provisioned_throughput
        or request.stream_specification
        or request.table_class
        or old.indexes.keys() != new.indexes.keys()
    ):
        members["TableStatus"] = "UPDATING"
    return members


def _not_yet_provisioned(old: Throughput, new: Throughput) -> Throughput:
    return replace(new, read=old.read, write=old.write, decreases=old.decreases)


def _with_lifted_ceilings(throughput: Throughput, members: ThroughputMembers) -> Throughput:
    """A reply echoes the -1 that lifts a ceiling. Later descriptions omit that ceiling."""
    if (given := members.on_demand_throughput) is None:
        return throughput
    return replace(
        throughput,
        max_read=given.max_read_request_units or throughput.max_read,
        max_write=given.max_write_request_units or throughput.max_write,
    )


def _describe_index(read_view: ReadView, table: Table, index: Index) -> Members:
    schema = index.schema
    totals = read_view.totals(index.space)
    members = {
        "IndexName": schema.name,
        "IndexArn": table.index_arn(schema.name),
        "KeySchema": key_elements(schema.key),
        "Projection": projection_of(index),
        "ItemCount": totals.items,
        "IndexSizeBytes": totals.size,
    }
    if schema.local:
        return members
    return members | present(
        IndexStatus=index_status(table, index),
        Backfilling=index.backfill is not None or None,
        **_throughput(index.throughput, read_view.now()),
    )


def index_status(table: Table, index: Index) -> str:
    return table.status if index.backfill is None else "CREATING"


def _throughput(throughput: Throughput, now: int) -> Members:
    return {
        "ProvisionedThroughput": present(
            ReadCapacityUnits=throughput.read,
            WriteCapacityUnits=throughput.write,
            NumberOfDecreasesToday=decreases_today(throughput, now),
            LastIncreaseDateTime=seconds(throughput.increased),
            LastDecreaseDateTime=seconds(throughput.decreased),
        ),
        "OnDemandThroughput": on_demand_member(throughput),
        "WarmThroughput": describe_warm(throughput),
    }


def describe_warm(throughput: Throughput) -> Members:
    return {
        "ReadUnitsPerSecond": throughput.warm_read,
        "WriteUnitsPerSecond": throughput.warm_write,
        "Status": "ACTIVE",
    }


def summaries(table: Table) -> Members:
    """The members that DynamoDB leaves out for a table that has only ever had the default."""
    members: Members = {}
    if table.on_demand_since is not None:
        members["BillingModeSummary"] = {
            "BillingMode": table.billing_mode,
            "LastUpdateToPayPerRequestDateTime": seconds(table.on_demand_since),
        }
    if table.table_class is not None:
        members["TableClassSummary"] = present(
            TableClass=table.table_class, LastUpdateDateTime=seconds(table.class_changed)
        )
    if table.kms_key is not None:
        members["SSEDescription"] = {
            "Status": "ENABLED",
            "SSEType": "KMS",
            "KMSMasterKeyArn": table.kms_key,
        }
    if table.restore is not None:
        members["RestoreSummary"] = present(
            SourceTableArn=table.restore.table_arn,
            SourceBackupArn=table.restore.backup_arn,
            RestoreDateTime=seconds(table.restore.time),
            RestoreInProgress=table.status == "CREATING",
        )
    return members
