"""A register holds the records of one kind of task, such as backups: by ARN, in order of time."""

import secrets
from collections.abc import Callable, Iterator
from functools import partial
from typing import Generic, TypeVar

import msgspec
import trio

from daxstore.core.database import Database
from daxstore.core.read_view import ReadView
from daxstore.core.records import Records
from daxstore.core.transaction import Transaction
from daxstore.engine import walk
from daxstore.engine.base import CHUNK_ENTRIES
from daxstore.protocol.model.errors import DynamoError, ValidationException
from daxstore.protocol.model.keys import prefix_bounds, resume
from daxstore.protocol.slices import Sliced

# Readers check expiry themselves, so this only decides how soon storage is freed. In seconds.
SWEEP_INTERVAL = 3600


class Registered(msgspec.Struct, frozen=True, kw_only=True):
    arn: str
    created: int
    expires: int | None = None

    @property
    def id(self) -> str:
        return self.arn.rpartition("/")[2]

    @property
    def table_arn(self) -> str:
        return self.arn.rsplit("/", 2)[0]

    def has_expired(self, now: int) -> bool:
        return self.expires is not None and self.expires <= now

    def discard(self, txn: Transaction) -> None:
        """Delete whatever else is stored for this record, which is being deleted."""


R = TypeVar("R", bound=Registered)


class Register(Generic[R]):
    """`noun` is the resource type in ARNs, such as "backup". An unknown ARN raises `missing`."""

    def __init__(
        self, noun: str, kind: type[R], missing: type[DynamoError], newest_first: bool = False
    ) -> None:
        self.noun = noun
        self._kind = kind
        self._newest_first = newest_first
        self._records = Records(f"{noun}s", kind)
        self._missing = missing

    def new_arn(self, table_arn: str, time: int) -> str:
        """An ARN in DynamoDB's form. Microseconds lead the suffix, so ids sort by time."""
        milliseconds, rest = divmod(time, 1000)
        return f"{table_arn}/{self.noun}/{milliseconds:014}-{rest:03x}{secrets.randbits(20):05x}"

    def find(self, read_view: ReadView, arn: str) -> R | None:
        """The record with this ARN, in any region and even if it has expired."""
        record = self._records.get(read_view.view, self._key(arn))
        return record if record and record.arn == arn else None

    def get(self, read_view: ReadView, arn: str, any_region: bool = False) -> R:
        record = self.find(read_view, arn)
        here = any_region or arn.split(":")[3] == read_view.region
        if record is None or not here or record.has_expired(read_view.now()):
            raise self._missing(f"{self.noun.title()} not found: {arn}")
        return record

    def put(self, txn: Transaction, record: R) -> None:
        self._records.put(txn, self._key(record.arn), record)
        if record.expires is not None:
            txn.signals.add(self)

    def delete(self, txn: Transaction, record: R) -> None:
        self._records.delete(txn, self._key(record.arn))
        record.discard(txn)

    def all(self, read_view: ReadView) -> Iterator[R]:
        """The records of every region, expired ones too."""
        return (record for _, record in self._records.items(read_view.view))

    def page(
        self, read_view: ReadView, wanted: Callable[[R], bool], after: str | None, limit: int
    ) -> Sliced[tuple[list[R], bool]]:
        """This region's wanted records that follow the ARN `after`, and whether there are more."""
        found: list[R] = []
        for count, record in enumerate(self._listed(read_view, after), 1):
            if wanted(record) and not record.has_expired(read_view.now()):
                if len(found) == limit:
                    return found, True
                found.append(record)
            if count % CHUNK_ENTRIES == 0:
                yield
        return found, False

    async def remove_expired(self, database: Database) -> None:
        """A background task, which the feature that owns this register lists."""
        read_view = database.read_view()
        while True:
            some_will_expire = False
            for record in self.all(read_view):
                if record.has_expired(read_view.now()):
                    await database.write(partial(self.delete, record=record))
                else:
                    some_will_expire = some_will_expire or record.expires is not None
                    await trio.lowlevel.checkpoint()
            if some_will_expire:
                await trio.sleep(SWEEP_INTERVAL)
            else:
                await database.wait_for(self)

    def _listed(self, read_view: ReadView, after: str | None) -> Iterator[R]:
        view, prefix, reverse = read_view.view, self._records.key_prefix, self._newest_first
        bounds = prefix_bounds(prefix + f"{read_view.region}/".encode())
        if after is not None:
            bounds = resume(bounds, prefix + self._key(after), reverse)
        for entries in walk(view, bounds, reverse=reverse):
            for key, _ in entries:
                if record := self._records.get(view, key.removeprefix(prefix)):
                    yield record

    def _key(self, arn: str) -> bytes:
        match arn.split(":", 5), arn.split("/"):
            case ["arn", _, "dynamodb", region, _, _], [_, _, self.noun, id]:
                return f"{region}/{id}".encode()
        raise ValidationException(f"Invalid {self.noun.title()} ARN")
