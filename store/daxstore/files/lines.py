"""A file as numbered lines of text, whatever its compression, in bounded memory."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from typing import BinaryIO, Literal, cast

from daxstore.files.errors import Malformed

Compression = Literal["GZIP", "ZSTD", "NONE"]

# An item of 400 KB can take 3 MB as JSON: a list of booleans grows sevenfold.
MAX_RECORD_CHARACTERS = 8 * 1024 * 1024
GZIP_LEVEL = 1  # the fastest, since compression is most of an export's work


class Lines:
    """The lines of `file`, with their ends. A record is the lines read since `end_record`."""

    def __init__(self, file: BinaryIO, compression: Compression) -> None:
        self.record_line = 1
        """The number of the record's first line."""
        self.size = 0
        """The bytes read so far, after decompression."""
        self.record_name = ""
        """How errors name the record, besides its line, where one line may hold many."""
        self.line = 0
        """The number of the line that was read last."""
        self._ending = "\n"
        self._room = MAX_RECORD_CHARACTERS
        self._compression = compression
        data, self._damage = through_codec(file, compression, "rb")
        # Bytes that are not UTF-8 are let through here, so that their line can be named.
        self._text = io.TextIOWrapper(data, "utf-8-sig", "surrogateescape", newline="")

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        if line := self.piece(self._room + 1):
            return line
        raise StopIteration

    def piece(self, limit: int) -> str:
        """The rest of the line, or its next `limit` characters. It is empty at the file's end."""
        try:
            line = self._text.readline(limit)
            self.size += len(line) if line.isascii() else len(line.encode())
        except self._damage as error:
            raise self._damaged(error) from None
        except UnicodeEncodeError:
            raise Malformed("not UTF-8 text: save the file as UTF-8") from None
        if line:  # The limit may have fallen between a CR and its LF.
            self.line += self._ending in ("\n", "\r") and self._ending + line != "\r\n"
            self._ending = line[-1]
        self._take_room(len(line))
        return line

    def read_bytes(self, limit: int) -> bytes:
        """Up to `limit` bytes, for a format that is not read as lines. See `count_line`."""
        try:
            data = self._text.buffer.read(limit)
        except self._damage as error:
            raise self._damaged(error) from None
        self.size += len(data)
        self._take_room(len(data))
        return data

    def count_line(self) -> None:
        """A reader of bytes calls this for each record, so that errors give the record's number."""
        self.line += 1

    def end_record(self) -> None:
        self.record_line = self.line + 1
        self._room = MAX_RECORD_CHARACTERS

    def _take_room(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise Malformed(f"more than {MAX_RECORD_CHARACTERS} characters for one item")

    def _damaged(self, error: Exception) -> Malformed:
        return Malformed(f"not whole {self._compression} data: {error}")


def through_codec(
    file: BinaryIO, compression: Compression, mode: Literal["rb", "wb"]
) -> tuple[BinaryIO, tuple[type[Exception], ...]]:
    """The uncompressed side of `file`, and the errors that reading raises if it is damaged."""
    if compression == "GZIP":
        data = gzip.GzipFile("", mode, GZIP_LEVEL, file)
        return cast(BinaryIO, data), (gzip.BadGzipFile, zlib.error, EOFError)
    if compression == "ZSTD":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        return cast(BinaryIO, zstd.ZstdFile(file, mode)), (zstd.ZstdError, EOFError)
    return file, ()
