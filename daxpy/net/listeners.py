"""Listening sockets, and the file descriptors that accepting from them takes."""

import contextlib
import errno
import socket
import sys
from collections.abc import Callable
from typing import Any

import trio

# The kernel lowers this to its own maximum.
_BACKLOG = 0xFFFF
# A port that was free on one address may be taken on the next.
_PORT_ATTEMPTS = 10
_KEEP_ALIVE_SECONDS = 180  # AWS's load balancers forget a connection after 350.
_NO_SUCH_ADDRESS = {errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL, errno.EPROTONOSUPPORT}
_LOOPBACKS = [(socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_INET6, ("::1", 0))]

# This many connections are accepted before other tasks get a turn: about a millisecond's work.
_ACCEPT_BATCH = 32
# When descriptors or memory run out, accepting pauses and clients wait in the backlog.
_EXHAUSTED = {errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS}
_EXHAUSTED_PAUSE = 0.1


def open_listeners(host: str, port: int) -> list[socket.socket]:
    """Listen on every address of `host` that this machine has, all on one port.

    "localhost" is both loopbacks, whatever the resolver says. Port 0 picks a free port.
    Raises OSError.
    """
    addresses: list[tuple[socket.AddressFamily, Any]] = list(_LOOPBACKS)
    if host != "localhost":
        found = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        addresses = list(dict.fromkeys((family, address) for family, *_, address in found))
    for _ in range(_PORT_ATTEMPTS - 1 if port == 0 else 0):
        with contextlib.suppress(OSError):
            return _listen_on_all(addresses, port)
    return _listen_on_all(addresses, port)


def _listen_on_all(
    addresses: list[tuple[socket.AddressFamily, Any]], port: int
) -> list[socket.socket]:
    listeners: list[socket.socket] = []
    absent: list[OSError] = []
    with contextlib.ExitStack() as opened:
        for family, (host, _, *scope) in addresses:
            try:
                sock = socket.create_server((host, port, *scope), family=family, backlog=_BACKLOG)
            except OSError as error:
                if error.errno not in _NO_SUCH_ADDRESS:
                    raise
                absent.append(error)
            else:
                listeners.append(opened.enter_context(sock))
                _keep_alive(sock)
                port = sock.getsockname()[1]
        if not listeners:
            raise absent[0]
        opened.pop_all()
    return listeners


def _keep_alive(listener: socket.socket) -> None:
    """Turn on TCP keep-alive, which accepted connections inherit.

    A DAX client may idle for ever. The probes find those that have vanished, and keep the others
    known to a NAT or a load balancer.
    """
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    if sys.platform == "linux":
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEP_ALIVE_SECONDS)


async def accept_forever(listener: socket.socket, adopt: Callable[[socket.socket], None]) -> None:
    """Hand each new connection to `adopt`, non-blocking and without Nagle's delay."""
    listener.setblocking(False)
    while True:
        await trio.lowlevel.wait_readable(listener)
        await accept_some(listener, adopt, _ACCEPT_BATCH)


async def accept_some(
    listener: socket.socket, adopt: Callable[[socket.socket], None], most: int
) -> None:
    """Accept the connections that are waiting at a non-blocking listener."""
    try:
        for _ in range(most):
            sock, _ = listener.accept()
            sock.setblocking(False)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            adopt(sock)
    except OSError as error:
        # Any other error means that the backlog is empty, or that one client has gone.
        if error.errno in _EXHAUSTED:
            await trio.sleep(_EXHAUSTED_PAUSE)


def allow_descriptors(wanted: int) -> int:
    """Raise the process's limit on open files towards `wanted`, and say how many it may have."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
    except (OSError, ValueError):  # macOS has a further ceiling, which it does not report here.
        return soft
    return raised
