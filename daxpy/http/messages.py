"""What the HTTP server and the application hand each other.

The application is a `Router`. It sees each distinct `Head` once and chooses a `Handler`, so
whatever follows from the head alone is decided once and not on every request.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable
from copy import copy
from functools import lru_cache
from http import HTTPStatus
from typing import Self, TypeAlias

import msgspec
from zlib_ng.zlib_ng import crc32

from daxpy.calls import AMZ_JSON
from daxpy.head_templates import Places
from daxstore.protocol.operations import REQUESTS
from daxstore.protocol.pending import Later
from daxstore.protocol.requests.base import Request

GZIP_WINDOW = 16 + zlib.MAX_WBITS  # This `wbits` makes zlib use gzip's format.

# A smaller reply fits one Ethernet frame as it is.
_WORTH_COMPRESSING = 1200
# Compressing a larger one would hold the event loop for over 50 ms.
_LARGEST_COMPRESSED = 2 * 1024 * 1024
# Compression runs on the event loop, and higher levels gain little on JSON.
_GZIP_LEVEL = 1
# CPython spends this many bytes on a Response and its checks.
_RESPONSE_OVERHEAD = 144


class Head(msgspec.Struct, frozen=True):
    """The part of a request's head that an SDK keeps the same, and that decides who answers.

    A header that is absent is "". `path` includes the query, and `credential` is the
    `Credential=` value of a SigV4 Authorization header. HEAD is routed as GET.
    """

    method: str = "POST"
    path: str = "/"
    host: str = ""
    origin: str = ""
    content_type: str = ""
    target: str = ""
    credential: str = ""
    gzip: bool = False

    @property
    def bare_path(self) -> str:
        """The path without the query."""
        return self.path.partition("?")[0]

    @property
    def traits(self) -> type[Request]:
        """The request type of the operation in `target`, as for `Route.traits`."""
        return REQUESTS.get(self.target.partition(".")[2], Request)


class Layout:
    """Where the value of each header lies in a head. Heads of one template share one."""

    __slots__ = ("places", "steady")

    def __init__(self, places: Places, steady: frozenset[bytes] = frozenset()) -> None:
        self.places = places
        self.steady = steady
        """The headers whose values are the same in all heads that share this layout."""

    def value(self, head: bytes, name: bytes) -> bytes:
        return b",".join([head[place] for place in self.places.get(name, ())])

    def may_vary(self, name: bytes) -> bool:
        return name in self.places and name not in self.steady


class HttpRequest(msgspec.Struct, gc=False):
    """One request. `body` is decoded; `sent_body` is still compressed if it came so.

    Headers are cut from `raw_head` only on demand. Names are lower case. A value has no blanks
    around it, and the values of a repeated header are joined by commas, as SigV4 joins them.
    """

    body: bytes
    sent_body: bytes
    raw_head: bytes
    layout: Layout

    def header(self, name: bytes) -> bytes:
        """The value of one header, or b"" if there is none."""
        return self.layout.value(self.raw_head, name)

    def headers(self) -> dict[bytes, bytes]:
        return {name: self.header(name) for name in self.layout.places}


class Response:
    """A reply, rendered once. It never changes, and may be sent any number of times.

    On the wire it is `opening`, which replies of one kind share, then `checks` on the body, the
    headers that differ each time, and `body`.
    """

    __slots__ = ("body", "checks", "opening", "status")
    has_request_id = False

    def __init__(
        self,
        body: bytes,
        status: int = 200,
        content_type: str = AMZ_JSON,
        headers: Iterable[tuple[str, str]] = (),
        gzip: bool = False,
    ) -> None:
        compress = gzip and _WORTH_COMPRESSING <= len(body) <= _LARGEST_COMPRESSED
        if compress:
            body = zlib.compress(body, _GZIP_LEVEL, GZIP_WINDOW)
        self.status = status
        self.body = body
        self.opening = _render(status, content_type, tuple(headers), compress)
        self.checks = b"Content-Length: %d\r\nx-amz-crc32: %d\r\n" % (len(body), crc32(body))

    def size_beyond(self, shared: bytes) -> int:
        return _RESPONSE_OVERHEAD + (0 if self.body is shared else len(self.body))

    def with_lines(self, lines: bytes) -> Self:
        """A copy with further header lines."""
        extended = copy(self)
        extended.opening += lines
        return extended


class RelayedResponse(Response):
    """A reply with an upstream's headers, whose request id takes the place of this server's."""

    __slots__ = ()
    has_request_id = True

    def __init__(self, reply: Response, headers: Iterable[tuple[str, str]]) -> None:
        self.status, self.checks, self.body = reply.status, reply.checks, reply.body
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers)
        self.opening = reply.opening + lines.encode("latin-1")


Handler: TypeAlias = Callable[[HttpRequest], Later[Response]]
Router: TypeAlias = Callable[[Head], Handler]


_PHRASES = {status.value: status.phrase for status in HTTPStatus}


@lru_cache(maxsize=256)
def _render(
    status: int, content_type: str, headers: tuple[tuple[str, str], ...], compressed: bool
) -> bytes:
    lines = [f"HTTP/1.1 {status} {_PHRASES.get(status, '')}", f"Content-Type: {content_type}"]
    lines += [f"{name}: {value}" for name, value in headers]
    if compressed:
        lines.append("Content-Encoding: gzip")
    if not all(line.isprintable() for line in lines):
        raise ValueError("A reply header holds a control character")
    return "".join(f"{line}\r\n" for line in lines).encode("latin-1")
