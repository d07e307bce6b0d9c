"""The operations and background tasks of the `tables` package."""

from daxstore.core.operations import Feature, as_read, as_write
from daxstore.protocol.requests.account import DescribeEndpoints, DescribeLimits
from daxstore.protocol.requests.resource_policies import (
    DeleteResourcePolicy,
    GetResourcePolicy,
    PutResourcePolicy,
)
from daxstore.protocol.requests.table_updates import UpdateTable
from daxstore.protocol.requests.tables import CreateTable, DeleteTable, DescribeTable, ListTables
from daxstore.protocol.requests.tags import ListTagsOfResource, TagResource, UntagResource
from daxstore.tables import account, backfill, operations, policies, splits, tags

FEATURE = Feature(
    operations={
        DescribeLimits: as_read(account.describe_limits),
        DescribeEndpoints: as_read(account.describe_endpoints),
        CreateTable: as_write(operations.create),
        DescribeTable: as_read(operations.describe),
        ListTables: as_read(operations.list_tables),
        UpdateTable: as_write(operations.update),
        DeleteTable: as_write(operations.delete),
        PutResourcePolicy: as_write(policies.put_policy),
        GetResourcePolicy: as_read(policies.get_policy),
        DeleteResourcePolicy: as_write(policies.delete_policy),
        TagResource: as_write(tags.tag),
        UntagResource: as_write(tags.untag),
        ListTagsOfResource: as_read(tags.list_tags),
    },
    tasks=(backfill.finish_backfills, splits.split_partitions),
)
