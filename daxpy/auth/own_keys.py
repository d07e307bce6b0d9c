"""The sidecar's own AWS credentials, which a caller must sign with when no keys are configured.

A caller that can sign with them could call AWS itself, so the sidecar lends it nothing. The
application and the sidecar renew their credentials at different moments, so both the older and
the newer must be accepted.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING, NoReturn

import msgspec
import trio
from cachetools import TTLCache
from msgspec.structs import replace

from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.pending import Pending, spawn

if TYPE_CHECKING:
    from daxpy.aws.signer import Signer

_POLL_INTERVAL = 5
_GRACE = 900  # how long a replaced key that has no expiry is accepted: the SDKs' renewal margin
_SEARCH_GAP = 0.5  # between two searches of the credentials' source, which callers can cause
_SEARCH_WAIT = 5
_REMEMBERED_FOR = 5  # seconds for which a key that was searched for in vain is refused at once
_MAX_REMEMBERED = 1024


class OwnKey(msgspec.Struct, frozen=True):
    id: str
    secret: str
    token: str | None
    expires: float | None
    """In Unix time."""

    def __repr__(self) -> str:
        return f"OwnKey({self.id})"


Fetch = Callable[[bool], Awaitable[OwnKey | None]]
"""Gives the credentials in use. With True, it first searches their source for newer ones."""


class OwnKeys:
    """`keys` are the accepted ones, newest first. `clock` gives wall time."""

    def __init__(
        self,
        keys: tuple[OwnKey, ...],
        fetch: Fetch,
        nursery: trio.Nursery,
        clock: Callable[[], float],
    ) -> None:
        self.keys = keys
        self.on_change: Callable[[], None] = lambda: None
        self.fetch = fetch
        self._nursery = nursery
        self._clock = clock
        self._next_search: Pending[None] | None = None
        self._searched = -inf
        self._searching = trio.Lock()
        self._unknown_keys: TTLCache[str, None] = TTLCache(
            _MAX_REMEMBERED, _REMEMBERED_FOR, trio.current_time
        )
        nursery.start_soon(self._poll)

    def search_for(self, key: str) -> Pending[None] | None:
        """Look for newer credentials, unless `key` is known to be ours or not to be."""
        if key in self._unknown_keys or self._has(key):
            return None
        if self._next_search is None:
            self._next_search = spawn(self._nursery, self._search)

        def remember(_: None) -> None:
            if not self._has(key):
                self._unknown_keys[key] = None

        return self._next_search.then(remember)

    def _has(self, key: str) -> bool:
        return any(each.id == key for each in self.keys)

    async def _search(self) -> None:
        async with self._searching:
            await trio.sleep_until(self._searched + _SEARCH_GAP)
            self._next_search = None  # a later caller may have newer credentials than this finds
            with trio.move_on_after(_SEARCH_WAIT):
                await self._update(afresh=True)
            self._searched = trio.current_time()

    async def _poll(self) -> NoReturn:
        while True:
            await trio.sleep(_POLL_INTERVAL)
            await self._update(afresh=False)

    async def _update(self, afresh: bool) -> None:
        fetched = None
        with suppress(DynamoError):  # in a worker, the process that it asks may be gone
            fetched = await self.fetch(afresh)
        newest, now = fetched or self.keys[0], self._clock()
        older = (replace(key, expires=key.expires or now + _GRACE) for key in self.keys)
        keys = (newest, *(key for key in older if key.id != newest.id and now < (key.expires or 0)))
        if keys != self.keys:
            self.keys = keys
            self.on_change()


def own_keys_of(
    signer: "Signer", nursery: trio.Nursery, clock: Callable[[], float]
) -> OwnKeys | None:
    """None if the signer has no real credentials, so that a caller gains no access through it."""

    def current() -> OwnKey | None:
        found = signer.credentials()
        if found is None:
            return None
        return OwnKey(found.access_key, found.secret_key, found.token, signer.expiry())

    async def fetch(afresh: bool) -> OwnKey | None:
        if afresh:
            await signer.search()
        return current()

    first = current()
    return None if first is None else OwnKeys((first,), fetch, nursery, clock)
