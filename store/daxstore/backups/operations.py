"""CreateBackup, DescribeBackup, ListBackups and DeleteBackup."""

from functools import partial
from math import inf

from msgspec.structs import replace

from daxstore.backups.catalog import BACKUPS, Backup, BackupInUseException, view_type_of
from daxstore.backups.point_in_time import PointInTime, PointInTimeReader, is_pinned, pin
from daxstore.backups.recovery import source_table
from daxstore.core.bulk import commit_page, keys_left
from daxstore.core.catalog import Totals
from daxstore.core.database import Database
from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Job, Transaction
from daxstore.engine.base import KeyValue
from daxstore.long_tasks.runner import Failure, LongTask, resumable
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.members import Members, present
from daxstore.protocol.model.rows import HEADER
from daxstore.protocol.model.times import seconds
from daxstore.protocol.requests.backups import (
    CreateBackup,
    DeleteBackup,
    DescribeBackup,
    ListBackups,
)
from daxstore.protocol.slices import Sliced
from daxstore.tables.definitions import definition_of
from daxstore.tables.description import summaries


@resumable("backup")
class BackUp(LongTask, frozen=True):
    backup: Backup
    source: PointInTime

    async def run(self, database: Database) -> Job[None]:
        space = self.backup.space
        async for page in PointInTimeReader(
            database, self.source, await keys_left(database, space)
        ):
            await commit_page(database, partial(_keep_rows, space=space), page)
        return self._complete

    def fail(self, txn: Transaction, failure: Failure) -> None:
        self.source.release(txn)
        BACKUPS.delete(txn, self.backup)

    def _complete(self, txn: Transaction) -> None:
        self.source.release(txn)
        BACKUPS.put(txn, replace(self.backup, status="AVAILABLE"))


def create(txn: Transaction, request: CreateBackup) -> tuple[object, LongTask]:
    table = source_table(txn, request.table_name)
    source = pin(txn, table.space, table.log)
    now = txn.timeline().date_of(source.time)
    backup = Backup(
        arn=BACKUPS.new_arn(table.arn, now),
        created=now,
        name=request.backup_name,
        type="USER",
        status="CREATING",
        table=table,
        view_type=view_type_of(txn, table),
        space=txn.new_space(),
        log=txn.new_space(),
    )
    BACKUPS.put(txn, backup)
    return {"BackupDetails": _details(txn, backup)}, BackUp(backup, source)


def describe(read_view: ReadView, request: DescribeBackup) -> object:
    return {
        "BackupDescription": _description(read_view, BACKUPS.get(read_view, request.backup_arn))
    }


def list_backups(read_view: ReadView, request: ListBackups) -> Sliced[object]:
    lower, upper = request.time_range_lower_bound, request.time_range_upper_bound
    start, end = -inf if lower is None else lower, inf if upper is None else upper

    def wanted(backup: Backup) -> bool:
        return (
            request.backup_type in (backup.type, "ALL")
            and request.table_name in (None, backup.table.name, backup.table.arn)
            and start <= (seconds(backup.created) or 0) < end
        )

    after = request.exclusive_start_backup_arn
    backups, more = yield from BACKUPS.page(read_view, wanted, after, request.limit)
    return present(
        BackupSummaries=[_identity(each) | _details(read_view, each) for each in backups],
        LastEvaluatedBackupArn=backups[-1].arn if more else None,
    )


def delete(txn: Transaction, request: DeleteBackup) -> object:
    backup = BACKUPS.get(txn, request.backup_arn)
    if backup.type == "SYSTEM":
        raise ValidationException(
            "Invalid Request: User is not allowed to delete the system backup with arn "
            f"{backup.arn}. It will automatically expire."
        )
    check_idle(txn, backup)
    description = _description(txn, backup)
    description["BackupDetails"]["BackupStatus"] = "DELETED"
    BACKUPS.delete(txn, backup)
    return {"BackupDescription": description}


def check_idle(txn: Transaction, backup: Backup) -> None:
    if backup.status == "CREATING":
        raise BackupInUseException(f"Backup is being created: {backup.arn}")
    if is_pinned(txn, backup.log):
        raise BackupInUseException(f"Backup is being used to restore another table: {backup.arn}")


def _keep_rows(txn: Transaction, rows: list[KeyValue], space: bytes) -> None:
    for key, row in rows:
        txn.put(space + key, row)
    txn.count(space, len(rows), sum([HEADER.unpack_from(row)[0] for _, row in rows]))


def _totals(read_view: ReadView, backup: Backup) -> Totals:
    return read_view.totals(backup.space if backup.status == "AVAILABLE" else backup.table.space)


def _identity(backup: Backup) -> Members:
    table = backup.table
    return {"TableName": table.name, "TableId": table.id, "TableArn": table.arn}


def _details(read_view: ReadView, backup: Backup) -> Members:
    return present(
        BackupArn=backup.arn,
        BackupName=backup.name,
        BackupSizeBytes=_totals(read_view, backup).size,
        BackupStatus=backup.status,
        BackupType=backup.type,
        BackupCreationDateTime=seconds(backup.created),
        BackupExpiryDateTime=seconds(backup.expires),
    )


def _description(read_view: ReadView, backup: Backup) -> Members:
    table, totals = backup.table, _totals(read_view, backup)
    definition = definition_of(table)
    source = present(
        TableSizeBytes=totals.size,
        ItemCount=totals.items,
        KeySchema=definition.key_schema,
        TableCreationDateTime=seconds(table.created),
        BillingMode=table.billing_mode,
        ProvisionedThroughput={
            "ReadCapacityUnits": table.throughput.read,
            "WriteCapacityUnits": table.throughput.write,
        },
        OnDemandThroughput=definition.on_demand_throughput,
    )
    features = present(
        LocalSecondaryIndexes=definition.local_secondary_indexes,
        GlobalSecondaryIndexes=definition.global_secondary_indexes,
        VectorIndexes=definition.vector_indexes,
        StreamDescription=backup.view_type
        and {"StreamEnabled": True, "StreamViewType": backup.view_type},
        SSEDescription=summaries(table).get("SSEDescription"),
        TimeToLiveDescription=table.expiry
        and {"TimeToLiveStatus": "ENABLED", "AttributeName": table.expiry.attribute},
    )
    return {
        "BackupDetails": _details(read_view, backup),
        "SourceTableDetails": _identity(backup) | source,
        "SourceTableFeatureDetails": features,
    }
