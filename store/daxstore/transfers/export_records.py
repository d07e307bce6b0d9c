"""What the store keeps of each export."""

from daxstore.long_tasks.transfers import Transfer, TransferRegister
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.requests.transfers import ExportTableToPointInTime


class ExportNotFoundException(DynamoError):
    pass


class Export(Transfer, frozen=True, kw_only=True):
    request: ExportTableToPointInTime
    time: int
    since: int | None = None
    """An incremental export has the changes from this time until just before `time`."""
    items: int | None = None
    size: int | None = None
    manifest: str | None = None

    @property
    def type(self) -> str:
        return self.request.export_type or "FULL_EXPORT"


EXPORTS = TransferRegister("export", Export, ExportNotFoundException)
