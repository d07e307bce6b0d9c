"""Reading HTTP replies: finding where one ends, and checking it. No I/O."""

import re
import zlib

import msgspec

from daxload.errors import ErrorReply
from daxpy.aws.reply_reader import BadReply, ReplyReader, ReplyTemplates
from daxpy.head_templates import Templates, head_of

CACHE_HEADER = "x-daxpy-cache"
_HEAD_SIZE = 1024  # how far into a reply that header is looked for
_HIT = f"\n{CACHE_HEADER}: hit\r".encode()
_CACHE_STATE = re.compile(rf"\n{CACHE_HEADER}: *(\w+)".encode(), re.IGNORECASE)
_TEMPLATES: ReplyTemplates = Templates()


class Framer:
    """Finds the end of each reply on a connection, without collecting its headers or body."""

    __slots__ = ("_chunks", "_reader", "keep_alive", "status")

    def __init__(self) -> None:
        self._reader: ReplyReader | None = None
        self._chunks: list[bytes] = []
        self.status = 0
        self.keep_alive = True

    def feed(self, data: bytes) -> bytes | None:
        """The whole reply, once `data` completes it. Raises ConnectionError if none can come."""
        if not data:
            raise ConnectionError("the connection was closed")
        template = None if self._reader else _TEMPLATES.suggest(head := head_of(data))
        if template and template.body_length(head) == len(data) - len(head):
            self.status, self.keep_alive = template.meaning[0], True
            return data
        self._chunks.append(data)
        try:
            reader = self._reader = self._reader or ReplyReader(_TEMPLATES)
            reply = reader.feed(data)
        except BadReply:
            raise ConnectionError("the reply is not HTTP") from None
        if reply is None:
            return None
        self.status, self.keep_alive = reply.status, reader.keep_alive
        raw, self._chunks, self._reader = b"".join(self._chunks), [], None
        return raw


def cache_state(reply: bytes) -> str:
    """hit, miss, partial or bypass; empty if the endpoint does not say."""
    if reply.find(_HIT, 0, _HEAD_SIZE) > 0:
        return "hit"
    match = _CACHE_STATE.search(reply, 0, _HEAD_SIZE)
    return match[1].decode().lower() if match else ""


class _Error(msgspec.Struct):
    kind: str = msgspec.field(name="__type")
    message: str = ""
    Message: str = ""


class Reply:
    """A complete reply, parsed."""

    def __init__(self, raw: bytes) -> None:
        reply = ReplyReader(_TEMPLATES).feed(raw)
        assert reply is not None
        self.status, headers, self.body = reply
        self.cache = cache_state(raw)
        self._crc32 = headers.get("x-amz-crc32")

    def is_intact(self) -> bool:
        return self._crc32 in (None, str(zlib.crc32(self.body)))

    def refusal(self, action: str) -> ErrorReply:
        """The error that a reply other than 200 stands for."""
        try:
            error = msgspec.json.decode(self.body, type=_Error)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            return ErrorReply(action, f"HTTP {self.status}", "")
        kind = error.kind.rpartition("#")[2]
        return ErrorReply(action, kind, error.message or error.Message)
