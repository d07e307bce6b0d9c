"""TransactGetItems and TransactWriteItems."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Annotated, ClassVar, Self

import msgspec
from msgspec import Meta

from daxstore.protocol.expressions import CompiledUpdate, Placeholders, parse_update
from daxstore.protocol.model.capacity import CapacityDetail
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.values import check_item, item_size
from daxstore.protocol.requests import wording
from daxstore.protocol.requests.actions import (
    Check,
    Delete,
    Get,
    Put,
    Update,
    Write,
    read_access,
    write_access,
)
from daxstore.protocol.requests.base import Access, Request
from daxstore.protocol.requests.members import (
    ConditionalShape,
    MetricsDetail,
    ProjectingShape,
    RawMap,
)
from daxstore.protocol.requests.names import ItemTableName
from daxstore.protocol.requests.shapes import BulkRequest, BulkShape, Shape
from daxstore.protocol.slices import Sliced

# The developer guide, "Constraints in Amazon DynamoDB".
MAX_TRANSACTION_ITEMS = 100
MAX_TRANSACTION_BYTES = 4 * 1024 * 1024

ClientRequestToken = Annotated[str, Meta(min_length=1, max_length=36)]
_ITEM_COUNT = Meta(min_length=1, max_length=MAX_TRANSACTION_ITEMS)

_encode_sorted = msgspec.json.Encoder(order="deterministic").encode


class RequestToken(msgspec.Struct, frozen=True):
    """A ClientRequestToken, and a digest of what it was sent with."""

    value: str
    digest: bytes


class TokenDigest:
    """Makes a request's token, if it has one. It digests the entries as a list of sorted JSON."""

    def __init__(self, value: str | None) -> None:
        self._value = value
        self._hash = sha256()
        self._separator = b"["

    def add(self, entry: Shape) -> None:
        if self._value is not None:
            self._hash.update(self._separator + _encode_sorted(entry))
            self._separator = b","

    def result(self) -> RequestToken | None:
        self._hash.update(b"]")
        return None if self._value is None else RequestToken(self._value, self._hash.digest())


def check_transaction_size(size: int) -> None:
    if size > MAX_TRANSACTION_BYTES:
        raise ValidationException("Transaction request cannot be larger than 4 MB")


class _Get(ProjectingShape, kw_only=True):
    key: RawMap
    table_name: ItemTableName

    def action(self) -> Get:
        self.attributes_to_get = None  # not a member of this structure, so ignored like any other
        projection = self.sole_projection()
        check_item(self.key)
        return Get(self.table_name, self.key, projection)


class _GetEntry(Shape):
    get: _Get


class _TransactGetInput(Shape):
    transact_items: Annotated[list[_GetEntry], _ITEM_COUNT]
    return_consumed_capacity: CapacityDetail = "NONE"


class TransactGetItems(Request):
    reads_items = True
    changes = "nothing"
    proves_table = True

    shape: ClassVar[type[Shape]] = _TransactGetInput

    gets: list[Get]
    capacity: CapacityDetail = "NONE"

    @classmethod
    def parse(cls, body: bytes) -> Self:
        given = _TransactGetInput.decode(body)
        try:
            gets = [entry.get.action() for entry in given.transact_items]
        except ValidationException as error:
            raise wording.newer(error) from None
        return cls(gets, given.return_consumed_capacity)

    def subject(self) -> str:
        return self.gets[0].table

    def accesses(self) -> Iterable[Access]:
        for get in self.gets:
            yield read_access("GetItem", get.table, (get.key,), get.projection, "TransactGetItems")


class _ActionShape(ConditionalShape, kw_only=True):
    spare_levels = 1  # a value that is too deep cancels the transaction, if an update stores it

    table_name: ItemTableName


class _Put(_ActionShape, kw_only=True):
    item: RawMap

    def action(self) -> Put:
        return self.parsed_put(self.table_name, self.item)


class _Delete(_ActionShape, kw_only=True):
    key: RawMap

    def action(self) -> Delete:
        _, condition, old_on_failure = self.parsed()
        check_item(self.key)
        return Delete(self.table_name, self.key, condition, old_on_failure)


class _Check(_ActionShape, kw_only=True):
    key: RawMap
    condition_expression: str

    def action(self) -> Check:
        _, condition, old_on_failure = self.parsed()
        check_item(self.key)
        return Check(self.table_name, self.key, condition, old_on_failure)


class _Update(_ActionShape, kw_only=True):
    expression_members = ("update_expression", "condition_expression")

    key: RawMap
    update_expression: str

    def action(self) -> Update:
        parsed = self.parsed()
        check_item(self.key)
        return Update(self.table_name, self.key, *parsed)

    def update(self, placeholders: Placeholders) -> CompiledUpdate:
        return parse_update(self.update_expression, placeholders)


class _WriteEntry(Shape):
    condition_check: _Check | None = None
    put: _Put | None = None
    delete: _Delete | None = None
    update: _Update | None = None

    def only(self) -> _Check | _Put | _Delete | _Update:
        parts = (self.condition_check, self.put, self.delete, self.update)
        given = [part for part in parts if part is not None]
        if not given:
            raise ValidationException(
                "Invalid Request: TransactWriteRequest should contain Delete or Put or Update "
                "request"
            )
        if len(given) > 1:
            raise ValidationException(
                "TransactItems can only contain one of Check, Put, Update or Delete"
            )
        return given[0]


class _TransactWriteInput(BulkShape, kw_only=True):
    client_request_token: ClientRequestToken | None = None
    transact_items: Annotated[list[_WriteEntry], _ITEM_COUNT]
    return_consumed_capacity: CapacityDetail = "NONE"
    return_item_collection_metrics: MetricsDetail = "NONE"


class TransactWriteItems(BulkRequest):
    changes = "items"
    proves_table = True

    shape: ClassVar[type[Shape]] = _TransactWriteInput

    writes: list[Write]
    token: RequestToken | None = None
    capacity: CapacityDetail = "NONE"
    collection_metrics: bool = False

    @classmethod
    def parse_in_slices(cls, body: bytes) -> Sliced[Self]:
        given = _TransactWriteInput.decode(body)
        writes: list[Write] = []
        size, token = 0, TokenDigest(given.client_request_token)
        for each in given.transact_items:
            entry = yield from _WriteEntry.entry(each)
            part = entry.only()
            try:
                write = part.action()
            except ValidationException as error:
                raise wording.newer(error) from None
            writes.append(write)
            size += write.image.row.size if isinstance(write, Put) else item_size(write.key)
            if part.expression_attribute_values:
                size += item_size(part.expression_attribute_values)
            check_transaction_size(size)
            token.add(entry)
        return cls(
            writes,
            token.result(),
            given.return_consumed_capacity,
            given.return_item_collection_metrics == "SIZE",
        )

    def subject(self) -> str:
        return self.writes[0].table

    def accesses(self) -> Iterable[Access]:
        for write in self.writes:
            yield write_access(write, enclosing_operation="TransactWriteItems")
