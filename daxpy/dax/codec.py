"""Translates a call for the service, and the service's answer for the client.

Both may have to wait: for a key schema, for an attribute list, or for a thread if they are large.
The service's `Codec` cannot wait. So a call is translated before the service is asked for it, and
a reply is rendered after the service has returned it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import msgspec
import trio

from daxpy.cache.answers import Answer
from daxpy.calls import Call, Route
from daxpy.dax import cbor
from daxpy.dax.errors import error_reply, malformed
from daxpy.dax.framing import OPENING_BYTES, Frame
from daxpy.dax.items import Packer, Unpacker, list_id_of
from daxpy.dax.lists import AttributeLists
from daxpy.dax.operations import CallMembers, DaxOperation, DaxScan
from daxpy.dax.options import correct_go_select, plain_members
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.schema import KeySchema
from daxstore.protocol.pending import Later, gather, spawn, then
from daxstore.protocol.requests.attribute_lists import AttributeList
from daxstore.protocol.requests.batches import MAX_BATCH_KEYS
from daxstore.protocol.requests.transactions import MAX_TRANSACTION_ITEMS

T = TypeVar("T")

SUCCESS = b"\x80"
"""A reply begins with its error codes, so this empty array."""

# Translating this many bytes takes about a millisecond, or 30 if they are all tiny values.
_INLINE_BYTES = 64 * 1024
# No call may name more items than this, so none needs more tables or attribute lists.
_MAX_ITEMS = max(MAX_BATCH_KEYS, MAX_TRANSACTION_ITEMS)
_REPLY_OVERHEAD = 96  # What CPython spends on a DaxReply and its bytes object.


class TranslatedCall(Call):
    """A call in JSON, with what its reply needs of the original."""

    __slots__ = ("operation", "plain", "schemas")
    operation: DaxOperation
    plain: CallMembers
    schemas: dict[str, KeySchema]


class DaxMessage(msgspec.Struct, gc=False):
    """Without `call`, the bytes have not been read, and can only fetch a cached reply."""

    body: bytes
    call: TranslatedCall | None = None


class NotCached(Exception):
    """The service has no cached reply for a message that has not been translated."""


class DaxReply:
    """A reply that is rendered when it is first sent. A failure to render it is not kept."""

    __slots__ = ("_render", "_size", "data")

    def __init__(self, render: Callable[[], Later[bytes]], json_size: int) -> None:
        self.data = b""
        """Empty until it is rendered."""
        self._size = json_size + _REPLY_OVERHEAD  # CBOR is the shorter of the two.
        self._render: Callable[[], Later[bytes]] | None = render

    def size_beyond(self, shared: bytes) -> int:
        """It shares nothing with the JSON that it is made from."""
        return self._size

    def rendered(self) -> Later[bytes]:
        return self.data if self._render is None else then(self._render(), self._keep)

    def _keep(self, data: bytes) -> bytes:
        self.data, self._render = data, None
        return data


class Translator:
    def __init__(self, lists: AttributeLists, nursery: trio.Nursery) -> None:
        self.lists = lists
        self._nursery = nursery
        self._thread = trio.CapacityLimiter(1)  # which bounds the memory of large translations

    def request(
        self,
        frame: Frame,
        route: Route,
        key_schema: Callable[[str], Later[KeySchema]],
        from_go: bool,
    ) -> Later[DaxMessage]:
        operation, plain, tables, numbers = read_or_refuse(_read_arguments, frame, from_go)

        def translate(schemas: list[KeySchema], lists: dict[int, AttributeList]) -> DaxMessage:
            by_table = dict(zip(tables, schemas, strict=True))
            members = read_or_refuse(operation.request, plain, Unpacker(by_table, lists))
            call = TranslatedCall(route, msgspec.json.encode(members | plain))
            call.operation, call.plain, call.schemas = operation, plain, by_table
            return DaxMessage(frame.body, call)

        def find_lists(schemas: list[KeySchema]) -> Later[DaxMessage]:
            if not numbers:
                return self._run(len(frame.body), translate, schemas, {})
            run = partial(self._run, len(frame.body), translate, schemas)
            return then(self.lists.find(numbers), run)

        return then(gather([*map(key_schema, tables)]), find_lists)

    def reply(self, call: TranslatedCall, body: bytes) -> DaxReply:
        def render(packer: Packer) -> bytes:
            return SUCCESS + call.operation.reply(call.plain, msgspec.json.decode(body), packer)

        return DaxReply(partial(self._render, call, render, len(body)), len(body))

    def refusal(self, call: TranslatedCall, error: Exception) -> DaxReply:
        render = partial(error_reply, error, call.operation.tables())
        return DaxReply(partial(self._render, call, render, 0), 0)

    def _render(
        self, call: TranslatedCall, render: Callable[[Packer], bytes], size: int
    ) -> Later[bytes]:
        packer = Packer(call.schemas)

        def keep_lists(data: bytes) -> Later[bytes]:
            return then(self.lists.keep(packer.lists), lambda _: data) if packer.lists else data

        return then(self._run(size, render, packer), keep_lists)

    def _run(self, size: int, work: Callable[..., T], *arguments: object) -> Later[T]:
        if size <= _INLINE_BYTES:
            return work(*arguments)
        in_thread = partial(trio.to_thread.run_sync, work, *arguments, limiter=self._thread)
        return spawn(self._nursery, in_thread)


class DaxCodec:
    def __init__(self, translator: Translator, from_go: bool) -> None:
        self.name = "dax-go" if from_go else "dax"
        self._translator = translator

    def call(self, route: Route, message: DaxMessage) -> Call:
        if message.call is None:
            raise NotCached
        return message.call

    def reply(self, call: Call, answer: Answer) -> DaxReply:
        assert isinstance(call, TranslatedCall)
        return self._translator.reply(call, answer.body)

    def refusal(self, call: Call, error: Exception) -> DaxReply:
        assert isinstance(call, TranslatedCall)
        return self._translator.refusal(call, error)


def read_or_refuse(read: Callable[..., T], *arguments: object) -> T:
    """Run a function that reads a client's bytes, and turn its complaints into a `DynamoError`."""
    try:
        return read(*arguments)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise malformed(error) from None


def _read_arguments(
    frame: Frame, from_go: bool
) -> tuple[DaxOperation, CallMembers, set[str], set[int]]:
    """The operation, its plain options, and the tables and attribute lists that it names."""
    assert frame.method.operation is not None
    options = cbor.decode_options(frame.body[frame.last :])
    arguments = [options, *cbor.decode(frame.body[OPENING_BYTES : frame.last])]
    operation = msgspec.convert(arguments, frame.method.operation, builtin_types=(bytes,))
    if from_go and isinstance(operation, DaxScan):
        correct_go_select(options)
    items = [item for item in operation.packed_items() if item is not None]
    tables = set(operation.tables())
    if max(len(tables), len(items)) > _MAX_ITEMS:
        raise ValidationException(f"Too many items requested for the {frame.method.name} call")
    return operation, plain_members(options), tables, set(map(list_id_of, items))
