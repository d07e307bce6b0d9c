"""The auto scaling of global tables: DynamoDB's own calls, on the targets of each replica's region.

Write settings are for every replica, and read settings for one.
"""

from typing import Literal

import msgspec

from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Transaction
from daxstore.global_tables import legacy
from daxstore.global_tables.description import replica_status
from daxstore.global_tables.groups import Group, acting_in, group_of, replicas
from daxstore.protocol.model.capacity import UnitKind
from daxstore.protocol.model.errors import (
    ResourceNotFoundException,
    ValidationException,
    invalid_parameter,
)
from daxstore.protocol.model.members import Members, present
from daxstore.protocol.model.table import Table
from daxstore.protocol.requests.global_tables import (
    DescribeGlobalTableSettings,
    UpdateGlobalTableSettings,
)
from daxstore.protocol.requests.replica_scaling import (
    AutoScaling,
    DescribeTableReplicaAutoScaling,
    ReplicaTracking,
    UpdateTableReplicaAutoScaling,
)
from daxstore.protocol.requests.scaling import (
    Dimension,
    PutScalingPolicy,
    RegisterScalableTarget,
    Scalable,
    TargetTracking,
)
from daxstore.scaling.operations import put_policy, register
from daxstore.scaling.targets import (
    TARGETS,
    find_target,
    provisioned_units,
    save_target,
    target_key,
)
from daxstore.tables.lookup import global_indexes, managed_table

_KINDS: tuple[UnitKind, ...] = ("Read", "Write")

_SettingsChange = tuple[str | None, str | None, AutoScaling | None]
"""The region whose reads are to change, or None for all writes; an index or None; the settings."""


def describe(read_view: ReadView, request: DescribeTableReplicaAutoScaling) -> object:
    table = managed_table(read_view, request.table_name)
    group = _group(read_view, table)
    described = [
        replica_status(group, each)
        | _both_kinds(read_view, each, None)
        | {"GlobalSecondaryIndexes": _indexes(read_view, each)}
        for each in replicas(read_view, group)
    ]
    description = {"TableName": table.name, "TableStatus": table.status, "Replicas": described}
    return {"TableAutoScalingDescription": description}


def update(txn: Transaction, request: UpdateTableReplicaAutoScaling) -> object:
    changes: list[_SettingsChange] = [
        (None, None, request.provisioned_write_capacity_auto_scaling_update),
        *(
            (None, each.index_name, each.provisioned_write_capacity_auto_scaling_update)
            for each in request.global_secondary_index_updates or ()
        ),
    ]
    for replica in request.replica_updates or ():
        region = replica.region_name
        changes += [
            (region, None, replica.replica_provisioned_read_capacity_auto_scaling_update),
            *(
                (region, each.index_name, each.provisioned_read_capacity_auto_scaling_update)
                for each in replica.replica_global_secondary_index_updates or ()
            ),
        ]
    group = _group(txn, managed_table(txn, request.table_name))
    if not any(given for _, _, given in changes):
        raise ValidationException("At least one auto scaling update is required")
    _apply(txn, group.name, [each.region for each in replicas(txn, group)], changes)
    return describe(txn, DescribeTableReplicaAutoScaling(request.table_name))


def describe_legacy(read_view: ReadView, request: DescribeGlobalTableSettings) -> object:
    """The settings of a legacy global table, with those of each dimension that is auto scaled."""
    reply = legacy.describe_settings(read_view, request)
    for replica in reply["ReplicaSettings"]:
        table = read_view.catalog[replica["RegionName"], request.global_table_name]
        for members in (replica, *replica.get("ReplicaGlobalSecondaryIndexSettings", ())):
            both = _both_kinds(read_view, table, members.get("IndexName"))
            members.update(
                {name: each for name, each in both.items() if "AutoScalingRoleArn" in each}
            )
    return reply


def update_legacy(txn: Transaction, request: UpdateGlobalTableSettings) -> object:
    changes: list[_SettingsChange] = [
        (None, None, request.global_table_provisioned_write_capacity_auto_scaling_settings_update),
        *(
            (None, each.index_name, each.provisioned_write_capacity_auto_scaling_settings_update)
            for each in request.global_table_global_secondary_index_settings_update or ()
        ),
    ]
    for replica in request.replica_settings_update or ():
        region = replica.region_name
        changes += [
            (region, None, replica.replica_provisioned_read_capacity_auto_scaling_settings_update),
            *(
                (region, i.index_name, i.provisioned_read_capacity_auto_scaling_settings_update)
                for i in replica.replica_global_secondary_index_settings_update or ()
            ),
        ]
    name, updated = request.global_table_name, legacy.update_settings(txn, request)
    _apply(txn, name, [each["RegionName"] for each in updated["ReplicaSettings"]], changes)
    return describe_legacy(txn, DescribeGlobalTableSettings(name))


