"""StartBulkPutItems, DescribeBulkOperation, ListBulkOperations and CancelBulkOperation."""

from msgspec.structs import replace

from daxstore.bulk_operations.putting import BulkPut
from daxstore.bulk_operations.records import BULK_OPERATIONS, BulkOperation, BulkProgress
from daxstore.core.read_view import ReadView
from daxstore.core.table_hooks import TableHooks
from daxstore.core.transaction import Transaction
from daxstore.long_tasks.runner import LongTask, running_tasks
from daxstore.long_tasks.transfers import check_can_transfer
from daxstore.protocol.model.errors import IdempotentParameterMismatchException, ValidationException
from daxstore.protocol.model.members import Members, present
from daxstore.protocol.model.table import Table
from daxstore.protocol.model.times import seconds
from daxstore.protocol.requests import bulk_operations as requests
from daxstore.protocol.requests.table_updates import UpdateTable
from daxstore.protocol.slices import Sliced
from daxstore.tables.lookup import changeable_table, in_use


class BulkHooks(TableHooks):
    def before_update(self, txn: Transaction, table: Table, request: UpdateTable) -> None:
        if request.replica_updates:
            _check_idle(txn, table)


def start(txn: Transaction, request: requests.StartBulkPutItems) -> tuple[object, LongTask | None]:
    request.check_supported()
    if earlier := BULK_OPERATIONS.repeated_by(txn, request, IdempotentParameterMismatchException):
        return _reply(earlier), None
    table = changeable_table(txn, request.table_name)
    check_can_transfer(txn, request.input_s3_configuration.input_format)
    if table.replica is not None:
        raise ValidationException("Bulk put items does not support global tables")
    if table.backfilling:
        raise in_use(f"An index is being created. Table: {table.name}")
    _check_idle(txn, table)
    operation = BULK_OPERATIONS.add(txn, table, request, progress=BulkProgress())
    return _reply(operation), BulkPut(operation.arn, table, txn.new_space())


def describe(read_view: ReadView, request: requests.DescribeBulkOperation) -> object:
    return _reply(BULK_OPERATIONS.get(read_view, request.bulk_operation_arn))


def list_operations(read_view: ReadView, request: requests.ListBulkOperations) -> Sliced[object]:
    found, token = yield from BULK_OPERATIONS.listing(
        read_view, None, request.next_token, request.max_results
    )
    return present(BulkOperationsSummaryList=[_summary(each) for each in found], NextToken=token)


def cancel(txn: Transaction, request: requests.CancelBulkOperation) -> object:
    operation = BULK_OPERATIONS.get(txn, request.bulk_operation_arn)
    if operation.ended is not None:
        raise ValidationException(f"The bulk operation has already ended as {operation.status}")
    BULK_OPERATIONS.put(txn, replace(operation, is_cancelled=True))
    return {"BulkOperationArn": operation.arn, "BulkOperationStatus": "CANCELLING"}


def _check_idle(txn: Transaction, table: Table) -> None:
    if any(task.table.space == table.space for task in running_tasks(txn, BulkPut)):
        raise in_use(f"A bulk operation is in progress. Table: {table.name}")


def _summary(operation: BulkOperation) -> Members:
    return present(
        BulkOperationArn=operation.arn,
        BulkOperationStatus=operation.status,
        StartTime=seconds(operation.created),
        EndTime=seconds(operation.ended),
    )


def _reply(operation: BulkOperation) -> object:
    request, progress, failure = operation.request, operation.progress, operation.failure
    is_read = operation.ended is not None and failure is None
    details = present(
        TableDetails=[{"TableName": request.table_name, "TableId": operation.table_id}],
        ClientToken=request.client_token,
        InputS3Configuration=request.input_s3_configuration,
        OutputS3Configuration=request.output_s3_configuration,
        ProcessedItemCount=progress.processed,
        FailedItemCount=progress.failed,
        ProcessedInputBytes=operation.total_bytes if is_read else progress.place.bytes_read,
        TotalInputBytes=operation.total_bytes,
        BulkOperationUsage=[{"TableName": request.table_name} | _usage(progress)],
        FailureCode=failure and failure.code,
        FailureMessage=failure and failure.message,
        MaxWriteRequestUnits=request.max_write_request_units,
        PerformanceTier=request.performance_tier,
    )
    return {"BulkOperationDescription": _summary(operation) | details}


def _usage(progress: BulkProgress) -> Members:
    total = progress.table_bytes
    usage: Members = {"Table": {"BulkPutBytes": total}}
    for member, sizes in progress.put_bytes.items():
        unit = "BulkPutVectorBytes" if member == "VectorIndexes" else "BulkPutBytes"
        usage[member] = {name: {unit: size} for name, size in sizes.items()}
        total += 0 if member == "VectorIndexes" else sum(sizes.values())
    return usage | {"BulkPutBytes": total}
