"""The long task of StartBulkPutItems. Each record is applied exactly once, through restarts."""

from collections.abc import Iterable
from contextlib import aclosing, closing
from functools import partial

import msgspec
import trio
from msgspec.structs import replace

from daxstore.bulk_operations.inputs import InputRecord, read_input
from daxstore.bulk_operations.records import BULK_OPERATIONS, BulkOperation, BulkProgress
from daxstore.bulk_operations.reports import BulkReport
from daxstore.core.changes import Change
from daxstore.core.database import Database
from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Job, Transaction
from daxstore.files.buckets import Bucket
from daxstore.items.costs import write_cost
from daxstore.items.writes import carry_out, locate
from daxstore.long_tasks.pages import in_pages
from daxstore.long_tasks.runner import Failure, LongTask, resumable
from daxstore.protocol.model.capacity import write_units
from daxstore.protocol.model.errors import (
    ConditionalCheckFailedException,
    ItemCollectionSizeLimitExceededException,
    ValidationException,
)
from daxstore.protocol.model.members import present
from daxstore.protocol.model.table import Table
from daxstore.protocol.requests.actions import Put
from daxstore.protocol.slices import Sliced

_UNITS_PER_COMMIT = 4096  # a unit stands for 1 KB that is written or replaced
_CANCELLED = Failure("Cancelled", "The bulk operation was cancelled by request")
_DELETED = Failure("ResourceNotFound", "The table was deleted during the bulk operation")


@resumable("bulk")
class BulkPut(LongTask, frozen=True):
    arn: str
    table: Table
    report_space: bytes

    async def run(self, database: Database) -> Job[None]:
        read_view = database.read_view()
        operation = self._operation(read_view)
        request, root = operation.request, database.settings.bucket_root
        source, report = request.input_s3_configuration, BulkReport(operation, self.report_space)

        def open_buckets() -> tuple[Bucket, Bucket, dict[str, int]]:
            owner = request.output_s3_configuration.s3_bucket_owner
            bucket = Bucket(root, source.s3_bucket, source.s3_bucket_owner)
            keys = (k for k in bucket.keys(source.s3_key_prefix or "") if operation.id not in k)
            sizes = {key: bucket.path(key).stat().st_size for key in keys}
            return bucket, Bucket(root, request.output_bucket, owner), sizes

        bucket, output, sizes = await trio.to_thread.run_sync(open_buckets)
        await database.write(partial(self._note_size, size=sum(sizes.values())))
        done = self._operation(read_view).progress.place
        with closing(read_input(bucket, sizes, request, done)) as records:
            failure = await self._put_all(database, records)
        progress = self._operation(read_view).progress
        summary = {
            "BulkOperationArn": self.arn,
            "ProcessedItemCount": progress.processed,
            "FailedItemCount": progress.failed,
        }
        await report.write(read_view.view, output, summary)
        return partial(self._end, failure=failure)

    def fail(self, txn: Transaction, failure: Failure) -> None:
        self._end(txn, failure)

    def _operation(self, read_view: ReadView) -> BulkOperation:
        return BULK_OPERATIONS.get(read_view, self.arn, any_region=True)

    def _note_size(self, txn: Transaction, size: int) -> None:
        BULK_OPERATIONS.put(txn, replace(self._operation(txn), total_bytes=size))

    def _end(self, txn: Transaction, failure: Failure | None) -> None:
        operation = self._operation(txn)
        txn.discard_space(self.report_space)
        BULK_OPERATIONS.put(
            txn, operation.end(txn.now(), _CANCELLED if operation.is_cancelled else failure)
        )

    async def _put_all(
        self, database: Database, records: Iterable[InputRecord | None]
    ) -> Failure | None:
        """Returns why it stopped early, if it did."""
        async with aclosing(in_pages(records)) as pages:
            async for page in pages:
                if failure := await self._put_page(database, page):
                    return failure
        return None

    async def _put_page(self, database: Database, page: list[InputRecord]) -> Failure | None:
        rate = self._operation(database.read_view()).request.max_write_request_units
        while page:
            began = trio.current_time()
            outcome = await database.write(partial(self._put_some, page=page))
            if isinstance(outcome, Failure):
                return outcome
            count, units = outcome
            page = page[count:]
            if rate is not None:
                await trio.sleep_until(began + units / rate)
        return None

    def _put_some(
        self, txn: Transaction, page: list[InputRecord]
    ) -> Sliced[tuple[int, float] | Failure]:
        """Returns the records and write units done. Large stored items may cut the page short."""
        operation, table = self._operation(txn), txn.latest(self.table)
        if operation.is_cancelled or table is None:
            return _CANCELLED if operation.is_cancelled else _DELETED
        progress, report = operation.progress, BulkReport(operation, self.report_space)
        count, units = 0, 0.0
        while count < len(page) and units < _UNITS_PER_COMMIT:
            progress.place, put, _ = page[count]
            progress.processed += 1
            count += 1
            if isinstance(put, str):
                progress.failed += 1
                report.add(txn, progress, "ERROR", Message=put)
            else:
                units += _put(txn, table, put, progress, report)
            yield
        BULK_OPERATIONS.put(txn, operation)
        return count, units


def _put(
    txn: Transaction, table: Table, put: Put, progress: BulkProgress, report: BulkReport
) -> float:
    """Write or report one item. Returns its write units, which the table is not charged."""
    item = msgspec.Raw(put.image.row.json)
    try:
        change = carry_out(txn, locate(table, replace(put, old_on_failure=True)))
    except ConditionalCheckFailedException as error:
        existing = error.members.get("Item")
        members = present(Item=item, ExistingItem=existing)
        report.add(txn, progress, "CONDITION_CHECK_FAILURE", **members)
        return write_units(len(existing) if isinstance(existing, msgspec.Raw) else 0)
    except (ValidationException, ItemCollectionSizeLimitExceededException) as error:
        progress.failed += 1
        report.add(txn, progress, "ERROR", Message=error.message, Item=item)
        return 0
    _count_bytes(progress, change)
    return write_cost(change).total


def _count_bytes(progress: BulkProgress, change: Change) -> None:
    progress.table_bytes += change.new.size if change.new else 0
    sizes = [("VectorIndexes", *each) for each in (change.vector_writes or {}).items()]
    for write in change.index_writes:
        scope = "Local" if write.index.local else "Global"
        sizes.append((f"{scope}SecondaryIndexes", write.index.name, write.size))
    for member, name, size in sizes:
        by_name = progress.put_bytes.setdefault(member, {})
        by_name[name] = by_name.get(name, 0) + size