def _group(read_view: ReadView, table: Table) -> Group:
    group = group_of(read_view, table)
    if group is None or group.legacy:
        raise ResourceNotFoundException(f"Global table with name: '{table.name}' does not exist.")
    return group


def _apply(txn: Transaction, name: str, regions: list[str], changes: list[_SettingsChange]) -> None:
    for only, index, given in changes:
        if only not in (None, *regions):
            raise ResourceNotFoundException(f"Global table {name} has no replica in {only}")
        scalable = _scalable(name, index, "Write" if only is None else "Read")
        for region in regions:
            if given is not None and only in (None, region):
                with acting_in(txn, region):
                    _configure(txn, scalable, given)


def _scalable(table: str, index: str | None, kind: UnitKind) -> Scalable:
    resource, noun = (f"{table}/index/{index}", "index") if index else (table, "table")
    members = {
        "resource_id": f"table/{resource}",
        "dimension": f"dynamodb:{noun}:{kind}CapacityUnits",
    }
    return msgspec.convert(members, Scalable)


def _configure(txn: Transaction, scalable: Scalable, given: AutoScaling) -> None:
    target, policy = find_target(txn, scalable), given.scaling_policy_update
    if given.auto_scaling_disabled:
        if given != AutoScaling(auto_scaling_disabled=True):
            raise invalid_parameter("AutoScalingDisabled cannot be combined with other settings")
        if target is not None:
            TARGETS.delete(txn, target.key)
        return
    if policy is None and (target is None or target.policy is None):
        raise invalid_parameter("ScalingPolicyUpdate is required to enable auto scaling")
    if target and target.policy and policy and policy.policy_name not in (None, target.policy.name):
        save_target(txn, target := msgspec.structs.replace(target, policy=None))
    named: tuple[Literal["dynamodb"], str, Dimension]
    named = "dynamodb", scalable.resource_id, scalable.dimension
    bounds = given.minimum_units, given.maximum_units
    register(txn, RegisterScalableTarget(*named, *bounds, given.auto_scaling_role_arn))
    if policy is not None:
        metric = f"DynamoDB{scalable.kind}CapacityUtilization"
        tracking = msgspec.to_builtins(policy.target_tracking_scaling_policy_configuration)
        tracking["PredefinedMetricSpecification"] = {"PredefinedMetricType": metric}
        name = target.policy.name if target and target.policy else policy.policy_name
        request = PutScalingPolicy(
            *named,
            name or f"{metric}:{scalable.resource_id}",
            "TargetTrackingScaling",
            msgspec.convert(tracking, TargetTracking),
        )
        request.check()
        put_policy(txn, request)


def _indexes(read_view: ReadView, table: Table) -> list[Members]:
    return [
        {"IndexName": name, "IndexStatus": "ACTIVE" if index.backfill is None else "CREATING"}
        | _both_kinds(read_view, table, name)
        for name, index in global_indexes(table).items()
    ]


def _both_kinds(read_view: ReadView, table: Table, index: str | None) -> dict[str, Members]:
    prefix = "" if index else "Replica"
    return {
        f"{prefix}Provisioned{kind}CapacityAutoScalingSettings": _settings(
            read_view, table, _scalable(table.name, index, kind)
        )
        for kind in _KINDS
    }


def _settings(read_view: ReadView, table: Table, scalable: Scalable) -> Members:
    target = TARGETS.get(read_view.view, target_key(table.region, scalable))
    if target is None:
        source = table.indexes[scalable.index] if scalable.index else table
        units = provisioned_units(source, scalable) or None
        return present(
            MinimumUnits=units, MaximumUnits=units, AutoScalingDisabled=True, ScalingPolicies=[]
        )
    policies = [
        {
            "PolicyName": policy.name,
            "TargetTrackingScalingPolicyConfiguration": msgspec.convert(
                msgspec.to_builtins(policy.tracking), ReplicaTracking
            ),
        }
        for policy in filter(None, [target.policy])
    ]
    return {
        "MinimumUnits": target.minimum,
        "MaximumUnits": target.maximum,
        "AutoScalingRoleArn": target.role,
        "ScalingPolicies": policies,
    }
