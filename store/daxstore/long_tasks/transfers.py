"""What exports, imports and bulk operations share: their outcome, ClientToken and listing."""

from hashlib import sha256
from typing import Any, Self, TypeVar

from msgspec.structs import replace

from daxstore.core.read_view import ReadView
from daxstore.core.records import Records
from daxstore.core.transaction import Transaction
from daxstore.files import ion
from daxstore.files.errors import Malformed
from daxstore.long_tasks.registers import Register, Registered
from daxstore.long_tasks.runner import Failure
from daxstore.protocol.model.errors import DynamoError, ValidationException
from daxstore.protocol.model.table import Table
from daxstore.protocol.model.times import DAY, HOUR
from daxstore.protocol.requests.bulk_operations import StartBulkPutItems
from daxstore.protocol.requests.transfers import ExportTableToPointInTime, ImportTable
from daxstore.protocol.slices import Sliced

# The API reference: ListExports and ListImports reach back 90 days, and a token lasts 8 hours.
_RETENTION = 90 * DAY
_TOKEN_LIFE = 8 * HOUR

TransferRequest = ExportTableToPointInTime | ImportTable | StartBulkPutItems

_TOKENS = Records("transfer tokens", str)  # by token: the ARN of the last transfer that used it


class Transfer(Registered, frozen=True, kw_only=True):
    request: TransferRequest
    table_id: str
    token: bytes | None
    """The hashed ClientToken."""
    ended: int | None = None
    failure: Failure | None = None

    @property
    def status(self) -> str:
        return "FAILED" if self.failure else "IN_PROGRESS" if self.ended is None else "COMPLETED"

    def end(self, now: int, failure: Failure | None = None) -> Self:
        return replace(self, ended=now, expires=now + _RETENTION, failure=failure)

    def discard(self, txn: Transaction) -> None:
        if self.token is not None and _TOKENS.get(txn, self.token) == self.arn:
            _TOKENS.delete(txn, self.token)


T = TypeVar("T", bound=Transfer)


class TransferRegister(Register[T]):
    def add(self, txn: Transaction, table: Table, request: TransferRequest, **fields: Any) -> T:
        """Record a transfer that begins now. `fields` are those that its type adds."""
        now, token = txn.timestamp(), self._token_key(txn, request)
        arn = self.new_arn(table.arn, now)
        transfer = self._kind(
            arn=arn, created=now, table_id=table.id, token=token, request=request, **fields
        )
        self.put(txn, transfer)
        if token is not None:
            _TOKENS.put(txn, token, arn)
        return transfer

    def repeated_by(
        self, txn: Transaction, request: TransferRequest, conflict: type[DynamoError]
    ) -> T | None:
        """The transfer that `request` repeats. Raises `conflict` if its token came with another."""
        token = self._token_key(txn, request)
        arn = None if token is None else _TOKENS.get(txn, token)
        earlier = None if arn is None else self.find(txn, arn)
        if earlier is None or (earlier.ended and earlier.ended + _TOKEN_LIFE <= txn.now()):
            return None
        if earlier.request != request:
            raise conflict(
                f"{self.noun.title()} conflict: Duplicate request detected with conflicting "
                "parameters"
            )
        return earlier

    def listing(
        self, read_view: ReadView, table_arn: str | None, token: str | None, limit: int
    ) -> Sliced[tuple[list[T], str | None]]:
        """A page, and the NextToken: the last ARN in hex, padded as ListImports requires."""
        try:
            after = None if token is None else bytes.fromhex(token).decode().rstrip()
        except ValueError:
            raise ValidationException("Invalid NextToken") from None
        if table_arn is not None and not table_arn.startswith("arn:"):
            raise ValidationException("Invalid TableArn: it is a table's name")
        found, more = yield from self.page(
            read_view, lambda each: table_arn in (None, each.table_arn), after, limit
        )
        if not more:
            return found, None
        last = found[-1].arn
        return found, (last + " " * (-len(last) % 8)).encode().hex()

    def _token_key(self, txn: Transaction, request: TransferRequest) -> bytes | None:
        token = request.client_token
        return sha256(f"{txn.region}/{self.noun}/{token}".encode()).digest() if token else None


def check_can_transfer(txn: Transaction, format: str) -> None:
    """Refuse a transfer if the server has no buckets, or lacks the library for `format`."""
    if txn.settings.bucket_root is None:
        raise ValidationException(
            "This server has no buckets: set store.bucket_root to the directory that holds them"
        )
    if format == "ION":
        try:
            ion.library()
        except Malformed as missing:
            raise ValidationException(str(missing)) from None
