"""The settings that replicas share, and those that one of them may have for itself.

Indexes, billing mode, write capacity, class and the kind of encryption are shared. Read capacity is
shared until a replica is given its own. Nothing records that: an override is a value that differs.
"""

from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from daxstore.core.transaction import Transaction
from daxstore.global_tables.groups import acting_in, peers
from daxstore.protocol.model.errors import ValidationException, invalid_parameter
from daxstore.protocol.model.table import BillingMode, Index, Table, Throughput
from daxstore.protocol.requests.replicas import ReadOverrides, ReplicaSettings
from daxstore.protocol.requests.table_shapes import (
    OnDemandThroughput,
    ProvisionedThroughput,
    SSESpecification,
    WarmThroughput,
)
from daxstore.protocol.requests.throughput_rules import NO_CEILING, check_throughput_change
from daxstore.tables.backfill import begin_index_backfill
from daxstore.tables.lifecycle import kms_key, save_table
from daxstore.tables.lookup import global_indexes
from daxstore.tables.pacing import paced
from daxstore.tables.throughput import changed_throughput
from daxstore.tables.updates import with_class

T = TypeVar("T")


class _ThroughputChange(NamedTuple):
    provisioned_throughput: ProvisionedThroughput | None = None
    on_demand_throughput: OnDemandThroughput | None = None
    warm_throughput: WarmThroughput | None = None


def keep_in_step(txn: Transaction, old: Table, new: Table) -> None:
    """Make the change from `old` to `new` in the table's other replicas too."""
    for peer in peers(txn, new):
        with acting_in(txn, peer.region):
            table = _with_indexes(txn, _with_settings(peer, old, new, txn.now()), old, new)
            save_table(txn, paced(txn, table))
            if new.indexes.keys() - old.indexes.keys():
                begin_index_backfill(txn, table)


def with_overrides(table: Table, given: ReplicaSettings, now: int) -> Table:
    """The table with a replica's own settings. As in DynamoDB, an unknown index is ignored."""
    mode = table.billing_mode
    indexes = table.indexes.copy()
    for each in given.global_secondary_indexes or ():
        if index := global_indexes(table).get(each.index_name):
            throughput = _overridden(index.throughput, each, mode, now, each.index_name)
            indexes[each.index_name] = replace(index, throughput=throughput)
    table = with_class(table, given.table_class_override, now)
    throughput = _overridden(table.throughput, given, mode, now)
    return replace(table, throughput=throughput).with_indexes(indexes)


def replica_key(source: Table, region: str, given: str | None) -> str | None:
    """The KMS key of a new replica, which must be of the same kind as its source's."""
    is_managed = source.kms_key == _managed_key(source.region)
    if not is_managed and (source.kms_key is None) != (given is None):
        raise key_needed()
    if source.kms_key is None:
        return None
    key = kms_key(SSESpecification(True, "KMS", given), region)
    if is_managed != (key == _managed_key(region)):
        raise invalid_parameter(
            "All replica keys must either be Customer Managed CMK or AWS Managed CMK."
        )
    if key and f":kms:{region}:" not in key:
        raise ValidationException(f"KMS validation error for region {region}: Invalid arn {key}")
    return key


def key_needed() -> ValidationException:
    """DynamoDB gives this error for a missing key, and also for a key where none is allowed."""
    return invalid_parameter("KMSMasterKeyId must be specified for each replica.")


def _managed_key(region: str) -> str | None:
    return kms_key(SSESpecification(True), region)


def _with_settings(peer: Table, old: Table, new: Table, now: int) -> Table:
    if new.table_class != old.table_class:
        peer = replace(peer, table_class=new.table_class, class_changed=now)
    if new.kms_key != old.kms_key:
        own = None if new.kms_key == _managed_key(new.region) else peer.kms_key
        peer = replace(peer, kms_key=new.kms_key and (own or _managed_key(peer.region)))
    if new.billing_mode != old.billing_mode:
        peer = replace(peer, billing_mode=new.billing_mode, on_demand_since=new.on_demand_since)
    throughput = _followed(peer.throughput, old.throughput, new.throughput, new.billing_mode, now)
    return replace(peer, throughput=throughput)


def _with_indexes(txn: Transaction, peer: Table, old: Table, new: Table) -> Table:
    for name in old.indexes.keys() - new.indexes.keys():
        txn.discard_space(peer.indexes[name].space)
    indexes: dict[str, Index] = {}
    for name, index in new.indexes.items():
        own = peer.indexes.get(name)
        if own is None:
            own = replace(index, space=txn.new_space(), backfill=peer.space)
        elif not own.schema.local:
            before, after = old.indexes[name].throughput, index.throughput
            throughput = _followed(own.throughput, before, after, new.billing_mode, txn.now())
            own = replace(own, throughput=throughput)
        indexes[name] = own
    return peer.with_indexes(indexes)


def _followed(
    own: Throughput, old: Throughput, new: Throughput, mode: BillingMode, now: int
) -> Throughput:
    if old == new:
        return own
    read = _unless_overridden(own.read, old.read, new.read)
    max_read = _unless_overridden(own.max_read, old.max_read, new.max_read)
    change = _ThroughputChange(
        ProvisionedThroughput(read_capacity_units=read, write_capacity_units=new.write),
        OnDemandThroughput(max_read or NO_CEILING, new.max_write or NO_CEILING),
        WarmThroughput(new.warm_read, new.warm_write),
    )
    return changed_throughput(own, change, mode, now)


def _unless_overridden(own: T, old: T, new: T) -> T:
    return new if own == old else own


def _overridden(
    old: Throughput, given: ReadOverrides, mode: BillingMode, now: int, index: str | None = None
) -> Throughput:
    provisioned, read = None, given.read_units
    if read is not None and read != old.read:
        provisioned = ProvisionedThroughput(
            read_capacity_units=read, write_capacity_units=old.write
        )
    change = _ThroughputChange(provisioned, OnDemandThroughput(given.max_read_units))
    check_throughput_change(old, change, mode, index)
    return changed_throughput(old, change, mode, now)
