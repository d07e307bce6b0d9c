"""Every operation that daxpy knows, by name. Each request type declares its own traits."""

from functools import cache

from daxstore.protocol.model.errors import UnknownOperationException
from daxstore.protocol.requests import (
    account,
    attribute_lists,
    backups,
    batches,
    bulk_operations,
    expiry,
    global_tables,
    insights,
    items,
    kinesis,
    pages,
    replica_scaling,
    resource_policies,
    scaling,
    statements,
    streams,
    table_updates,
    tables,
    tags,
    transactions,
    transfers,
    vector_search,
)
from daxstore.protocol.requests.base import Request

_REQUEST_TYPES: tuple[type[Request], ...] = (
    account.DescribeLimits,
    account.DescribeEndpoints,
    attribute_lists.DefineAttributeLists,
    backups.CreateBackup,
    backups.DescribeBackup,
    backups.ListBackups,
    backups.DeleteBackup,
    backups.UpdateContinuousBackups,
    backups.DescribeContinuousBackups,
    backups.RestoreTableFromBackup,
    backups.RestoreTableToPointInTime,
    batches.BatchGetItem,
    batches.BatchWriteItem,
    bulk_operations.StartBulkPutItems,
    bulk_operations.DescribeBulkOperation,
    bulk_operations.ListBulkOperations,
    bulk_operations.CancelBulkOperation,
    expiry.UpdateTimeToLive,
    expiry.DescribeTimeToLive,
    global_tables.CreateGlobalTable,
    global_tables.UpdateGlobalTable,
    global_tables.DescribeGlobalTable,
    global_tables.ListGlobalTables,
    global_tables.DescribeGlobalTableSettings,
    global_tables.UpdateGlobalTableSettings,
    insights.UpdateContributorInsights,
    insights.DescribeContributorInsights,
    insights.ListContributorInsights,
    items.GetItem,
    items.PutItem,
    items.UpdateItem,
    items.DeleteItem,
    kinesis.EnableKinesisStreamingDestination,
    kinesis.DescribeKinesisStreamingDestination,
    kinesis.UpdateKinesisStreamingDestination,
    kinesis.DisableKinesisStreamingDestination,
    pages.Query,
    pages.Scan,
    replica_scaling.DescribeTableReplicaAutoScaling,
    replica_scaling.UpdateTableReplicaAutoScaling,
    scaling.RegisterScalableTarget,
    scaling.DeregisterScalableTarget,
    scaling.PutScalingPolicy,
    scaling.DeleteScalingPolicy,
    scaling.DescribeScalableTargets,
    scaling.DescribeScalingPolicies,
    scaling.DescribeScalingActivities,
    scaling.ListTagsForResource,
    scaling.TagScalableTarget,
    scaling.UntagScalableTarget,
    resource_policies.PutResourcePolicy,
    resource_policies.GetResourcePolicy,
    resource_policies.DeleteResourcePolicy,
    statements.ExecuteStatement,
    statements.BatchExecuteStatement,
    statements.ExecuteTransaction,
    streams.ListStreams,
    streams.DescribeStream,
    streams.GetShardIterator,
    streams.GetRecords,
    table_updates.UpdateTable,
    tables.CreateTable,
    tables.DescribeTable,
    tables.ListTables,
    tables.DeleteTable,
    tags.TagResource,
    tags.UntagResource,
    tags.ListTagsOfResource,
    transactions.TransactGetItems,
    transactions.TransactWriteItems,
    transfers.ExportTableToPointInTime,
    transfers.DescribeExport,
    transfers.ListExports,
    transfers.ImportTable,
    transfers.DescribeImport,
    transfers.ListImports,
    vector_search.SearchVectors,
)
REQUESTS = {kind.__name__: kind for kind in _REQUEST_TYPES}
_SCALING_NAMES = {
    kind.operation or name: name
    for name, kind in REQUESTS.items()
    if issubclass(kind, scaling.ScalingRequest)
}


@cache
def request_type(operation: str) -> type[Request]:
    if operation not in REQUESTS:
        raise UnknownOperationException(f"The bundled store has no operation {operation[:64]}")
    return REQUESTS[operation]


def scaling_operation(operation: str) -> str:
    """The store's name for an operation of Application Auto Scaling."""
    if operation not in _SCALING_NAMES:
        raise UnknownOperationException(
            f"{operation[:64]} is not supported: auto scaling here is by target tracking alone"
        )
    return _SCALING_NAMES[operation]
