"""The tables of a CloudFormation template, which SAM, CDK and serverless.yml also write."""

from collections.abc import Callable, Iterator

import msgspec

from daxpy.transfer.definitions.blueprint import Blueprint, Document, create_members
from daxpy.transfer.definitions.template import StackTemplate
from daxstore.files.errors import Malformed

# The properties that shape a table here. The rest, such as a KMS key, refer to other services.
_PROPERTIES = (
    *("TableName", "AttributeDefinitions", "KeySchema", "BillingMode", "TableClass", "Tags"),
    *("LocalSecondaryIndexes", "GlobalSecondaryIndexes", "VectorIndexes", "StreamSpecification"),
    *("ProvisionedThroughput", "OnDemandThroughput", "DeletionProtectionEnabled"),
    *("TimeToLiveSpecification", "PointInTimeRecoverySpecification", "PrimaryKey"),
    *("WriteProvisionedThroughputSettings", "ReadProvisionedThroughputSettings"),
    *("WriteOnDemandThroughputSettings", "ReadOnDemandThroughputSettings"),
)
_KINDS = ("Read", "Write")
_SIMPLE_TYPES = {"String": "S", "Number": "N", "Binary": "B"}


class _ExpirySpecification(msgspec.Struct, rename="pascal"):
    enabled: bool = False


class _RecoverySpecification(msgspec.Struct, rename="pascal", omit_defaults=True):
    point_in_time_recovery_enabled: bool = False
    recovery_period_in_days: int | None = None


def template_tables(template: StackTemplate) -> Iterator[Blueprint]:
    """A table that has no `TableName` is named by its logical id."""
    for logical_id, node in template.section("Resources").items():
        resource = template.mapping(node)
        if logical_id.startswith("Fn::ForEach") and any(kind in str(node) for kind in _READERS):
            raise Malformed(f"{logical_id} makes tables in a loop: write each one out")
        read = _READERS.get(resource.get("Type", "") if isinstance(resource, dict) else "")
        if read and ("Condition" not in resource or template.holds(resource["Condition"])):
            properties = read(template, template.mapping(resource.get("Properties")))
            yield _blueprint(logical_id, {"TableName": logical_id} | properties)


def _blueprint(logical_id: str, properties: Document) -> Blueprint:
    if stream := properties.get("StreamSpecification"):
        stream.setdefault("StreamEnabled", True)
    expiry = properties.get("TimeToLiveSpecification", {})
    expires = msgspec.convert(expiry, _ExpirySpecification, strict=False).enabled
    recovery = properties.get("PointInTimeRecoverySpecification", {})
    recovery = msgspec.convert(recovery, _RecoverySpecification, strict=False)
    return Blueprint(
        create_members(properties),
        expiry["AttributeName"] if expires else None,
        msgspec.to_builtins(recovery) if recovery.point_in_time_recovery_enabled else None,
        alias=logical_id,
    )


def _table(template: StackTemplate, properties: Document) -> Document:
    wanted = {name: properties[name] for name in _PROPERTIES if name in properties}
    resolved: Document = template.resolve(wanted)
    if resolved.get("BillingMode") == "PAY_PER_REQUEST":  # CloudFormation lets zeros through
        for holder in (resolved, *resolved.get("GlobalSecondaryIndexes", ())):
            holder.pop("ProvisionedThroughput", None)
    return resolved


def _simple_table(template: StackTemplate, properties: Document) -> Document:
    table = _table(template, properties)
    key = table.get("PrimaryKey", {"Name": "id", "Type": "String"})
    return table | {
        "AttributeDefinitions": [
            {"AttributeName": key["Name"], "AttributeType": _SIMPLE_TYPES[key["Type"]]}
        ],
        "KeySchema": [{"AttributeName": key["Name"], "KeyType": "HASH"}],
        "BillingMode": "PROVISIONED" if "ProvisionedThroughput" in table else "PAY_PER_REQUEST",
        "Tags": [{"Key": name, "Value": value} for name, value in table.get("Tags", {}).items()],
    }


def _global_table(template: StackTemplate, properties: Document) -> Document:
    """The replica of the server's region, or else the first one, as a table of its own."""
    replicas = [template.mapping(each) for each in template.mapping(properties.get("Replicas"))]
    local = (each for each in replicas if template.resolve(each.get("Region")) == template.region)
    replica = _table(template, next(local, replicas[0] if replicas else {}))
    overrides = {each["IndexName"]: each for each in replica.pop("GlobalSecondaryIndexes", ())}
    table = _table(template, properties) | replica
    for holder in (table, *table.get("GlobalSecondaryIndexes", ())):
        own = holder | overrides.get(holder.get("IndexName"), {})
        if table.get("BillingMode") == "PAY_PER_REQUEST":
            reads, writes = (own.get(f"{kind}OnDemandThroughputSettings", {}) for kind in _KINDS)
            holder["OnDemandThroughput"] = reads | writes or None
        else:
            holder["ProvisionedThroughput"] = _starting_capacity(table | own)
    return table


def _starting_capacity(holder: Document) -> Document:
    """A global table gives its capacity as auto scaling settings. It starts at their minimum."""
    units = {}
    for kind in _KINDS:
        given = holder[f"{kind}ProvisionedThroughputSettings"]
        fixed = given.get(f"{kind}CapacityUnits")
        units[f"{kind}CapacityUnits"] = (
            fixed or given[f"{kind}CapacityAutoScalingSettings"]["MinCapacity"]
        )
    return units


_READERS: dict[str, Callable[[StackTemplate, Document], Document]] = {
    "AWS::DynamoDB::Table": _table,
    "AWS::DynamoDB::GlobalTable": _global_table,
    "AWS::Serverless::SimpleTable": _simple_table,
}
