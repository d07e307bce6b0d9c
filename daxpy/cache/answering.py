"""Answers a cacheable operation: from the cache, from the origin, or as the settings say.

`cache.stale_if_error` and `cache.shadow` join the path here, after the reads that bypass it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from daxpy.cache.answers import Answer, bypassed
from daxpy.cache.items import RunSliced
from daxpy.cache.reads import Cache
from daxpy.cache.reasons import Reason
from daxpy.cache.shadow import ShadowResult, judge
from daxpy.cache.source import CacheSource
from daxpy.cache.stale import StaleCache
from daxpy.cache.tables import Tables
from daxpy.calls import Call
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.pending import Later, Pending, then
from daxstore.protocol.requests.names import table_name


def bypass(source: CacheSource, reason: Reason | None, call: Call) -> Later[Answer]:
    """The origin's own answer to a call."""
    body = source.send(call)
    if isinstance(body, Pending):
        return body.then(partial(bypassed, reason=reason) if reason else bypassed)
    return Answer(body, "bypass", 0, None, reason)


class CachedReads:
    """Answers cacheable reads, as the `shadow` and `stale_if_error` settings direct.

    `count_shadow` is given a table's name, what the cache would have done, and its saving.
    """

    def __init__(
        self,
        tables: Tables,
        source: CacheSource,
        run: RunSliced,
        count_shadow: Callable[[str, ShadowResult, float], None],
    ) -> None:
        self._tables = tables
        self._source = source
        self._cache = Cache(tables, source, run)
        self._stale_cache = StaleCache(tables, source, run)
        self._count_shadow = count_shadow

    def answer(self, call: Call) -> Later[Answer]:
        try:
            is_consistent = call.request().wants_consistency()
        except DynamoError:
            return bypass(self._source, "not-understood", call)
        if is_consistent:
            return bypass(self._source, "consistent", call)
        if self._tables.settings.shadow:
            return then(self._cache.read(call), partial(self._shadow, call))
        try:
            found = self._cache.read(call)
            if isinstance(found, Pending):
                answer: Later[Answer] = found.then(partial(self._unless_bypassed, call))
            else:
                answer = self._unless_bypassed(call, found)
        except Exception as error:
            return self._stale_cache.recover(call, error)
        if isinstance(answer, Pending):
            return answer.then(lambda answer: answer, partial(self._stale_cache.recover, call))
        return answer

    def _unless_bypassed(self, call: Call, found: Answer | Reason) -> Later[Answer]:
        return bypass(self._source, found, call) if isinstance(found, str) else found

    def _shadow(self, call: Call, cached: Answer | Reason) -> Later[Answer]:
        if isinstance(cached, str):
            return bypass(self._source, cached, call)

        def count(result: ShadowResult, body: bytes) -> Answer:
            self._count_shadow(table_name(call.table()), result, cached.saved)
            return bypassed(body, "shadow")

        if cached.outcome == "miss":
            return count("miss", cached.body)
        clock = self._tables.clock
        return then(self._source.send(call), lambda real: count(judge(cached, real, clock()), real))
