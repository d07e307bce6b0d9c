"""CreateTable, DescribeTable, ListTables, UpdateTable and DeleteTable."""

from msgspec.structs import replace

from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Transaction
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.members import first_page, present
from daxstore.protocol.requests.table_updates import UpdateTable
from daxstore.protocol.requests.tables import CreateTable, DeleteTable, DescribeTable, ListTables
from daxstore.protocol.requests.tags import checked_tags
from daxstore.protocol.unsupported import refuse_members
from daxstore.streams.catalog import enable_stream
from daxstore.tables.description import (
    describe_created,
    describe_deleted,
    describe_table,
    describe_updated,
)
from daxstore.tables.lifecycle import create_table, drop_table
from daxstore.tables.lookup import changeable_table, indexes_changing, managed_table
from daxstore.tables.policies import attach_policy
from daxstore.tables.updates import update_table


def create(txn: Transaction, request: CreateTable) -> object:
    refuse_members(request)
    table = create_table(txn, request)
    if request.tags:
        table = replace(table, tags=checked_tags(request.tags))
        txn.put_table(table)
    if request.resource_policy is not None:
        attach_policy(txn, table, request.resource_policy)
    stream = request.stream_specification
    if stream and stream.stream_view_type:
        enable_stream(txn, txn.table(table.name), stream.stream_view_type)
    for hooks in txn.table_hooks:
        hooks.after_create(txn, txn.table(table.name), request)
    return {"TableDescription": describe_created(txn, txn.table(table.name), request)}


def describe(read_view: ReadView, request: DescribeTable) -> object:
    return {"Table": describe_table(read_view, managed_table(read_view, request.table_name))}


def list_tables(read_view: ReadView, request: ListTables) -> object:
    after = request.exclusive_start_table_name or ""
    names = (table.name for table in read_view.tables() if table.name > after)
    page, more = first_page(names, request.limit)
    return present(TableNames=page, LastEvaluatedTableName=page[-1] if more else None)


def update(txn: Transaction, request: UpdateTable) -> object:
    refuse_members(request)
    old = changeable_table(txn, request.table_name)
    for hooks in txn.table_hooks:
        if description := hooks.before_update(txn, old, request):
            return {"TableDescription": description}
    new = update_table(txn, old, request)
    for hooks in txn.table_hooks:
        hooks.after_update(txn, old, new)
    return {"TableDescription": describe_updated(txn, old, new, request)}


def delete(txn: Transaction, request: DeleteTable) -> object:
    table = changeable_table(txn, request.table_name)
    for hooks in txn.table_hooks:
        hooks.before_delete(txn, table)
    if table.protected:
        raise ValidationException(
            "Resource cannot be deleted as it is currently protected against deletion. "
            "Disable deletion protection first."
        )
    if table.backfilling:
        raise indexes_changing()
    description = describe_deleted(txn, table)
    drop_table(txn, table)
    return {"TableDescription": description}
