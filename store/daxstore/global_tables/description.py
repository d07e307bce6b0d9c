"""What a `TableDescription` says about a table that is a replica."""

from daxstore.core.read_view import ReadView
from daxstore.global_tables.groups import Group, group_of, peers
from daxstore.protocol.model.members import Members, present
from daxstore.protocol.model.table import Table, Throughput
from daxstore.tables.description import describe_table, describe_warm, summaries
from daxstore.tables.lookup import global_indexes

_CURRENT_VERSION = {
    "GlobalTableVersion": "2019.11.21",
    "GlobalTableSettingsReplicationMode": "ENABLED_WITH_OVERRIDES",
}


def describe_replicas_updated(read_view: ReadView, table: Table, before: Members) -> Members:
    """The reply to ReplicaUpdates. As in DynamoDB, it lists the replicas as they were `before`."""
    pending = {"TableStatus": "UPDATING", "Replicas": before.get("Replicas", [])}
    return describe_table(read_view, table) | _CURRENT_VERSION | pending


def replica_status(group: Group, table: Table) -> Members:
    status = "CREATING" if table.region in group.backfills else "ACTIVE"
    return {"RegionName": table.region, "ReplicaStatus": status}


def describe_global_table(read_view: ReadView, table: Table) -> Members:
    group = group_of(read_view, table)
    if group is None:
        return {}
    if group.legacy:
        return {"GlobalTableVersion": "2017.11.29"}
    others = [
        replica_status(group, each) | _replica(table, each) for each in peers(read_view, table)
    ]
    return _CURRENT_VERSION | {"Replicas": others} if others else {}


def _replica(table: Table, other: Table) -> Members:
    """Another replica, as seen from `table`."""
    indexes = [
        {"IndexName": name}
        | _overrides(table.indexes.get(name, index).throughput, index.throughput)
        for name, index in global_indexes(other).items()
    ]
    return present(
        KMSMasterKeyId=other.kms_key,
        GlobalSecondaryIndexes=indexes or None,
        ReplicaTableClassSummary=summaries(other).get("TableClassSummary"),
        GlobalTableSettingsReplicationMode=_CURRENT_VERSION["GlobalTableSettingsReplicationMode"],
        **_overrides(table.throughput, other.throughput),
    )


def _overrides(own: Throughput, other: Throughput) -> Members:
    members = {"WarmThroughput": describe_warm(other)}
    if other.read != own.read:
        members["ProvisionedThroughputOverride"] = {"ReadCapacityUnits": other.read}
    if other.max_read not in (None, own.max_read):
        members["OnDemandThroughputOverride"] = {"MaxReadRequestUnits": other.max_read}
    return members
