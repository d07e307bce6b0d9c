"""Sends the records of Kinesis destinations to `store.kinesis_url`, as a trigger would."""

import logging
import sys
from contextlib import aclosing
from functools import cached_property
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit

import botocore.session
import msgspec
import trio
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest

from daxpy.aws.hosts import is_aws_host
from daxpy.aws.settings import UpstreamError
from daxpy.aws.signer import CREDENTIAL_ERRORS, find_credentials
from daxpy.triggers.events import DeliveryResult
from daxpy.triggers.settings import TriggerSettings
from daxpy.triggers.trigger import Trigger
from daxstore.protocol.model.stream_records import StreamRecord
from daxstore.store import DestinationReader, Store

_HEADERS = {
    "Content-Type": "application/x-amz-json-1.1",
    "X-Amz-Target": "Kinesis_20131202.PutRecords",
}
# The limits of PutRecords. A record's size is that of its data and its partition key.
_BATCH_RECORDS = 500
_BATCH_BYTES = 5 * 1024 * 1024
_RECORD_BYTES = 1024 * 1024
_KEY_BYTES = 32

_log = logging.getLogger(__name__)


class _PutRecord(msgspec.Struct, rename="pascal"):
    error_code: str | None = None


class _PutRecordsReply(msgspec.Struct, rename="pascal"):
    records: list[_PutRecord]


async def deliver_to_kinesis(store: Store, url: str) -> None:
    """Keep one task for each destination that has records to come."""
    running: dict[bytes, trio.CancelScope] = {}

    async def deliver(reader: DestinationReader, scope: trio.CancelScope) -> None:
        with scope:
            await _KinesisTrigger(reader, url).run()

    async with trio.open_nursery() as nursery, aclosing(store.destinations()) as changes:
        async for readers in changes:
            for key in running.keys() - readers.keys():
                running.pop(key).cancel()
            for key in readers.keys() - running.keys():
                running[key] = trio.CancelScope()
                nursery.start_soon(deliver, readers[key], running[key])


class _KinesisTrigger(Trigger):
    """Retries a batch for ever: a failure is the endpoint's fault, never a record's."""

    def __init__(self, reader: DestinationReader, url: str) -> None:
        settings = TriggerSettings(
            table=reader.stream.table,
            name=f"kinesis.{reader.stream.table}"[:255],
            url=url,
            batch_size=_BATCH_RECORDS,
            max_attempts=sys.maxsize,
        )
        super().__init__(reader, settings)
        self._arn = reader.stream.arn

    def _prepared(self, record: StreamRecord, stream_arn: str) -> StreamRecord:
        return record

    async def _deliver(self, batch: list[StreamRecord]) -> None:
        """A record that is too large for Kinesis is skipped, as DynamoDB skips it."""
        part: list[StreamRecord] = []
        room = _BATCH_BYTES
        for record in batch:
            size = len(msgspec.json.encode(record.members)) + _KEY_BYTES
            if size > _RECORD_BYTES:
                _log.error("Trigger %s skips a record of %d bytes, over 1 MiB", self._name, size)
                continue
            if size > room:
                await super()._deliver(part)
                part, room = [], _BATCH_BYTES
            part.append(record)
            room -= size
        await super()._deliver(part)

    async def _send(self, batch: list[StreamRecord]) -> DeliveryResult:
        records = [_entry(record.members) for record in batch]
        body = msgspec.json.encode({"StreamName": self._arn.partition("/")[2], "Records": records})
        try:
            headers = await trio.to_thread.run_sync(self._signed, body, abandon_on_cancel=True)
        except (UpstreamError, *CREDENTIAL_ERRORS) as error:
            return DeliveryResult(0, f"there are no AWS credentials ({type(error).__name__})")
        reply = await self._pool.request("POST", self._pool.path, headers, body)
        if reply.status != 200:
            kind = reply.headers.get("x-amzn-errortype", "")[:100]
            return DeliveryResult(0, f"PutRecords to {self._arn}: status {reply.status} {kind}")
        try:
            results = msgspec.json.decode(reply.body, type=_PutRecordsReply).records
        except (msgspec.DecodeError, ValueError, RecursionError):
            results = []
        if len(results) != len(batch):
            return DeliveryResult(0, "the reply is not one to PutRecords")
        for done, result in enumerate(results):
            if result.error_code:
                return DeliveryResult(done, f"a record failed with {result.error_code[:100]!r}")
        return DeliveryResult(len(batch))

    @cached_property
    def _credentials(self) -> Any:
        is_aws = is_aws_host(urlsplit(self._settings.url).hostname or "")
        return find_credentials(botocore.session.get_session(), is_aws)

    def _signed(self, body: bytes) -> dict[str, str]:
        """This blocks, because finding credentials may take a file, a program or a call."""
        request = AWSRequest("POST", self._settings.url, _HEADERS | {"Host": self._pool.host}, body)
        credentials = self._credentials.get_frozen_credentials()
        SigV4Auth(credentials, "kinesis", self._arn.split(":")[3]).add_auth(request)
        return {name: value for name, value in request.headers.items() if name != "Host"}


def _entry(members: dict[str, Any]) -> dict[str, object]:
    """The changes to one item go to one shard."""
    item = sha256(msgspec.json.encode(members["dynamodb"]["Keys"])).hexdigest()[:_KEY_BYTES]
    return {"Data": msgspec.json.encode(members), "PartitionKey": item}
