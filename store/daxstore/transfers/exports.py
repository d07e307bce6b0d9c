"""ExportTableToPointInTime, DescribeExport and ListExports."""

import msgspec
from msgspec.structs import replace

from daxstore.backups.point_in_time import pin
from daxstore.backups.recovery import recoverable_time, source_table
from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Transaction
from daxstore.long_tasks.runner import LongTask
from daxstore.long_tasks.transfers import check_can_transfer
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.keys import ALL_KEYS, SPACE_BYTES, Bounds, range_bounds
from daxstore.protocol.model.members import Members, present
from daxstore.protocol.model.table import Table
from daxstore.protocol.model.times import DAY, MICROSECONDS, seconds
from daxstore.protocol.requests.ranges import check_filter
from daxstore.protocol.requests.transfers import (
    DescribeExport,
    ExportFilter,
    ExportTableToPointInTime,
    IncrementalExportSpecification,
    ListExports,
)
from daxstore.protocol.slices import Sliced
from daxstore.transfers.export_records import EXPORTS, Export
from daxstore.transfers.export_task import ExportItems

_LONGEST_PERIOD = DAY  # the developer guide, "Requesting a table export in DynamoDB"


class ExportConflictException(DynamoError):
    pass


class InvalidExportTimeException(DynamoError):
    pass


def begin(txn: Transaction, request: ExportTableToPointInTime) -> tuple[object, LongTask | None]:
    request.check_supported()
    if earlier := EXPORTS.repeated_by(txn, request, ExportConflictException):
        return _reply(earlier), None
    table = source_table(txn, request.table_arn)
    since = until = None
    if period := request.incremental_export_specification:
        since, until = _period(txn, table, period)
        time: int | None = txn.timeline().sequence_at(since - 1)
    else:
        time = recoverable_time(txn, table, request.export_time, InvalidExportTimeException)
    check_can_transfer(txn, request.export_format)
    source = pin(txn, table.space, table.log, time)
    as_of = until or txn.timeline().date_of(source.time)
    export = EXPORTS.add(txn, table, request, time=as_of, since=since)
    keys = _selected_keys(table, request.filter())
    task = ExportItems(export, source, keys)
    if since is not None:
        task = replace(task, key=table.schema.key, overlap=_overlap(txn, table, since))
    return _reply(export), task


def describe(read_view: ReadView, request: DescribeExport) -> object:
    return _reply(EXPORTS.get(read_view, request.export_arn))


def list_exports(read_view: ReadView, request: ListExports) -> Sliced[object]:
    exports, token = yield from EXPORTS.listing(
        read_view, request.table_arn, request.next_token, request.max_results
    )
    summaries = [
        {"ExportArn": each.arn, "ExportStatus": each.status, "ExportType": each.type}
        for each in exports
    ]
    return present(ExportSummaries=summaries, NextToken=token)


def _selected_keys(table: Table, chosen: ExportFilter) -> Bounds:
    if chosen.keys is None:
        return ALL_KEYS
    key = table.schema.key
    if chosen.condition:
        check_filter(key, chosen.condition.attributes)
    low, high = range_bounds(table.space, chosen.keys.resolve(key))
    return low[SPACE_BYTES:], high[SPACE_BYTES:]


def _period(
    txn: Transaction, table: Table, asked: IncrementalExportSpecification
) -> tuple[int, int]:
    """The first time of an incremental export, and the first that it leaves out."""
    now = txn.timestamp()

    def checked(time: float | None) -> int:
        recoverable_time(txn, table, time, InvalidExportTimeException)
        return now if time is None else min(now, round(time * MICROSECONDS))

    since, until = checked(asked.export_from_time), checked(asked.export_to_time)
    if not 0 < until - since <= _LONGEST_PERIOD:
        raise InvalidExportTimeException(
            "ExportToTime must be later than ExportFromTime, by at most 24 hours"
        )
    return since, until


def _overlap(txn: Transaction, table: Table, since: int) -> int:
    """The end of the export that `since` may be taken from: some SDKs cut times to seconds."""
    ends = (each.time for each in EXPORTS.all(txn) if each.table_id == table.id)
    return max((end for end in ends if end < since + MICROSECONDS), default=0)


def _reply(export: Export) -> object:
    request, failure = export.request, export.failure
    description = present(
        ExportArn=export.arn,
        ExportStatus=export.status,
        StartTime=seconds(export.created),
        EndTime=seconds(export.ended),
        ExportManifest=export.manifest,
        TableArn=export.table_arn,
        TableId=export.table_id,
        **_times(export),
        ClientToken=request.client_token,
        S3Bucket=request.s3_bucket,
        S3BucketOwner=request.s3_bucket_owner,
        S3Prefix=request.s3_prefix,
        S3SseAlgorithm=request.s3_sse_algorithm,
        FailureCode=failure and failure.code,
        FailureMessage=failure and failure.message,
        ExportFormat=request.export_format,
        ExportType=request.export_type,
        FilterSpecification=request.filter_specification,
        BilledSizeBytes=export.size,
        ItemCount=export.items,
    )
    return {"ExportDescription": description}


def _times(export: Export) -> Members:
    """Times are rounded down, so that an export which starts from one misses no change."""
    until, period = export.time // 1000 / 1000, export.request.incremental_export_specification
    if period is None:
        return {"ExportTime": until}
    shown = msgspec.to_builtins(period) | {"ExportViewType": period.export_view_type}
    return {"IncrementalExportSpecification": {"ExportToTime": until} | shown}
