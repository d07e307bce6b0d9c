"""ImportTable, DescribeImport and ListImports."""

import logging
from collections.abc import Generator
from contextlib import closing
from functools import partial

import trio
from msgspec.structs import replace

from daxstore.core.database import Database
from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Job, Transaction
from daxstore.files.buckets import Bucket
from daxstore.files.errors import FAULT_CHARACTERS, FileError
from daxstore.files.ion import ion_items
from daxstore.files.items import Format, Reading, read_items
from daxstore.files.json_lines import dynamodb_json
from daxstore.files.lines import Lines
from daxstore.long_tasks.loading import Loader, activate, current
from daxstore.long_tasks.runner import Failure, LongTask, resumable
from daxstore.long_tasks.transfers import Transfer, TransferRegister, check_can_transfer
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.members import Members, present
from daxstore.protocol.model.table import ACCOUNT, Table
from daxstore.protocol.model.times import seconds
from daxstore.protocol.requests.transfers import (
    CsvOptions,
    DescribeImport,
    ImportTable,
    ListImports,
)
from daxstore.protocol.slices import Sliced
from daxstore.tables.lifecycle import create_table, drop_table

_LOGGED_FAULTS = 100  # a file in the wrong format has a fault on every line

_log = logging.getLogger(__name__)


class ImportNotFoundException(DynamoError):
    pass


class ImportConflictException(DynamoError):
    pass


class Import(Transfer, frozen=True, kw_only=True):
    request: ImportTable
    size: int = 0
    imported: int = 0
    errors: int = 0


IMPORTS = TransferRegister("import", Import, ImportNotFoundException, newest_first=True)


class _BucketLoader(Loader):
    """As in DynamoDB, a bad item is counted and skipped, and a repeated key overwrites."""

    def __init__(self, database: Database, table: Table, record: Import) -> None:
        super().__init__(database, table)
        self._record = record
        self._size = self._errors = 0
        self._first_fault = ""

    def faulted(self, fault: FileError) -> None:
        self._errors += 1
        self._first_fault = self._first_fault or str(fault)[:FAULT_CHARACTERS]
        if self._errors <= _LOGGED_FAULTS:
            _log.warning("Import %s passed over %r", self._record.id, fault.place)

    def read(self, bucket: Bucket, keys: list[str]) -> Generator[Reading, None, None]:
        request = self._record.request
        for key in keys:
            with bucket.path(key).open("rb") as file:
                lines = Lines(file, request.input_compression_type)
                yield from read_items(key, lines, _format(request), self._table.schema)
            self._size += lines.size
            yield None

    def complete(self, txn: Transaction) -> None:
        failure = None
        if self._errors:
            failure = Failure.of(
                "ItemValidationError",
                "Some of the items failed validation checks and were not imported. "
                f"The first: {self._first_fault}",
            )
        counted = replace(self._record, size=self._size, imported=self.loaded, errors=self._errors)
        IMPORTS.put(txn, counted.end(txn.now(), failure))
        activate(txn, self._table)


@resumable("import")
class ImportItems(LongTask, frozen=True):
    record: Import
    target: Table

    async def run(self, database: Database) -> Job[None]:
        """An import that was interrupted starts over, and overwrites what it had loaded."""
        source = self.record.request.s3_bucket_source
        bucket = await trio.to_thread.run_sync(
            Bucket, database.settings.bucket_root, source.s3_bucket, source.s3_bucket_owner
        )
        keys = await trio.to_thread.run_sync(bucket.keys, source.s3_key_prefix or "")
        loader = _BucketLoader(database, self.target, self.record)
        with closing(loader.read(bucket, keys)) as readings:
            await loader.load(readings)
        return loader.complete

    def fail(self, txn: Transaction, failure: Failure) -> None:
        IMPORTS.put(txn, self.record.end(txn.now(), failure))
        drop_table(txn, current(txn, self.target))


def begin(txn: Transaction, request: ImportTable) -> tuple[object, LongTask | None]:
    request.check_supported()
    if earlier := IMPORTS.repeated_by(txn, request, ImportConflictException):
        return _reply(earlier), None
    check_can_transfer(txn, request.input_format)
    table = create_table(txn, request.table_creation_parameters.definition(), "CREATING")
    record = IMPORTS.add(txn, table, request)
    return _reply(record), ImportItems(record, table)


def describe(read_view: ReadView, request: DescribeImport) -> object:
    return _reply(IMPORTS.get(read_view, request.import_arn))


def list_imports(read_view: ReadView, request: ListImports) -> Sliced[object]:
    records, token = yield from IMPORTS.listing(
        read_view, request.table_arn, request.next_token, request.page_size
    )
    return present(ImportSummaryList=[_summary(each) for each in records], NextToken=token)


def _format(request: ImportTable) -> Format:
    if request.input_format != "CSV":
        return ion_items if request.input_format == "ION" else dynamodb_json
    from daxstore.files.csv_rows import exact_csv

    options = request.csv_options or CsvOptions()
    return partial(exact_csv, delimiter=options.delimiter or ",", headings=options.header_list)


def _summary(record: Import) -> Members:
    return present(
        ImportArn=record.arn,
        ImportStatus=record.status,
        TableArn=record.table_arn,
        S3BucketSource=replace(
            source := record.request.s3_bucket_source,
            s3_bucket_owner=source.s3_bucket_owner or ACCOUNT,
        ),
        InputFormat=record.request.input_format,
        StartTime=seconds(record.created),
        EndTime=seconds(record.ended),
    )


def _reply(record: Import) -> object:
    request, failure = record.request, record.failure
    details = present(
        TableId=record.table_id,
        ClientToken=request.client_token,
        InputFormatOptions=request.input_format_options,
        InputCompressionType=request.input_compression_type,
        TableCreationParameters=request.table_creation_parameters,
        ProcessedSizeBytes=record.size,
        ProcessedItemCount=record.imported + record.errors,
        ImportedItemCount=record.imported,
        ErrorCount=record.errors,
        FailureCode=failure and failure.code,
        FailureMessage=failure and failure.message,
    )
    return {"ImportTableDescription": _summary(record) | details}
