"""A bulk operation as it is stored. Its progress is committed with the items that it counts."""

import msgspec

from daxstore.long_tasks.transfers import Transfer, TransferRegister
from daxstore.protocol.model.errors import ResourceNotFoundException
from daxstore.protocol.requests.bulk_operations import StartBulkPutItems


class InputPlace(msgspec.Struct, frozen=True):
    """The end of a record in the input."""

    key: str = ""
    line: int = 0
    bytes_read: int = 0
    """From all objects so far, as they are stored."""


class BulkProgress(msgspec.Struct):
    place: InputPlace = InputPlace()
    processed: int = 0
    failed: int = 0
    put_bytes: dict[str, dict[str, int]] = {}
    """By the member of `BulkOperationUsage`, and then by the name of the index."""
    table_bytes: int = 0


class BulkOperation(Transfer, frozen=True, kw_only=True):
    request: StartBulkPutItems
    progress: BulkProgress
    total_bytes: int | None = None
    is_cancelled: bool = False

    @property
    def status(self) -> str:
        if self.is_cancelled:
            return "CANCELLING" if self.ended is None else "CANCELLED"
        status = super().status
        return f"{status}_WITH_ERRORS" if status == "COMPLETED" and self.progress.failed else status


BULK_OPERATIONS = TransferRegister(
    "bulk-operation", BulkOperation, ResourceNotFoundException, newest_first=True
)
