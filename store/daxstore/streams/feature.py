"""The operations and background tasks of the `streams` package."""

from daxstore.core.operations import Feature, as_read
from daxstore.protocol.requests import streams as requests
from daxstore.streams import housekeeping, operations

FEATURE = Feature(
    operations={
        requests.ListStreams: as_read(operations.list_streams),
        requests.DescribeStream: as_read(operations.describe_stream),
        requests.GetShardIterator: as_read(operations.get_shard_iterator),
        requests.GetRecords: as_read(operations.get_records),
    },
    tasks=(housekeeping.purge_streams, housekeeping.narrow_holds),
)
