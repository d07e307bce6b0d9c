"""A node as the origin. It reads items from its copy, and has the leader answer all else."""

import logging
from collections.abc import Callable
from functools import partial
from math import inf
from typing import NoReturn, TypeVar

from daxpy.cache.source import FillDeclined
from daxpy.cache.tables import CachedTable, Tables
from daxpy.calls import Call
from daxpy.cluster.peers import PeerCall, Peers
from daxpy.figures.health import ClusterNode, Component, Health, HealthBoard
from daxpy.origin.bundled import BundledOrigin
from daxpy.origin.forwarding import ForwardedError
from daxstore.cluster.freshness import BEAT_SECONDS
from daxstore.cluster.node import StoreNode
from daxstore.protocol.model.errors import ServiceUnavailable
from daxstore.protocol.model.values import Item
from daxstore.protocol.operations import request_type
from daxstore.protocol.pending import Later, Pending
from daxstore.protocol.replies import BatchRow, Page
from daxstore.protocol.requests.base import Request
from daxstore.protocol.requests.pages import PageRequest
from daxstore.protocol.requests.statements import ExecuteTransaction, StatementRequest
from daxstore.protocol.requests.transactions import TransactGetItems

T = TypeVar("T")

_WAIT_FOR_LEADER = 5
"""Seconds, enough for another node to take over."""

_log = logging.getLogger(__name__)


class NodeOrigin(BundledOrigin):
    def __init__(self, node: StoreNode, peers: Peers, tables: Tables, feeds_cache: bool) -> None:
        super().__init__(node.store, tables, feeds_cache)
        self.store = node.store
        self._node = node
        self._peers = peers
        self._freshness = node.store.freshness
        self._trusted_as_of = self._freshness.as_of
        self._board = HealthBoard()
        self._freshness.listeners.append(self._extend_trust)

    def send(self, call: Call) -> Later[bytes]:
        request = call.request()
        if (consistent := _is_consistent(request)) is not None:
            return self._within(
                0 if consistent else self._least_staleness(), partial(super().send, call)
            )
        if self.store.leads:
            return self._as_leader(request, call.route.region, call.body)
        return self._forward(call, self._tables.clock() + _WAIT_FOR_LEADER)

    def answer_peer(self, call: PeerCall) -> Later[bytes | None]:
        if not self.store.leads:
            return None
        request = request_type(call.operation).parse(call.body)
        if request.changes == "tables":
            _log.info("%s for %s, through another node", call.operation, call.caller or "anyone")
        return self._as_leader(request, call.region, call.body)  # type: ignore[return-value]

    def is_ready(self) -> bool:
        return self._freshness.is_in_step

    def health(self) -> Health:
        node, lag = self._node, self._freshness.lag
        nodes = [
            ClusterNode(
                contact.address,
                role="leader" if each == node.leader else "follower",
                commit=node.members[each].applied,
                is_self=each == node.id,
            )
            for each, contact in self._peers.contacts().items()
        ]
        return Health(
            self.is_ready(),
            self._components(),
            role=node.role,
            lag=None if lag == inf else lag,
            nodes=nodes,
        )

    def open_table(self, region: str, given: str) -> CachedTable | None:
        cached = super().open_table(region, given)
        if cached is not None:
            for scope in cached.scopes():
                scope.is_copy = True
            self._trust(cached)
        return cached

    def read_items(
        self, table: CachedTable, call: Call, keys: dict[bytes, Item]
    ) -> Later[list[BatchRow]]:
        return self._fill(table, partial(super().read_items, table, call, keys))

    def read_page(self, table: CachedTable, call: Call, request: PageRequest) -> Later[Page]:
        return self._fill(table, partial(super().read_page, table, call, request))

    def _fill(self, table: CachedTable, read: Callable[[], Later[T]]) -> Later[T]:
        def read_if_open(_: None) -> Later[T]:
            if table not in self._opened:  # the keys were encoded for a table that has changed
                raise FillDeclined
            return read()

        if self._freshness.lag < table.settings.max_staleness:
            return read()
        return self._freshness.catch_up().then(read_if_open)

    def _within(self, staleness: float, read: Callable[[], Later[T]]) -> Later[T]:
        if staleness and self._freshness.lag < staleness:
            return read()
        return self._freshness.catch_up().then(lambda _: read())

    def _as_leader(self, request: Request, region: str, body: bytes) -> Later[bytes]:
        """A write's commit is fenced. Any other call first learns that this node still leads."""
        if request.changes == "items" and not isinstance(request, StatementRequest):
            return self.store.submit(request, region, body)

        def submit() -> Later[bytes]:
            if not self.store.leads:
                _no_leader()
            return self.store.submit(request, region, body)

        return self._within(0, submit)

    def _forward(self, call: Call, deadline: float) -> Later[bytes]:
        def try_again() -> Later[bytes]:
            if self._tables.clock() > deadline:
                _no_leader()
            return self._freshness.next_check().then(lambda _: self._forward(call, deadline))

        def answer(body: bytes | None) -> Later[bytes]:
            return try_again() if body is None else self._once_applied().then(lambda _: body)

        def refuse(error: Exception) -> Later[bytes]:
            def raise_it(_: None) -> NoReturn:
                raise error

            if isinstance(error, ForwardedError):
                return self._once_applied().then(raise_it)
            raise error

        route, channel = call.route, self._peers.to_leader
        if self.store.leads:
            return self._as_leader(call.request(), route.region, call.body)
        if channel is None or channel.is_closed:
            return try_again()
        message = PeerCall(route.operation, route.region, call.body, call.caller)
        return channel.call(message, bytes | None).then(answer, refuse)  # type: ignore[arg-type]

    def _once_applied(self) -> Pending[None]:
        """Settles once no read here can miss what the leader has just answered."""
        return self._freshness.catch_up().then(lambda _: None, lambda _: self._freshness.forget())

    def _extend_trust(self, as_of: float) -> None:
        if not 0 <= as_of - self._trusted_as_of < BEAT_SECONDS / 2:
            self._trusted_as_of = as_of
            for cached in self._opened:
                self._trust(cached)

    def _trust(self, cached: CachedTable) -> None:
        cached.trust_until(self._freshness.as_of + cached.settings.max_staleness)

    def _least_staleness(self) -> float:
        """The bound for a read that the cache does not take, which may be of several tables."""
        cache = self._tables.settings
        own = (table.max_staleness for table in cache.tables.values())
        return min([cache.max_staleness, *(each for each in own if each is not None)])

    def _components(self) -> list[Component]:
        board, node, peers = self._board, self._node, self._peers
        if self.is_ready():
            board.report("postgres", "up", "This node is in step with PostgreSQL")
        else:
            problem = node.problem or "This node is bringing its copy up to date"
            board.report("postgres", "down", problem, "Send calls to the other nodes meanwhile")
        if self.store.leads or peers.to_leader:
            board.report("leader", "up", "The leader answers")
        else:
            advice = "If this lasts, check that nodes can reach each other's postgres.peer_port"
            board.report("leader", "down", peers.problem or "No node leads", advice)
        return board.components()


def _is_consistent(request: Request) -> bool | None:
    """Whether a read of items must be strongly consistent. None for any other request."""
    if request.cache:
        return request.wants_consistency()
    if isinstance(request, StatementRequest) and request.only_reads:
        statements = request.statements
        return isinstance(request, ExecuteTransaction) or any(
            each.consistent for each in statements
        )
    return True if isinstance(request, TransactGetItems) else None


def _no_leader() -> NoReturn:
    raise ServiceUnavailable("No node leads at the moment; try again")
