"""`daxpy copy`: a table's definition and items, from one endpoint to another."""

from math import inf
from typing import Any

import trio

from daxpy.transfer.creating import create_table
from daxpy.transfer.definitions.blueprint import Blueprint, Document, from_description
from daxpy.transfer.endpoint import RetryingClient, ScanPage, TransferError
from daxpy.transfer.importing import put_batches, write_batches
from daxpy.transfer.progress import progress
from daxstore.files.errors import Malformed

# Other endpoints may lack the calls about expiry, recovery and tags, and a role may be denied them.
_UNAVAILABLE = ("AccessDeniedException", "UnknownOperationException")
_CONNECTIONS = 8
_LARGEST_PAGE_UNITS = 128  # 1 MB, read with eventual consistency


async def copy_table(
    source: RetryingClient,
    target: RetryingClient,
    table: str,
    *,
    new_name: str | None,
    limit: int | None,
    rate: float | None,
    overwrite: bool,
) -> tuple[int, list[str]]:
    """Returns the number of items, and the calls about the table that the source would not answer.

    `rate` is in read capacity units a second.
    """
    described = (await source.call("DescribeTable", {"TableName": table}, Document))["Table"]
    blueprint, unanswered = await _blueprint(source, described)
    if source.addresses == target.addresses and new_name in (None, blueprint.name):
        raise TransferError("--from and --to are the same endpoint: give the copy a name with --as")
    blueprint = blueprint.named(new_name or blueprint.name)
    if not (await create_table(target, blueprint) or overwrite):
        raise TransferError(f"{blueprint.name} exists there already; --overwrite writes into it")
    estimate = min(described.get("ItemCount") or inf, limit or inf)
    request: Document = {"TableName": table, "ReturnConsumedCapacity": "TOTAL"}
    page_size = None if rate is None else 1
    with progress("Copying", None if estimate == inf else int(estimate)) as bar:
        while limit is None or bar.done < limit:
            started = trio.current_time()
            sizes = [size for size in (page_size, limit and limit - bar.done) if size]
            page = await source.call(
                "Scan", request | {"Limit": min(sizes, default=None)}, ScanPage
            )
            batches = put_batches(page.items)
            async with trio.open_nursery() as nursery:
                for _ in range(_CONNECTIONS):
                    nursery.start_soon(write_batches, target, blueprint.name, batches, bar)
            if not page.last_evaluated_key:
                break
            request["ExclusiveStartKey"] = page.last_evaluated_key
            if rate is not None:
                units = _units_of(page)
                page_size = _next_page_size(len(page.items), units, rate)
                await trio.sleep_until(started + units / rate)
    return bar.done, unanswered


def _units_of(page: ScanPage) -> float:
    """As the endpoint reports them, or else half a unit for each 4 KB."""
    reported = (page.consumed_capacity or {}).get("CapacityUnits")
    return reported or sum(map(len, page.items)) / 8192 + 0.5


def _next_page_size(count: int, units: float, rate: float) -> int:
    """A page should cost no more than a second's allowance, so that reads come evenly."""
    return max(1, min(2 * count, int(count * min(rate, _LARGEST_PAGE_UNITS) / units)))


async def _blueprint(source: RetryingClient, described: Document) -> tuple[Blueprint, list[str]]:
    unanswered = []

    async def ask(operation: str, **members: Any) -> Document:
        reply = await source.call_unless(_UNAVAILABLE, operation, members, Document)
        if reply is None:
            unanswered.append(operation)
        return reply or {}

    name, tags, token = described["TableName"], [], None
    while True:
        page = await ask("ListTagsOfResource", ResourceArn=described["TableArn"], NextToken=token)
        tags += [tag for tag in page.get("Tags", ()) if not tag["Key"].startswith("aws:")]
        if not (token := page.get("NextToken")):
            break
    expiry = (await ask("DescribeTimeToLive", TableName=name)).get("TimeToLiveDescription", {})
    backups = await ask("DescribeContinuousBackups", TableName=name)
    recovery = backups.get("ContinuousBackupsDescription", {}).get("PointInTimeRecoveryDescription")
    try:
        members = from_description(described | {"Tags": tags}).members
    except Malformed as error:
        raise TransferError(str(error)) from None
    expires = expiry.get("TimeToLiveStatus") in ("ENABLED", "ENABLING")
    specification = None
    if recovery and recovery.get("PointInTimeRecoveryStatus") == "ENABLED":
        days = recovery.get("RecoveryPeriodInDays")
        specification = {"PointInTimeRecoveryEnabled": True, "RecoveryPeriodInDays": days}
    return Blueprint(
        members, expiry["AttributeName"] if expires else None, specification
    ), unanswered
