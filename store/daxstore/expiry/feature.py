"""The operations and background tasks of the `expiry` package."""

from daxstore.core.operations import Feature, as_read, as_write
from daxstore.expiry import backfill, operations, sweeper
from daxstore.protocol.requests.expiry import DescribeTimeToLive, UpdateTimeToLive

FEATURE = Feature(
    operations={
        UpdateTimeToLive: as_write(operations.update_time_to_live),
        DescribeTimeToLive: as_read(operations.describe_time_to_live),
    },
    tasks=(backfill.backfill_expiry, sweeper.expire_items),
)
