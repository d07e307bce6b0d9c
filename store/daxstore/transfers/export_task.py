"""The long task that writes an export's files to its bucket."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import TypeVar

import msgspec
import trio
from msgspec.structs import replace

from daxstore.backups.point_in_time import PointInTime, PointInTimeReader
from daxstore.core.database import Database
from daxstore.core.transaction import Job, Transaction
from daxstore.engine.base import KeyValue
from daxstore.files import layout
from daxstore.files.buckets import Bucket
from daxstore.files.ion import ion_line
from daxstore.files.json_lines import dynamodb_line
from daxstore.long_tasks.runner import Failure, LongTask, resumable
from daxstore.protocol.model.keys import Bounds
from daxstore.protocol.model.rows import HEADER, Row
from daxstore.protocol.model.schema import KeySchema
from daxstore.protocol.model.times import iso_time
from daxstore.protocol.requests.transfers import ExportFilter, ExportTableToPointInTime
from daxstore.protocol.slices import SliceTimer
from daxstore.transfers.export_records import EXPORTS, Export
from daxstore.transfers.incremental import NetChange, net_changes

T = TypeVar("T")


@resumable("export")
class ExportItems(LongTask, frozen=True):
    export: Export
    source: PointInTime
    keys: Bounds
    key: KeySchema | None = None
    """The table's key, for an incremental export."""
    overlap: int = 0
    """Until when an earlier export overlaps an incremental one. See `exports._overlap`."""

    async def run(self, database: Database) -> Job[None]:
        """An export that was interrupted starts over, from the same point in time."""
        files = await trio.to_thread.run_sync(self._open, database)
        items = size = 0
        async for lines, read in self._pages(database):
            size += read
            items += len(lines)
            await trio.to_thread.run_sync(files.add, b"".join(lines), len(lines))
        export = replace(self.export, items=items, size=size, manifest=files.key(layout.SUMMARY))
        export = export.end(database.read_view().now())
        await trio.to_thread.run_sync(files.finish, _summary(export, files.key(layout.FILES)))
        return partial(self._end, export=export)

    def fail(self, txn: Transaction, failure: Failure) -> None:
        self._end(txn, self.export.end(txn.now(), failure))

    def _open(self, database: Database) -> layout.ExportWriter:
        request = self.export.request
        bucket = Bucket(database.settings.bucket_root, request.s3_bucket, request.s3_bucket_owner)
        suffix = "ion" if request.export_format == "ION" else "json"
        incremental = self.export.since is not None
        return layout.ExportWriter(bucket, request.s3_prefix, self.export.id, suffix, incremental)

    async def _pages(self, database: Database) -> AsyncIterator[tuple[list[bytes], int]]:
        """Pages of lines, each with the bytes that were read for it."""
        request = self.export.request
        if self.key is None:
            line = partial(_item_line, request.export_format, request.filter())
            async for page in PointInTimeReader(database, self.source, self.keys):
                yield await _lines(line, page), sum([HEADER.unpack_from(row)[0] for _, row in page])
        else:
            change_line = partial(_change_line, request, self.key)
            async for changes in net_changes(
                database, self.source, self.export.time - 1, self.overlap
            ):
                yield await _lines(change_line, changes), sum(each.size for each in changes)

    def _end(self, txn: Transaction, export: Export) -> None:
        self.source.release(txn)
        EXPORTS.put(txn, export)


async def _lines(line: Callable[[T], bytes | None], page: list[T]) -> list[bytes]:
    lines = []
    timer = SliceTimer()
    for each in page:
        if found := line(each):
            lines.append(found)
        await timer.pause_if_due()
    return lines


def _item_line(format: str, chosen: ExportFilter, entry: KeyValue) -> bytes | None:
    _, condition, projection = chosen
    row = Row.unpack(entry[1])
    if format != "ION" and condition is None and projection is None:
        return dynamodb_line(row.json)
    item = row.item()
    if condition is not None and not condition.matches(item):
        return None
    item = projection.apply(item) if projection else item
    return ion_line("Item", item) if format == "ION" else dynamodb_line(msgspec.json.encode(item))


def _change_line(request: ExportTableToPointInTime, key: KeySchema, change: NetChange) -> bytes:
    period = request.incremental_export_specification
    record = change.record(key, period is not None and period.export_view_type != "NEW_IMAGE")
    if request.export_format == "ION":
        return ion_line("Record", {name: {"M": members} for name, members in record.items()})
    return msgspec.json.encode(record) + b"\n"


def _summary(export: Export, files_key: str) -> dict[str, object]:
    request = export.request
    scope = {"version": "2020-06-30", "exportTime": _timestamp(export.time)}
    if (period := request.incremental_export_specification) and export.since is not None:
        scope = {
            "version": "2023-08-01",
            "exportFromTime": _timestamp(export.since),
            "exportToTime": _timestamp(export.time),
            "outputView": period.export_view_type,
            "exportType": export.type,
        }
    return {
        **scope,
        "exportArn": export.arn,
        "startTime": _timestamp(export.created),
        "endTime": _timestamp(export.ended or export.created),
        "tableArn": export.table_arn,
        "tableId": export.table_id,
        "s3Bucket": request.s3_bucket,
        "s3Prefix": request.s3_prefix,
        "s3SseAlgorithm": request.s3_sse_algorithm,
        "s3SseKmsKeyId": None,
        "manifestFilesS3Key": files_key,
        "billedSizeBytes": export.size,
        "itemCount": export.items,
        "outputFormat": request.export_format,
    }


def _timestamp(time: int) -> str:
    return f"{iso_time(time)}Z"
