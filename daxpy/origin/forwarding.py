"""Calls between two daxpy processes: MessagePack frames over one ordered stream of bytes.

Either end may `call`, which gives a reply or a `DynamoError`, or `tell`, which gives nothing.
Frames are handled in the order in which they were sent. Those that are made in one turn of the
event loop leave in one write.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import count
from struct import Struct
from typing import Any, TypeVar

import msgspec
import trio

from daxpy.net.errors import log_fault
from daxstore.protocol.model.errors import DynamoError, InternalServerError, ServiceUnavailable
from daxstore.protocol.pending import Later, Pending, Resolutions, resolve_together
from daxstore.protocol.units import MEGABYTE

T = TypeVar("T")

READ_BYTES = 128 * 1024
# While this much waits to be sent, calls in both directions are refused before they do anything.
_BUSY_BYTES = 64 * MEGABYTE
# A peer that lets this much wait has stopped reading, and the channel closes.
_MAX_BYTES = 512 * MEGABYTE

_HEAD = Struct(">IBQ")  # the payload's length, the frame's kind, and the number of its call
_TELL, _CALL, _REPLY, _ERROR = range(4)

_encode = msgspec.msgpack.Encoder().encode
_decoder: Callable[[Any], Callable[[bytearray], Any]]
_decoder = cache(lambda kind: msgspec.msgpack.Decoder(kind).decode)


class ForwardedError(DynamoError):
    """An error from the other end, which goes to the client as it was worded there."""

    def __init__(self, status: int, code: str, message: str, body: bytes) -> None:
        super().__init__(message)
        self.status = status
        self._code = code
        self._body = body

    @property
    def code(self) -> str:
        return self._code

    def body(self) -> bytes:
        return self._body


ErrorFields = tuple[int, str, str, bytes]
"""The arguments of a `ForwardedError`."""


def error_fields(error: Exception) -> ErrorFields:
    """An exception that is not meant for clients is logged here, and not passed on."""
    if not isinstance(error, DynamoError):
        log_fault(error)
        error = InternalServerError("Internal server error")
    return error.status, error.code, error.message, error.body()


class Channel:
    """One end. `handle` takes each `incoming` message, and its result is the reply to a call.

    `incoming` is a type that msgspec can decode, such as a union of tagged structs.
    """

    def __init__(self, incoming: Any, handle: Callable[[Any], Later[object]]) -> None:
        self.is_closed = False
        self._decode = _decoder(incoming)
        self._handle = handle
        self._input = bytearray()
        self._output = bytearray()
        self._has_output = trio.lowlevel.ParkingLot()
        self._running = trio.CancelScope()
        self._numbers = count(1)
        self._calls: dict[int, tuple[Pending[Any], Callable[[bytearray], Any]]] = {}

    def call(self, message: object, reply: type[T]) -> Pending[T]:
        """Raises `ServiceUnavailable` if nothing was sent.

        If the channel closes before the reply, the call may have taken effect, and it fails with
        `InternalServerError`.
        """
        self._refuse_if_busy()
        outcome: Pending[T] = Pending()
        number, payload = next(self._numbers), _encode(message)
        self._calls[number] = outcome, _decoder(reply)
        self._send(_CALL, number, payload)
        return outcome

    def tell(self, message: object) -> None:
        """Send a message that has no reply. A closed channel drops it."""
        self._send(_TELL, 0, _encode(message))

    async def run(self, stream: trio.abc.Stream) -> None:
        """Move bytes until either end closes. The caller closes `stream`."""
        try:
            with self._running:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._move, self._read, stream)
                    nursery.start_soon(self._move, self._write, stream)
        finally:
            self.close()

    def close(self) -> None:
        self.is_closed = True
        self._running.cancel()
        self._output.clear()
        while self._calls:
            outcome, _ = self._calls.popitem()[1]
            outcome.fail(InternalServerError("The process that was answering has gone"))

    async def _move(self, direction: Callable[[Any], Any], stream: trio.abc.Stream) -> None:
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            await direction(stream)
        self.close()

    async def _read(self, stream: trio.abc.Stream) -> None:
        while data := await stream.receive_some(READ_BYTES):
            self._receive(data)

    async def _write(self, stream: trio.abc.Stream) -> None:
        while True:
            if not self._output:
                await self._has_output.park()
            output, self._output = self._output, bytearray()
            await stream.send_all(output)

    def _send(self, kind: int, number: int, payload: bytes) -> None:
        if len(self._output) > _MAX_BYTES:
            self.close()
        if not self.is_closed:
            if not self._output:
                self._has_output.unpark()
            self._output += _HEAD.pack(len(payload), kind, number)
            self._output += payload

    def _receive(self, data: bytes | bytearray) -> None:
        """The first step of each reply runs in the order of the frames, and the rest together."""
        received = self._input
        received += data
        later_steps: Resolutions = deque()
        while len(received) >= _HEAD.size and not self.is_closed:
            length, kind, number = _HEAD.unpack_from(received)
            end = _HEAD.size + length
            if len(received) < end:
                if length > _MAX_BYTES:
                    self.close()
                break
            payload = received[_HEAD.size : end]
            del received[:end]
            try:
                self._dispatch(kind, number, payload, later_steps)
            except Exception as error:  # going on without this frame could make a cache wrong
                log_fault(error)
                self.close()
        resolve_together(later_steps)

    def _dispatch(self, kind: int, number: int, payload: bytearray, queue: Resolutions) -> None:
        if kind == _CALL:
            self._answer(number, self._decode(payload))
        elif kind == _TELL:
            self._handle(self._decode(payload))
        else:
            outcome, decode = self._calls[number]
            if kind == _REPLY:
                outcome.resolve(decode(payload), queue)
            else:
                outcome.fail(ForwardedError(*msgspec.msgpack.decode(payload)))
            self._calls.pop(number, None)

    def _answer(self, number: int, message: object) -> None:
        try:
            self._refuse_if_busy()
            reply = self._handle(message)
        except Exception as error:
            self._refuse(number, error)
            return
        if isinstance(reply, Pending):
            reply.subscribe(partial(self._reply, number), partial(self._refuse, number))
        else:
            self._reply(number, reply)

    def _reply(self, number: int, reply: object) -> None:
        self._send(_REPLY, number, _encode(reply))

    def _refuse(self, number: int, error: Exception) -> None:
        self._send(_ERROR, number, _encode(error_fields(error)))

    def _refuse_if_busy(self) -> None:
        if self.is_closed or len(self._output) > _BUSY_BYTES:
            raise ServiceUnavailable("The process that answers this call is busy; try again")
