"""Finds the table that a management call names, or raises what DynamoDB would."""

from daxstore.core.read_view import ReadView
from daxstore.protocol.model.errors import (
    AccessDeniedException,
    ResourceInUseException,
    ResourceNotFoundException,
    no_such_table,
)
from daxstore.protocol.model.table import ACCOUNT, Index, Table
from daxstore.protocol.requests.constraints import validation_errors
from daxstore.protocol.requests.names import table_name


def managed_table(read_view: ReadView, given: str) -> Table:
    """The table that a management call names, in any status."""
    name = local_name(read_view, given)
    table = read_view.find_table(name)
    if table is None:
        raise no_such_table(name)
    return table


def changeable_table(read_view: ReadView, given: str) -> Table:
    """The table that a call would change or delete."""
    table = managed_table(read_view, given)
    if table.status == "CREATING":
        raise in_use(f"Table is being created: {table.name}")
    return table


def global_indexes(table: Table) -> dict[str, Index]:
    return {name: index for name, index in table.indexes.items() if not index.schema.local}


def no_such_index(table: Table, name: str) -> ResourceNotFoundException:
    return ResourceNotFoundException(
        f"Requested resource not found: Index {name} for table {table.name}"
    )


def indexes_changing() -> ResourceInUseException:
    return in_use("Cannot delete table while indexes are being created, updated, or deleted.")


def in_use(detail: str) -> ResourceInUseException:
    return ResourceInUseException(f"Attempt to change a resource which is still in use: {detail}")


def local_name(read_view: ReadView, given: str) -> str:
    """The table name in `given`, which is a name or an ARN of this account and region."""
    if given.startswith("arn:"):
        region, account = given.split(":")[3:5]
        if account != ACCOUNT:
            raise AccessDeniedException("Access is denied")
        if region != read_view.region:
            raise validation_errors([f"Invalid AWS region in '{given}'"])
    return table_name(given)
