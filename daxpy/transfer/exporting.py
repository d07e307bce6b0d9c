"""`daxpy export`: a parallel, strongly consistent Scan into a file that appears only when whole."""

import csv
import io
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import trio

from daxpy.transfer.endpoint import RetryingClient, ScanPage, TransferError
from daxpy.transfer.progress import progress
from daxpy.transfer.sources import STANDARD_STREAM, FileName, reporting
from daxstore.files import ion
from daxstore.files.csv_rows import CsvHeader
from daxstore.files.durable import publish
from daxstore.files.errors import FileError, Malformed
from daxstore.files.json_lines import dynamodb_line, plain_line
from daxstore.files.lines import through_codec
from daxstore.protocol.model.schema import TableSchema

Sink = Callable[[list[msgspec.Raw]], object]
"""Takes a page of items, each as DynamoDB JSON."""


async def export_table(
    endpoint: RetryingClient,
    table: str,
    path: Path,
    format: str | None,
    *,
    lossy: bool,
    overwrite: bool,
    segments: int,
) -> int:
    """Returns the number of items."""
    if lossy and format != "plain":
        raise TransferError("--lossy is for --format plain: the other formats lose nothing")
    schema, estimate = await endpoint.describe(table)
    with ExitStack() as stack:
        file = stack.enter_context(_output(path, overwrite))
        match format or FileName.of(path).format:
            case "csv":
                delimiter = "\t" if ".tsv" in map(str.lower, path.suffixes) else ","
                sink = stack.enter_context(_csv_sink(file, schema, delimiter))
            case "plain":
                sink = _plain_sink(file, lossy)
            case "ion":
                sink = _ion_sink(file)
            case _:
                sink = _dynamodb_sink(file)
        bar = stack.enter_context(progress("Exporting", estimate or None))

        async def scan(segment: int) -> None:
            request: dict[str, Any] = {"TableName": table, "ConsistentRead": True}
            request |= {"Segment": segment, "TotalSegments": segments}
            while True:
                page = await endpoint.call("Scan", request, ScanPage)
                with reporting(path):
                    sink(page.items)
                bar.advance(len(page.items))
                if not page.last_evaluated_key:
                    return
                request["ExclusiveStartKey"] = page.last_evaluated_key

        async with trio.open_nursery() as nursery:
            for segment in range(segments):
                nursery.start_soon(scan, segment)
    return bar.done


@contextmanager
def _output(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    with reporting(path):
        if path == STANDARD_STREAM:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        if path.exists() and not path.is_file():
            raise FileError(path, "not a regular file; give - to write to standard output")
        if path.exists() and path.stat().st_size and not overwrite:
            raise FileError(path, "the file exists; --overwrite replaces it")
        if not path.parent.is_dir():
            raise FileError(path.parent, "No such directory")
        target = path.resolve()
        with tempfile.TemporaryDirectory(prefix=".daxpy-", dir=target.parent) as directory:
            partial = Path(directory, target.name)
            with partial.open("wb") as file:
                data, _ = through_codec(file, FileName.of(path).compression, "wb")
                with data:
                    yield data
            if target.exists():
                shutil.copymode(target, partial)
            publish(partial, target)


def _dynamodb_sink(file: BinaryIO) -> Sink:
    # An endpoint may indent its replies. In JSON, a line break can only be white space.
    return lambda items: file.write(
        b"".join([dynamodb_line(bytes(item).translate(None, b"\r\n")) for item in items])
    )


def _ion_sink(file: BinaryIO) -> Sink:
    try:
        ion.library()
    except Malformed as missing:
        raise TransferError(str(missing)) from None
    return lambda items: file.write(
        b"".join([ion.ion_line("Item", msgspec.json.decode(item)) for item in items])
    )


def _plain_sink(file: BinaryIO, lossy: bool) -> Sink:
    def lost(name: str, kind: str) -> None:
        if not lossy:
            raise TransferError(
                f"plain JSON has no type for the {kind} in {name!r}: use --format dynamodb, or "
                "--lossy to write sets as lists and binaries as base64 text"
            )

    return lambda items: file.write(
        b"".join([plain_line(msgspec.json.decode(item), lost) for item in items])
    )


@contextmanager
def _csv_sink(file: BinaryIO, schema: TableSchema, delimiter: str) -> Iterator[Sink]:
    """The header is known only after the last item, so items wait in a temporary file."""
    header = CsvHeader()
    with tempfile.TemporaryFile() as spool:

        def keep(items: list[msgspec.Raw]) -> None:
            decoded = [msgspec.json.decode(item) for item in items]
            header.add(decoded)
            spool.write(msgspec.json.Encoder().encode_lines(decoded))

        yield keep
        spool.seek(0)
        text = io.TextIOWrapper(file, "utf-8", newline="")
        # Quotes keep a cell whole even where a spreadsheet expects another delimiter.
        writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL)
        writer.writerows(header.rows(schema, map(msgspec.json.decode, spool)))
        text.detach()
