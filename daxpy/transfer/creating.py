"""Makes a table at any endpoint from a blueprint."""

from itertools import count
from typing import Any

from daxpy.transfer.definitions.blueprint import Blueprint
from daxpy.transfer.endpoint import RetryingClient, pause


async def create_table(endpoint: RetryingClient, table: Blueprint) -> bool:
    """Returns False if the table exists. It is then left as it is."""
    created = await endpoint.call_unless(
        ("ResourceInUseException",), "CreateTable", table.members, dict[str, Any]
    )
    for attempt in count():
        described = await endpoint.call("DescribeTable", {"TableName": table.name}, dict[str, Any])
        if described["Table"].get("TableStatus") != "CREATING":
            break
        await pause(attempt)
    for operation, members in table.follow_ups() if created else ():
        await endpoint.call(operation, members, dict[str, Any])
    return created is not None
