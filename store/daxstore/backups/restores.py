"""RestoreTableFromBackup and RestoreTableToPointInTime. Each copies a past state to a new table."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from daxstore.backups.catalog import BACKUPS
from daxstore.backups.operations import check_idle
from daxstore.backups.point_in_time import PointInTime, PointInTimeReader, pin
from daxstore.backups.recovery import recoverable_time, source_table
from daxstore.core.bulk import keys_left
from daxstore.core.database import Database
from daxstore.core.transaction import Job, Transaction
from daxstore.long_tasks.loading import activate, current, load_rows
from daxstore.long_tasks.runner import Failure, LongTask, resumable
from daxstore.protocol.model.errors import DynamoError, ValidationException
from daxstore.protocol.model.table import Restore, Table
from daxstore.protocol.requests.backups import (
    RestoreRequest,
    RestoreTableFromBackup,
    RestoreTableToPointInTime,
)
from daxstore.protocol.requests.table_definition import TableDefinition
from daxstore.protocol.requests.table_shapes import GlobalSecondaryIndex, SecondaryIndex
from daxstore.tables.definitions import definition_of
from daxstore.tables.description import describe_table
from daxstore.tables.lifecycle import create_table, drop_table

SomeIndex = TypeVar("SomeIndex", bound=SecondaryIndex)


class TableAlreadyExistsException(DynamoError):
    pass


class TableInUseException(DynamoError):
    pass


class InvalidRestoreTimeException(DynamoError):
    pass


@resumable("restore")
class RestoreItems(LongTask, frozen=True):
    source: PointInTime
    target: Table

    async def run(self, database: Database) -> Job[None]:
        keys = await keys_left(database, self.target.space)
        async for page in PointInTimeReader(database, self.source, keys):
            await load_rows(database, self.target, page)
        return self._complete

    def fail(self, txn: Transaction, failure: Failure) -> None:
        self.source.release(txn)
        drop_table(txn, current(txn, self.target))

    def _complete(self, txn: Transaction) -> None:
        self.source.release(txn)
        activate(txn, self.target)


def from_backup(txn: Transaction, request: RestoreTableFromBackup) -> tuple[object, LongTask]:
    backup = BACKUPS.get(txn, request.backup_arn, any_region=True)
    origin = Restore(backup.created, backup.table.arn, backup.arn)
    target = _create_target(txn, request, backup.table, origin)
    check_idle(txn, backup)
    task = RestoreItems(pin(txn, backup.space, backup.log), target)
    return {"TableDescription": describe_table(txn, target)}, task


def to_point_in_time(
    txn: Transaction, request: RestoreTableToPointInTime
) -> tuple[object, LongTask]:
    table = source_table(txn, request.source, any_region=True)
    time = recoverable_time(txn, table, request.restore_date_time, InvalidRestoreTimeException)
    source = pin(txn, table.space, table.log, time)
    origin = Restore(txn.timeline().date_of(source.time), table.arn)
    target = _create_target(txn, request, table, origin)
    return {"TableDescription": describe_table(txn, target)}, RestoreItems(source, target)


def _create_target(
    txn: Transaction, request: RestoreRequest, source: Table, origin: Restore
) -> Table:
    if source.region != txn.region and request.sse_specification_override is None:
        raise ValidationException(
            "Invalid Request: sseSpecificationOverride must be provided for cross-region restores"
        )
    definition = _restored_definition(definition_of(source), request)
    if existing := txn.find_table(request.target_table_name):
        if existing.status == "CREATING":
            raise TableInUseException(f"Table: {existing.name} is already being restored")
        raise TableAlreadyExistsException(f"Table already exists: {existing.name}")
    target = replace(create_table(txn, definition, "CREATING"), restore=origin)
    txn.put_table(target)
    return target


def _restored_definition(source: TableDefinition, request: RestoreRequest) -> TableDefinition:
    """The source's definition with the request's overrides, checked as CreateTable would."""
    mode = request.billing_mode_override or source.billing_mode
    if mode != source.billing_mode:
        source = _without_throughput(source)
    target = replace(
        source,
        table_name=request.target_table_name,
        billing_mode=mode,
        provisioned_throughput=request.provisioned_throughput_override
        or source.provisioned_throughput,
        on_demand_throughput=request.on_demand_throughput_override or source.on_demand_throughput,
        sse_specification=request.sse_specification_override or source.sse_specification,
        table_class=None,
        local_secondary_indexes=_chosen(
            source.local_secondary_indexes, request.local_secondary_index_override
        ),
        global_secondary_indexes=_chosen(
            source.global_secondary_indexes, request.global_secondary_index_override
        ),
    )
    if (vectors := request.vector_index_override) is not None:
        for index in vectors:
            if index not in (source.vector_indexes or ()):
                raise ValidationException(
                    f"Invalid Request: Index {index.index_name} does not match a vector index of "
                    "the source table"
                )
        target.vector_indexes = vectors
    used = target.used_attributes()
    target.attribute_definitions = [
        each for each in target.attribute_definitions if each.attribute_name in used
    ]
    target.check()
    return target


def _without_throughput(source: TableDefinition) -> TableDefinition:
    indexes = [
        GlobalSecondaryIndex(index.projection, index.index_name, index.key_schema)
        for index in source.global_secondary_indexes or ()
    ]
    return replace(
        source,
        provisioned_throughput=None,
        on_demand_throughput=None,
        global_secondary_indexes=indexes or None,
    )


def _chosen(
    existing: list[SomeIndex] | None, override: list[SomeIndex] | None
) -> list[SomeIndex] | None:
    """An override may leave indexes out, rename them or change their throughput, but add none."""
    if override is None:
        return existing
    known = [_structure(index) for index in existing or ()]
    for index in override:
        if _structure(index) not in known:
            raise ValidationException(
                f"Invalid Request: Index {index.index_name} does not match a secondary index that "
                "existed in the source table and cannot be created during the restore operation"
            )
    return override or None


def _structure(index: SecondaryIndex) -> Sequence[object]:
    projection = index.projection
    return index.key_schema, projection.projection_type, set(projection.non_key_attributes or ())
