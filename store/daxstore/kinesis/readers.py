"""Reads a destination's records, in the form that Kinesis Data Streams for DynamoDB gives them."""

from base64 import b64encode
from collections.abc import AsyncGenerator
from contextlib import AbstractContextManager
from typing import Any

import msgspec
from msgspec.structs import replace

from daxstore.core.database import Database
from daxstore.core.transaction import Transaction
from daxstore.core.watch import TableWatch, watching
from daxstore.kinesis.destinations import DESTINATIONS, Destination, save
from daxstore.protocol.model.stream_records import RecordPage, StreamRecord
from daxstore.protocol.model.values import Value, type_of
from daxstore.streams.catalog import Stream
from daxstore.streams.pages import read_all_shards


class DestinationReader:
    """The position of one destination. Its methods mean what those of a `Subscription` do."""

    def __init__(self, database: Database, destination: Destination) -> None:
        self.stream = destination.stream
        self._database = database
        self._read_view = database.read_view(self.stream.region)
        self._key = destination.key

    def watching(self) -> AbstractContextManager[TableWatch]:
        return watching(self._database, lambda table: table.log == self.stream.log)

    async def read(self, limit: int) -> tuple[Stream, RecordPage] | None:
        view = self._read_view.view
        destination = DESTINATIONS.get(view, self._key)
        if destination is None or destination.is_finished:
            return None

        def end() -> int:
            return (DESTINATIONS.get(view, self._key) or destination).stream.end

        page = await read_all_shards(self._database, self.stream, end, destination.delivered, limit)
        date_of = self._read_view.timeline().date_of
        records = [_record(destination, each, date_of(each.sequence)) for each in page.records]
        return self.stream, page._replace(records=records)

    async def hold(self) -> None:
        """A destination holds its log from the start, so this has nothing to do."""

    async def advance(self, after: int) -> None:
        def job(txn: Transaction) -> None:
            if destination := DESTINATIONS.get(txn, self._key):
                save(txn, replace(destination, delivered=after))

        await self._database.write(job)


async def unfinished(database: Database) -> AsyncGenerator[dict[bytes, DestinationReader], None]:
    """A reader for each destination that has records to come: now, and whenever that may change."""
    while True:
        found = DESTINATIONS.items(database.read_view().view)
        yield {key: DestinationReader(database, d) for key, d in found if not d.is_finished}
        await database.wait_for(DESTINATIONS)


def _record(destination: Destination, record: StreamRecord, time: int) -> StreamRecord:
    members = record.members
    change = {
        name: _encoded_twice(part)
        for name, part in members["dynamodb"].items()
        if name in ("Keys", "NewImage", "OldImage")
    }
    in_micros = destination.precision == "MICROSECOND"
    change["ApproximateCreationDateTime"] = time if in_micros else time // 1000
    if in_micros:
        change["ApproximateCreationDateTimePrecision"] = destination.precision
    change["SizeBytes"] = members["dynamodb"]["SizeBytes"]
    kept = ("awsRegion", "eventID", "eventName", "eventSource", "userIdentity")
    added = {"recordFormat": "application/json", "tableName": destination.stream.table}
    return StreamRecord(
        record.sequence, {name: members.get(name) for name in kept} | added | {"dynamodb": change}
    )


def _encoded_twice(item: object) -> Any:
    """As the developer guide warns, a binary value reaches Kinesis in base64 twice over."""
    text = msgspec.json.encode(item)
    if b'{"B":' not in text and b'{"BS":' not in text:
        return item
    return _value_encoded_twice({"M": msgspec.json.decode(text)})["M"]


def _value_encoded_twice(value: Value) -> Value:
    match kind := type_of(value):
        case "B":
            return {kind: b64encode(value[kind].encode()).decode()}
        case "BS":
            return {kind: [b64encode(each.encode()).decode() for each in value[kind]]}
        case "L":
            return {kind: [_value_encoded_twice(each) for each in value[kind]]}
        case "M":
            return {kind: {name: _value_encoded_twice(each) for name, each in value[kind].items()}}
    return value
