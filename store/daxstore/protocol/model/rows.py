"""The stored form of an item: a fixed header, then its canonical wire JSON.

A plain read splices that JSON into its reply without decoding it. This is part of the stored
format.
"""

from __future__ import annotations

from struct import Struct

import msgspec

from daxstore.protocol.model.values import Item

HEADER = Struct(">IQB")
"""A row's size, time and region."""
JSON_START = HEADER.size

_WORTH_TRIMMING = 16 * 1024

_unpack_header = HEADER.unpack_from
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


class Row(msgspec.Struct, frozen=True, gc=False, array_like=True):
    json: bytes
    size: int
    """The item's size as DynamoDB counts it."""
    time: int = 0
    """When it was written, in microseconds since the epoch."""
    region: int = 0
    """The number of the region where it was written."""

    @classmethod
    def of(cls, item: Item, size: int, time: int = 0, region: int = 0) -> Row:
        json = _encode(item)
        if len(json) > _WORTH_TRIMMING:  # the encoder leaves up to half as much again allocated
            json = bytes(memoryview(json))
        return cls(json, size, time, region)

    @classmethod
    def unpack(cls, data: bytes) -> Row:
        size, time, region = _unpack_header(data)
        return cls(data[JSON_START:], size, time, region)

    @property
    def is_stub(self) -> bool:
        """Whether it has only the key of an item that was damaged, or that no log reader needs."""
        return not self.size

    def pack(self) -> bytes:
        return HEADER.pack(self.size, self.time, self.region) + self.json

    def item(self) -> Item:
        """A fresh copy of the item."""
        item: Item = _decode(self.json)
        return item
