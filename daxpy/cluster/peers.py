"""Connections between nodes: each keeps one to the leader, and the leader answers them."""

import socket
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress

import msgspec
import trio

from daxpy.cluster.identity import NodeIdentity
from daxpy.net.listening import listen
from daxpy.origin.forwarding import Channel
from daxpy.setting_values import SettingsError
from daxstore.cluster.freshness import BEAT_SECONDS
from daxstore.cluster.node import StoreNode
from daxstore.engine.postgres.members import LEASE
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.pending import Later, wait

_MAX_HANDSHAKES = 64
_BROKEN = OSError, trio.BrokenResourceError, trio.TooSlowError


class Contact(msgspec.Struct, frozen=True):
    """What a node publishes in PostgreSQL."""

    host: str
    port: int
    certificate: str

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class PeerCall(msgspec.Struct, frozen=True, array_like=True):
    """A call that its node has authorised. The reply is None if it was not started."""

    operation: str
    region: str
    body: bytes
    caller: str


def listen_for_peers(stack: AsyncExitStack, host: str, port: int) -> list[socket.socket]:
    try:
        return listen(stack, host, port)
    except SettingsError as error:
        raise SettingsError(f"{error}. See postgres.peer_host and postgres.peer_port") from None


class Peers:
    def __init__(self, node: StoreNode, identity: NodeIdentity) -> None:
        self.to_leader: Channel | None = None
        self.problem: str | None = None
        """Why the leader cannot be reached, while that is so."""
        self._node = node
        self._identity = identity
        self._handshakes = 0

    def contacts(self) -> dict[bytes, Contact]:
        members = self._node.members.values()
        return {each.id: msgspec.json.decode(each.contact, type=Contact) for each in members}

    async def serve(
        self, listeners: list[socket.socket], answer: Callable[[PeerCall], Later[bytes | None]]
    ) -> None:
        async def serve_one(stream: trio.SocketStream) -> None:
            with suppress(*_BROKEN):
                channel = Channel(PeerCall | None, lambda call: call and answer(call))
                await channel.run(await self._admit(stream))

        sockets = map(trio.socket.from_stdlib_socket, listeners)
        await trio.serve_listeners(serve_one, [*map(trio.SocketListener, sockets)])

    async def follow_leader(self) -> None:
        while True:
            leader = self._node.leader
            if leader is None or leader == self._node.id:
                self.problem = None
            elif (contact := self.contacts().get(leader)) is not None:
                try:
                    await self._connect(leader, contact)
                except* _BROKEN:
                    self.problem = f"The leader does not answer at {contact.address}"
            await trio.sleep(BEAT_SECONDS / 2)

    async def _admit(self, stream: trio.SocketStream) -> trio.abc.Stream:
        """A node that this one has not heard of yet is refused, and tries again."""
        if self._handshakes >= _MAX_HANDSHAKES:
            raise trio.TooSlowError
        trusted = frozenset(contact.certificate for contact in self.contacts().values())
        context = self._identity.context(trusted, server_side=True)
        secured = trio.SSLStream(stream, context, server_side=True, https_compatible=True)
        self._handshakes += 1
        try:
            with trio.fail_after(LEASE):
                await secured.do_handshake()
        finally:
            self._handshakes -= 1
        return secured

    async def _connect(self, leader: bytes, contact: Contact) -> None:
        """Hold a channel to the leader until it is replaced, or stops answering."""
        with trio.fail_after(1):
            stream = await trio.open_tcp_stream(contact.host, contact.port)
        context = self._identity.context(frozenset([contact.certificate]), server_side=False)
        channel = Channel(None, lambda _: None)
        async with stream, trio.open_nursery() as nursery:
            nursery.start_soon(channel.run, trio.SSLStream(stream, context, https_compatible=True))
            nursery.start_soon(self._ping, channel)
            try:
                while self._node.leader == leader:  # noqa: ASYNC110
                    await trio.sleep(BEAT_SECONDS / 2)
            finally:
                self.to_leader = None
            nursery.cancel_scope.cancel()

    async def _ping(self, channel: Channel) -> None:
        """The first reply also shows that the leader has accepted this node's certificate."""
        while not channel.is_closed:
            with trio.fail_after(2 * LEASE), suppress(DynamoError):  # it may be merely busy
                _: object = await wait(channel.call(None, object))
                self.to_leader, self.problem = channel, None
            await trio.sleep(BEAT_SECONDS)
        raise trio.BrokenResourceError
