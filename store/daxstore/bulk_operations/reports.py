"""The report of the items that a bulk operation did not write.

    PREFIX/AWSDynamoDB/ID/errors.jsonl
                          condition-check-failures.jsonl
                          manifest.json                    written last

Each line waits in a scratch space, committed with the operation's progress, until the operation
ends. So a restart neither loses nor repeats one.
"""

from pathlib import Path

import msgspec
import trio

from daxstore.bulk_operations.records import BulkOperation, BulkProgress
from daxstore.core.transaction import Transaction
from daxstore.engine import View
from daxstore.files.buckets import Bucket
from daxstore.files.durable import publish, sync
from daxstore.long_tasks.pages import stored_values
from daxstore.protocol.requests.bulk_operations import OutputType

_FILES: dict[OutputType, str] = {
    "ERROR": "errors.jsonl",
    "CONDITION_CHECK_FAILURE": "condition-check-failures.jsonl",
}


class BulkReport:
    def __init__(self, operation: BulkOperation, space: bytes) -> None:
        self.folder = f"{operation.request.output_folder}{operation.id}/".lstrip("/")
        self._kinds = dict.fromkeys(operation.request.output_s3_configuration.output_type)
        self._space = space

    def add(
        self, txn: Transaction, progress: BulkProgress, kind: OutputType, **members: object
    ) -> None:
        """Keep a line about the record that `progress` has just reached, if its kind is wanted."""
        if kind in self._kinds:
            line = {"S3Key": progress.place.key, "Line": progress.place.line} | members
            key = self._space + kind.encode() + progress.processed.to_bytes(8)
            txn.put(key, msgspec.json.encode(line) + b"\n")

    async def write(self, view: View, bucket: Bucket, summary: dict[str, object]) -> None:
        files = []
        for kind in self._kinds:
            key = self.folder + _FILES[kind]
            count = await self._copy(view, kind, bucket.path(key))
            files.append({"OutputType": kind, "S3Key": key, "ItemCount": count})
        draft = bucket.path(f"{self.folder}manifest.json.partial")
        await trio.Path(draft).write_bytes(msgspec.json.encode(summary | {"Files": files}))
        await trio.to_thread.run_sync(publish, draft, draft.with_suffix(""))

    async def _copy(self, view: View, kind: OutputType, path: Path) -> int:
        await trio.Path(path.parent).mkdir(parents=True, exist_ok=True)
        count = 0
        async with await trio.open_file(path, "wb") as file:
            async for lines in stored_values(view, self._space + kind.encode()):
                await file.write(b"".join(lines))
                count += len(lines)
        await trio.to_thread.run_sync(sync, path)
        return count
