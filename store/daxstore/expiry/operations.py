"""UpdateTimeToLive and DescribeTimeToLive."""

from msgspec.structs import replace

from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Transaction
from daxstore.expiry.backfill import begin_expiry_backfill, is_backfilling
from daxstore.global_tables.groups import peers
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.table import Expiry, Table
from daxstore.protocol.requests.expiry import DescribeTimeToLive, UpdateTimeToLive
from daxstore.tables.lookup import changeable_table, managed_table


def update_time_to_live(txn: Transaction, request: UpdateTimeToLive) -> object:
    table = changeable_table(txn, request.table_name)
    wanted, expiry = request.time_to_live_specification, table.expiry
    if expiry is not None and expiry.attribute != wanted.attribute_name:
        raise ValidationException(
            "TimeToLive is active on a different AttributeName: "
            f"current AttributeName is {expiry.attribute}"
        )
    if wanted.enabled == (expiry is not None):
        raise ValidationException(f"TimeToLive is already {'enabled' if expiry else 'disabled'}")
    for replica in (table, *peers(txn, table)):
        _toggle(txn, replica, wanted.attribute_name)
    return {"TimeToLiveSpecification": wanted}


def describe_time_to_live(read_view: ReadView, request: DescribeTimeToLive) -> object:
    table = managed_table(read_view, request.table_name)
    if table.status != "ACTIVE":
        raise ValidationException(
            f"Cannot describe time to live while table is in {table.status} state"
        )
    expiry = table.expiry
    description = {"TimeToLiveStatus": "DISABLED"}
    if expiry is not None:
        status = "ENABLING" if is_backfilling(read_view.view, expiry) else "ENABLED"
        description = {"TimeToLiveStatus": status, "AttributeName": expiry.attribute}
    return {"TimeToLiveDescription": description}


def _toggle(txn: Transaction, table: Table, attribute: str) -> None:
    if table.expiry is not None:
        txn.put_table(replace(table, expiry=None))
        txn.discard_space(table.expiry.space)
        return
    space = txn.new_space()
    txn.put_table(replace(table, expiry=Expiry(attribute, space)))
    begin_expiry_backfill(txn, table, space)
