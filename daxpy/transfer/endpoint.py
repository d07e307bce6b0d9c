"""Idempotent calls to any DynamoDB endpoint, retried after transient errors."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import msgspec
import trio

from daxpy.aws.backoff import backoff
from daxpy.aws.settings import UpstreamError, UpstreamSettings
from daxpy.aws.upstream import Refused, Upstream, is_transient
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.schema import TableSchema
from daxstore.protocol.requests.base import TABLES
from daxstore.protocol.requests.table_schemas import schema_from_description

T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8000"

# Retries last about thirty seconds, to outlast a restart of the server or a burst of throttling.
MAX_ATTEMPTS = 24
_STARTING = "ContinuousBackupsUnavailableException"  # DynamoDB says so of a table just made
_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 2


class TransferError(Exception):
    """The message is one line, for the user. `code` is that of the endpoint's error, if any."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class ScanPage(msgspec.Struct, rename="pascal"):
    items: list[msgspec.Raw]
    last_evaluated_key: dict[str, Any] | None = None
    consumed_capacity: dict[str, Any] | None = None


class RetryingClient:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._has_answered = False
        self.addresses = upstream.addresses

    async def describe(self, table: str) -> tuple[TableSchema, int]:
        """The table's keys, and its number of items as far as the endpoint knows it."""
        reply = await self.call("DescribeTable", {"TableName": table}, dict[str, Any])
        try:
            return schema_from_description(reply["Table"]), reply["Table"].get("ItemCount", 0)
        except (msgspec.ValidationError, LookupError):
            raise TransferError("the reply to DescribeTable is not as DynamoDB's") from None

    async def call_unless(
        self, codes: tuple[str, ...], operation: str, members: dict[str, Any], reply: type[T]
    ) -> T | None:
        """As `call`, but None if the endpoint refuses it with one of these error codes."""
        try:
            return await self.call(operation, members, reply)
        except TransferError as error:
            if error.code in codes:
                return None
            raise

    async def call(self, operation: str, members: dict[str, Any], reply: type[T]) -> T:
        body = msgspec.json.encode({name: it for name, it in members.items() if it is not None})
        for attempt in range(MAX_ATTEMPTS):
            try:
                answer = await self._upstream.send(TABLES, operation, body)
                self._has_answered = True
                return msgspec.json.decode(answer, type=reply)
            except msgspec.DecodeError:
                raise TransferError(f"the reply to {operation} is not as DynamoDB's") from None
            except DynamoError as error:
                self._has_answered |= isinstance(error, Refused)
                cause, code = _error_message(error), error.code
                if not (self._has_answered and (is_transient(error) or code == _STARTING)):
                    break
            await pause(attempt)
        raise TransferError(f"{operation} failed: {cause}", code)


@asynccontextmanager
async def open_endpoint(url: str | None, region: str | None) -> AsyncIterator[RetryingClient]:
    variables = os.environ.get("AWS_ENDPOINT_URL_DYNAMODB"), os.environ.get("AWS_ENDPOINT_URL")
    url = next(filter(None, (url, *variables, DEFAULT_URL)))
    try:
        upstream = Upstream(UpstreamSettings(url=url, region=region), own_url="")
    except (ValueError, UpstreamError) as error:
        raise TransferError(f"cannot use the endpoint: {error}") from None
    async with upstream, trio.open_nursery() as nursery:
        nursery.start_soon(upstream.signer.keep_fresh)
        yield RetryingClient(upstream)
        nursery.cancel_scope.cancel()


async def pause(attempt: int) -> None:
    await trio.sleep(backoff(attempt, _FIRST_PAUSE, _LONGEST_PAUSE))


def _error_message(error: DynamoError) -> str:
    if not isinstance(error, Refused):
        return error.message
    try:
        members = msgspec.json.decode(error.body())
        return f"{error.code}: {members.get('message') or members['Message']}"
    except (msgspec.DecodeError, LookupError, AttributeError):
        return error.code
